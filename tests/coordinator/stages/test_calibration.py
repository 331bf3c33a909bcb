import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from margrave.coordinator.methods import METHODS
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import MemoryRun
from margrave.coordinator.stages import calibration
from margrave.storage.values import Dataset, Held

PROGRAM = METHODS["svm"].program


def dataset(x, labels, chunks=3, weights=None):
    weights = np.ones(len(x)) if weights is None else weights
    parts = np.array_split(np.arange(len(x)), chunks)
    held = [
        Held({"x": x[ids], "id": ids, "label": labels[ids].astype(np.int32), "weight": weights[ids]}) for ids in parts
    ]
    return Dataset(held, [*map(len, parts)], x.shape[1], np.bincount(labels, weights).tolist(), x.var())


def probabilities(data, x, **params):
    predictor, _ = PROGRAM(MemoryRun(0), data, SvmParams(**params))
    return calibration.calibrate(MemoryRun(0), data, PROGRAM, SvmParams(**params)).probabilities(predictor.decision(x))


@pytest.mark.parametrize("classes", [2, 5])
def test_log_loss_is_as_good_as_scikit_learns(classes):
    x, labels = make_classification(3000, 10, n_informative=6, n_classes=classes, random_state=0)
    peer = CalibratedClassifierCV(SVC(C=3), ensemble=False).fit(x[:1000], labels[:1000])
    ours = probabilities(dataset(x[:1000], labels[:1000]), x[1000:], C=3)
    assert log_loss(labels[1000:], ours) < 1.02 * log_loss(labels[1000:], peer.predict_proba(x[1000:]))


def test_a_fit_that_learns_noise_by_heart_is_not_believed():
    generator = np.random.default_rng(0)
    x, labels = generator.normal(size=(600, 10)), generator.integers(2, size=600)
    assert np.abs(probabilities(dataset(x, labels), x, C=100, gamma=1.0) - 0.5).max() < 0.3


def test_row_weights_move_the_probabilities():
    x, labels = np.zeros((400, 1)), np.arange(400) % 2
    shares = probabilities(dataset(x, labels, weights=1.0 + 2 * labels), x[:1], gamma=1.0)
    assert shares[0, 1] == pytest.approx(0.75, abs=0.01)


def test_class_weights_do_not_move_them():
    x, labels = np.zeros((400, 1)), (np.arange(400) % 4 == 0).astype(int)
    params = SvmParams(gamma=1.0, class_weight="balanced")
    predictor, fitted, _ = calibration.fit_calibrated(MemoryRun(0), dataset(x, labels), PROGRAM, params, True)
    assert fitted.probabilities(predictor.decision(x[:1]))[0, 1] == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize(("large", "fits"), [(50_000, 5), (50, 1)])
def test_each_fit_lacks_its_own_fifth_of_every_class(large, fits, monkeypatch):
    monkeypatch.setattr(calibration, "LARGE", large)
    labels = np.repeat([0, 1, 2], [90, 10, 1])
    data, unseen = dataset(np.arange(101.0)[:, None], labels, chunks=8), []

    def watched(run, fold, params):
        assert (fold.variance, fold.class_weights) == (data.variance, data.class_weights)
        unseen.append(np.setdiff1d(np.arange(101), np.concatenate([run.load(chunk)["id"] for chunk in fold.chunks])))
        return PROGRAM(run, fold, params)

    calibration.calibrate(MemoryRun(0), data, watched, SvmParams())
    assert [np.bincount(labels[ids]).tolist() for ids in unseen] == [[18, 2]] * fits
    assert len(np.unique(unseen)) == 20 * fits
