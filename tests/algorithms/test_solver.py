import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, minimize

from margrave.algorithms import smo, solver
from margrave.algorithms.dual import Dual, Standing
from margrave.algorithms.kernels import Kernel
from margrave.algorithms.layouts import lay_out
from margrave.algorithms.solver import Solver, solve
from margrave.algorithms.threads import Stopped, stop_when
from tests.support.oracle import curved, kernel_matrix


def problem(rows, C=5.0, gamma=0.5, **shape):
    x, y = curved(rows, **shape)
    signs = 2.0 * y - 1
    return lay_out(x, Kernel("rbf", gamma)), np.arange(rows), Dual.start(signs, np.full(rows, C)), signs


def true_standing(points, dual, targets):
    residual = (
        targets - kernel_matrix(points.kernel, points.rows, points.rows[dual.coef != 0]) @ dual.coef[dual.coef != 0]
    )
    assert residual[dual.free] == pytest.approx(dual.residual[dual.free], abs=5e-4)
    return residual[dual.coef < dual.high].max() - residual[dual.coef > dual.low].min()


def test_the_general_form_agrees_with_a_general_optimiser():
    rng = np.random.default_rng(0)
    x, targets, low, high = rng.normal(size=(40, 3)), rng.normal(size=40), -rng.random(40), 2 * rng.random(40)
    points = lay_out(x, Kernel("rbf", 1.0))
    gram = kernel_matrix(points.kernel, x, x)
    reference = minimize(
        lambda c: (0.5 * c @ gram @ c - targets @ c, gram @ c - targets),
        np.zeros(40),
        jac=True,
        method="SLSQP",
        bounds=Bounds(low, high),
        constraints=LinearConstraint(np.ones(40), 0, 0),
        options={"ftol": 1e-15, "maxiter": 1000},
    )
    solution = solve(points, np.arange(40), Dual(np.zeros(40), targets.copy(), low, high), targets, 1e-9)
    assert solution.converged
    assert solution.coef == pytest.approx(reference.x, abs=1e-4)


@pytest.mark.parametrize(("C", "gamma"), [(1, 0.1), (30, 3), (1000, 0.2)])
def test_blocks_and_shrinking_reach_the_optimum(C, gamma, monkeypatch):
    monkeypatch.setattr(solver, "BLOCK", 256)
    monkeypatch.setattr(solver, "BLOCK_BYTES", 4 * 700**2)
    points, index, dual, signs = problem(3000, C, gamma)
    assert solve(points, index, dual, signs, 1e-3).converged
    assert true_standing(points, dual, signs) <= 1e-3


def test_a_block_with_more_free_rows_than_a_working_set_converges(monkeypatch):
    monkeypatch.setattr(solver, "is_loose", lambda *_: False)
    points, index, dual, signs = problem(4700, C=10, gamma=3, features=8, noise=3)
    assert solve(points, index, dual, signs, 1e-3).converged
    assert dual.free.sum() > smo.WORKING_SET
    assert true_standing(points, dual, signs) <= 1e-3


def test_a_warm_start_keeps_its_progress():
    points, index, dual, signs = problem(1500)
    cold = solve(points, index, dual.take(index), signs, 1e-3)
    solve(points, index, dual, signs, 1e-2)
    assert solve(points, index, dual, signs, 1e-3).steps < cold.steps / 2


def test_a_price_holds_the_bias_and_the_give_predicts_the_sum():
    points, index, dual, _ = problem(1500, gamma=2)
    engine, sums = Solver(points, np.float32, 10**7), []
    for price in (0.30, 0.29):
        dual = dual._replace(price=price)
        engine.descend(index, dual, 1e-5)
        assert dual.residual[dual.free] == pytest.approx(price, abs=1e-5)
        sums.append(dual.coef.sum())
    assert engine.response(index, dual)[2] == pytest.approx((sums[1] - sums[0]) / 0.01, rel=0.2)


@pytest.mark.parametrize("amount", [1e-3, -2.0, 400.0])
def test_a_shift_moves_the_sum_within_the_bounds(amount):
    points, index, dual, signs = problem(600)
    engine = Solver(points, np.float32, 10**7)
    engine.descend(index, dual, 1e-3)
    engine.shift(index, dual, amount)
    assert dual.coef.sum() == pytest.approx(amount, abs=1e-10)
    assert np.all((dual.low <= dual.coef) & (dual.coef <= dual.high))
    assert true_standing(points, dual, signs) == pytest.approx(Standing.of(dual).gap, abs=1e-3)


def test_the_check_finds_residuals_that_have_drifted():
    points, index, dual, signs = problem(600, C=300)
    solve(points, index, dual, signs, 1e-3)
    right = dual.residual.copy()
    dual.residual[dual.free] = right[dual.free].mean()
    Solver(points, np.float32, 0).check(index, dual, signs, 1e-3)
    assert dual.residual[dual.free] == pytest.approx(right[dual.free], abs=1e-9)


def test_a_budget_ends_the_solve_unconverged():
    solution = solve(*problem(6000), tol=1e-3, max_iter=50)
    assert (solution.converged, solution.steps) == (False, 50)
    assert solution.gap > 1e-3


def test_a_solve_can_be_called_off():
    with pytest.raises(Stopped), stop_when(lambda: True):
        solve(*problem(500), tol=1e-3)


@pytest.mark.parametrize(("C", "gamma", "max_iter"), [(0.3, 8, -1), (1, 1000, -1), (50, 8, -1), (50, 8, 500)])
def test_rows_that_hardly_feel_one_another_are_swept_to_the_optimum(C, gamma, max_iter):
    points, index, dual, signs = problem(2600, C, gamma, features=6)
    signs[:400] = 1
    dual = Dual.start(signs, np.full(len(signs), float(C)))
    assert solver.is_loose(points, index)
    assert not solver.is_loose(*problem(2600)[:2])
    solution = solve(points, index, dual, signs, 1e-3, max_iter)
    assert abs(dual.coef.sum()) < 1e-9
    assert np.all((dual.low <= dual.coef) & (dual.coef <= dual.high))
    assert solution.converged == (true_standing(points, dual, signs) <= 1e-3) == (max_iter < 0)
