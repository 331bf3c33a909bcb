"""Answers from plain float64 numpy, and generated tables, for tests of the SVM."""

from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from margrave.algorithms.rows import dense, pack_rows
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.methods.svm import program
from margrave.coordinator.run import MemoryRun
from margrave.storage.values import Dataset, Held


def kernel_matrix(kernel, a, b):
    a, b = dense(a), dense(b)
    if kernel.name == "rbf":
        return np.exp(-kernel.gamma * cdist(a, b, "sqeuclidean"))
    if kernel.name == "linear":
        return a @ b.T
    inner = kernel.gamma * (a @ b.T) + kernel.coef0
    return np.tanh(inner) if kernel.name == "sigmoid" else inner**kernel.degree


def audit(svm, x, y, costs):
    """The largest KKT gap over the pairs, and each pair's dual objective. Fails if a constraint is broken."""
    x = dense(x) - (dense(x)[0] if svm.kernel.name == "linear" else 0)
    costs = np.broadcast_to(costs, len(y))
    all_coef = np.zeros((len(y), len(svm.bias)))
    all_coef[svm.row_ids] = svm.coef.as_csr().toarray()
    gaps, objectives = [], []
    for pair, (first, second) in enumerate(combinations(range(svm.classes), 2)):
        inside = (y == first) | (y == second)
        assert not all_coef[~inside, pair].any()
        rows, coef, sign = x[inside], all_coef[inside, pair], np.where(y[inside] == first, 1, -1)
        low, high = np.minimum(sign * costs[inside], 0), np.maximum(sign * costs[inside], 0)
        assert np.all((low <= coef) & (coef <= high))
        assert abs(coef.sum()) <= 1e-9 * np.abs(coef).sum()
        blocks = np.array_split(rows, 1 + len(rows) // 2000)
        product = np.concatenate(
            [kernel_matrix(svm.kernel, block, rows[coef != 0]) @ coef[coef != 0] for block in blocks]
        )
        top, bottom = (
            (sign - product)[coef < high].max(initial=-np.inf),
            (sign - product)[coef > low].min(initial=np.inf),
        )
        if svm.kernel.name != "linear":  # whose bias is taken about the origin
            assert min(top, bottom) - 1e-3 <= svm.bias[pair] <= max(top, bottom) + 1e-3
        gaps.append(top - bottom)
        objectives.append(0.5 * coef @ product - coef @ sign)
    return max(gaps), np.array(objectives)


def reference_objectives(reference, kernel):
    """Each pair's dual objective, from a fitted sklearn.svm.SVC."""
    coef, vectors = dense(reference.dual_coef_), dense(reference.support_vectors_)
    own = np.repeat(np.arange(len(reference.classes_)), reference.n_support_)
    objectives = []
    for first, second in combinations(range(len(reference.classes_)), 2):
        pair = np.where(own == first, coef[second - 1], np.where(own == second, coef[first], 0))
        objectives.append(0.5 * pair @ kernel_matrix(kernel, vectors, vectors) @ pair - np.abs(pair).sum())
    return np.array(objectives)


class Recorder(MemoryRun):
    """Remembers each round's results."""

    def __init__(self):
        super().__init__(0)
        self.rounds = {}

    def map(self, name, task, calls, **shared):
        self.rounds[self.path + name] = results = super().map(name, task, calls, **shared)
        return results

    @property
    def phases(self):
        return [results[0].facts["phase"] for path, results in self.rounds.items() if path.endswith("review")]


def dataset(x, y, chunks=1, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    parts = np.array_split(np.arange(len(y)), chunks)
    held = [
        Held({**pack_rows(x[at]), "id": at, "label": y[at].astype(np.int32), "weight": weights[at]}) for at in parts
    ]
    return Dataset(held, [len(at) for at in parts], x.shape[1], np.bincount(y, weights).tolist(), dense(x).var())


def fit(x, y, chunks=1, weights=None, run=None, **params):
    return program(run or MemoryRun(0), dataset(x, y, chunks, weights), SvmParams(**params))


def curved(rows, features=5, classes=2, noise=0.3, seed=0):
    """Classes that overlap along curved boundaries in the first three columns."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, features))
    score = x[:, 0] + np.sin(2 * x[:, 1]) + 0.5 * x[:, 2 % features] ** 2 + noise * rng.normal(size=rows)
    return x, np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score)


def terrain(rows, kinds=6, classes=2, seed=0):
    """Columns in [0, 1] beside a one-hot kind, each kind with its own boundary: islands when gamma is large."""
    rng = np.random.default_rng(seed)
    x, kind = rng.random((rows, 3)), rng.choice(kinds, rows, p=(share := 0.7 ** np.arange(kinds)) / share.sum())
    score = np.sin(7 * x[:, 0] + kind) + np.cos(5 * x[:, 1] * x[:, 2]) + 0.2 * kind + 0.2 * rng.normal(size=rows)
    return np.hstack([x, np.eye(kinds)[kind]]), np.searchsorted(
        np.quantile(score, np.arange(1, classes) / classes), score
    )
