import numpy as np
import pytest
from sklearn import metrics

from margrave.algorithms.metrics import Scorecard


@pytest.mark.parametrize("classes", [2, 5])
def test_scores_are_scikit_learns(classes):
    generator = np.random.default_rng(0)
    truth = generator.integers(classes, size=400)
    shares = generator.integers(1, 5, (400, classes)) + 2 * np.eye(classes)[truth]  # with ties
    shares /= shares.sum(1, keepdims=True)
    guess, card = shares.argmax(1), Scorecard(classes)
    for rows in np.split(np.arange(400), [0, 150]):
        card.add(truth[rows], {"class": guess[rows], "probabilities": shares[rows]})
    report = card.report(list("abcde"))
    average = "binary" if classes == 2 else "macro"
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, guess, average=average)
    assert report["metrics"] == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, guess),
            "precision": precision,
            "recall": recall,
            "f1": f1,
            "mcc": metrics.matthews_corrcoef(truth, guess),
            "auc": metrics.roc_auc_score(truth, shares[:, 1] if classes == 2 else shares, multi_class="ovr"),
            "log_loss": metrics.log_loss(truth, shares),
        }
    )
    assert report["confusion"] == metrics.confusion_matrix(truth, guess).tolist()


def test_scores_that_do_not_apply_are_left_out():
    card = Scorecard(2)
    card.add(np.array([1, 1]), {"class": np.array([1, 0]), "margin": np.array([1.0, -1.0])})
    assert card.report(["a", "b"])["metrics"] == pytest.approx(
        {"accuracy": 0.5, "precision": 1, "recall": 0.5, "f1": 2 / 3, "mcc": 0}
    )


def test_a_label_that_the_model_lacks_is_wrong():
    card = Scorecard(2)
    card.add(np.array([0, 1, 2]), {"class": np.array([0, 1, 1]), "probabilities": np.eye(2)[[0, 1, 1]]})
    report = card.report(["a", "b", "new"])
    assert report["metrics"]["accuracy"] == pytest.approx(2 / 3)
    assert report["metrics"]["log_loss"] > 10
    assert report["classes"][2] == {"class": "new", "rows": 1, "precision": 0, "recall": 0, "f1": 0}
