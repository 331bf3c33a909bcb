import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from margrave.algorithms.calibration import couple, fit_power, fit_sigmoid, sharpen, sigmoid


@pytest.mark.parametrize("scale", [1, 1e-6, 1e6])
def test_the_sigmoid_is_logistic_regression_on_platts_targets(scale):
    generator = np.random.default_rng(0)
    values, weights = generator.normal(size=500), generator.random(500)
    first = generator.random(500) < sigmoid(3 * values - 1)
    targets = np.where(first, (first.sum() + 1) / (first.sum() + 2), 1 / ((~first).sum() + 2))
    peer = LogisticRegression(C=1e12, tol=1e-10)
    peer.fit(np.tile(values, 2)[:, None], np.repeat([1, 0], 500), np.append(weights * targets, weights * (1 - targets)))
    assert fit_sigmoid(values * scale, first, weights) == pytest.approx(
        (peer.coef_.item() / scale, peer.intercept_[0]), 1e-4
    )


def test_the_sigmoid_never_turns_a_decision_round():
    slope, intercept = fit_sigmoid(np.linspace(-1, 1, 40), np.arange(40) < 10, np.ones(40))
    assert slope == 0
    assert sigmoid(intercept) == pytest.approx(0.25, abs=0.01)


def test_coupling_finds_the_minimum():
    first, second = np.triu_indices(5, 1)
    pairwise = np.random.default_rng(0).uniform(0.05, 0.95, 10)
    peer = minimize(
        lambda p: (((1 - pairwise) * p[first] - pairwise * p[second]) ** 2).sum(),
        np.full(5, 0.2),
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
        tol=1e-14,
    )
    np.testing.assert_allclose(couple(pairwise[None], 5)[0], peer.x, atol=1e-6)


@pytest.mark.parametrize("pairwise", [[1, 1, 1], [1, 0, 1], [0, 0, 0]])
def test_coupling_takes_certainties(pairwise):
    shares = couple(np.array([pairwise], float), 3)
    assert shares.min() > 0
    assert shares.sum() == pytest.approx(1)


def test_the_power_undoes_flattening():
    generator = np.random.default_rng(0)
    true = generator.dirichlet(np.full(4, 0.5), 5000)
    labels = generator.multinomial(1, true).argmax(1)
    assert fit_power(sharpen(true, 0.5), labels, np.ones(5000)) == pytest.approx(2, rel=0.06)
