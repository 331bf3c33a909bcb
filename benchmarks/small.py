"""The fit of 300 rows and the prediction of one, by margrave.SVC and by scikit-learn's, with their defaults.

    python -m benchmarks.small

The two take turns, and the medians count.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets, svm
from sklearn.preprocessing import scale

import margrave


def medians(calls: Sequence[Callable[[], Any]], repeats: int) -> np.ndarray:
    """Microseconds."""
    times = np.empty((repeats, len(calls)))
    for repeat, at in np.ndindex(times.shape):
        start = time.perf_counter()
        calls[at]()
        times[repeat, at] = time.perf_counter() - start
    return np.median(times, axis=0) * 1e6


def row(name: str, x: Any, y: np.ndarray) -> str:
    models, one = [kind().fit(x, y) for kind in (margrave.SVC, svm.SVC)], x[:1]
    fits = medians([lambda model=model: model.fit(x, y) for model in models], 50)
    predictions = medians([lambda model=model: model.predict(one) for model in models], 300)
    cells = [f"{ours:,.0f}, {theirs:,.0f} | {ours / theirs:.2f}x" for ours, theirs in (fits, predictions)]
    return f"| {name} | {x.shape[1]}, {len(set(y))} | {' | '.join(cells)} |"


def main() -> None:
    cancer, digits = (load(return_X_y=True) for load in (datasets.load_breast_cancer, datasets.load_digits))
    tables = {
        "breast cancer, scaled": (scale(cancer[0]), cancer[1]),
        "the same in pandas": (pd.DataFrame(scale(cancer[0])).add_prefix("x"), cancer[1]),
        "digits": digits,
        "two moons": datasets.make_moons(300, noise=0.2, random_state=0),
        "three distant blobs": datasets.make_blobs(300, centers=3, cluster_std=0.5, random_state=1),
    }
    print("| Table | Features, classes | Fit, µs | Ratio | One row, µs | Ratio |")
    print("| --- " * 6 + "|")
    for name, (x, y) in tables.items():
        print(row(name, x[:300], y[:300]), flush=True)


if __name__ == "__main__":
    main()
