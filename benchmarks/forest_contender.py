"""Fit and predict once with one contender at its defaults, on all cores, and print the figures as JSON.

    python benchmarks/forest_contender.py NAME ARRAYS.npz

benchmarks/forest.py runs this in a process of its own. It keeps to Python 3.9, which DF21 needs.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np


def build(name: str, small: bool = False) -> Any:
    if name == "DF21":
        from deepforest import CascadeForestClassifier

        return CascadeForestClassifier(n_jobs=-1, random_state=0, verbose=0, **({"n_trees": 40} if small else {}))
    if name == "LightGBM":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(random_state=0, verbose=-1)
    if name == "random forest":
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(n_jobs=-1, random_state=0)
    from margrave import DeepForestClassifier

    return DeepForestClassifier(random_state=0)


def peak_mebibytes() -> float:
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def main() -> None:
    name, path = sys.argv[1:]
    with np.load(path) as arrays:
        x, y, x_test, y_test = (arrays[part] for part in ("x", "y", "x_test", "y_test"))
    build(name, small=True).fit(x[:300], y[:300] % 2)  # loads libraries and compiled code
    model, loaded = build(name), peak_mebibytes()
    start = time.perf_counter()
    model.fit(x, y)
    fit = time.perf_counter() - start
    times = []
    for _ in range(2):
        start = time.perf_counter()
        labels = model.predict(x_test)
        times.append(time.perf_counter() - start)
    accuracy = float(np.mean(labels == y_test))
    print(
        json.dumps({"fit": fit, "predict": min(times), "right": accuracy, "peak": peak_mebibytes(), "loaded": loaded})
    )


if __name__ == "__main__":
    main()
