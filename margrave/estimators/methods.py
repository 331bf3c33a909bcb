"""An estimator for each method. Its parameters are the method's options, and docs/python.md lists the others."""

from margrave.estimators.base import Classifier
from margrave.estimators.kernel import KernelClassifier


class CascadeSVC(KernelClassifier, method="cascade"):
    """The cascade SVM: support vectors are merged up a tree, until no row that was left out breaks the margin."""


class HsvmKnnClassifier(KernelClassifier, method="hsvm-knn"):
    """hSVM_KNN: a cascade SVM, whose nearest support vectors vote on the rows that lie near a boundary."""


class RbfoPsvmClassifier(KernelClassifier, method="rbfo-psvm"):
    """RBFO-PSVM: chooses features, C, gamma and rows, and then solves blocks that exchange their support vectors."""


class GiesvmClassifier(KernelClassifier, method="giesvm"):
    """GIESVM-MR: drops noisy rows and rows far from a boundary, and lets SVMs on samples of the rest vote."""


class DeepForestClassifier(Classifier, method="deep-forest"):
    """PDF-SNRSCA: layers of forests, each of which also sees the class vectors of those before it."""
