"""The deep forest beside DF21, LightGBM and a random forest; and one of its forests beside other random forests.

    python -m benchmarks.forest FOLDER peers --df21 PYTHON [--tables letter magic]
    python -m benchmarks.forest FOLDER one

DF21 (deep-forest 0.1.7) needs an environment of its own: Python 3.9, numpy<1.24 and scikit-learn<1.2.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.svm import best_time
from benchmarks.tables import Case, split
from margrave.algorithms.forest.bagging import RANDOM, grow_forest
from margrave.algorithms.forest.bins import find_bins
from margrave.algorithms.threads import spread
from margrave.models.deep_forest import DeepForest
from margrave.workers.forest.tables import join_table, table_of

TABLES = {"letter": None, "adult": None, "covertype": 100_000, "magic": None, "micromass": None, "fashion_mnist": None}
"""The most training rows of each."""


def load(folder: Path, table: str, seed: int = 0) -> dict[str, np.ndarray]:
    return split(folder, Case(table, 1, 1, rows=TABLES.get(table), scale="none"), seed)


def peers(folder: Path, tables: list[str], df21: str | None, splits: int) -> None:
    pythons = dict.fromkeys(("margrave", "LightGBM", "random forest"), sys.executable) | (
        {"DF21": df21} if df21 else {}
    )
    print("| Table | Contender | Fit, s | Predict, s | Right, % | Peak MiB | Of which before the fit |")
    print("| --- " * 7 + "|")
    ratios = []
    for table, seed in product(tables, range(splits)):
        found = {}
        with tempfile.NamedTemporaryFile(suffix=".npz") as arrays:
            np.savez(arrays.name, **load(folder, table, seed))
            for name, python in pythons.items():
                command = [python, Path(__file__).with_name("forest_contender.py"), name, arrays.name]
                own = found[name] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
                cells = f"{own['fit']:.3g} | {own['predict']:.2g} | {100 * own['right']:.2f} | {own['peak']:.0f}"
                print(f"| {table} | {name} | {cells} | {own['loaded']:.0f} |", flush=True)
        if df21:
            ratios.append(found["DF21"]["fit"] / found["margrave"]["fit"])
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\nDF21's fit over ours: {min(ratios):.1f}x at least, {mean:.1f}x by geometric mean")


def our_forest(x: np.ndarray, y: np.ndarray) -> DeepForest:
    """100 fully grown trees that try the root of the columns at each node, with the binning."""
    (bins, _), classes = find_bins(x), int(y.max()) + 1
    rows = {"bins": bins.apply(x), "label": y, "weight": np.ones(len(y)), "key": np.arange(len(y))}
    table = table_of(join_table([rows]).parts["table"], classes)
    grow = partial(grow_forest, table, np.arange(len(table.bins)), RANDOM, 10)
    parts = spread(grow, np.random.default_rng(0).spawn(10))
    return DeepForest(x.shape[1], classes, bins, [[[part.trees for part in parts]]])


def one(folder: Path, tables: list[str]) -> None:
    from sklearn.ensemble import RandomForestClassifier
    from sklearnex.ensemble import RandomForestClassifier as Intelex

    print("Each cell lists margrave, intelex, scikit-learn.\n\n| Table | Fit, s | Right, % | Ratio |")
    print("| --- " * 4 + "|")
    for table in tables:
        data = load(folder, table)
        x, y, x_test = data["x"], data["y"], data["x_test"]
        seconds, model = best_time(partial(our_forest, x, y))
        found = [(seconds, model.probabilities(x_test).argmax(axis=1))]
        for peer in (Intelex, RandomForestClassifier):
            seconds, model = best_time(partial(peer(100, n_jobs=-1, random_state=0).fit, x.astype(np.float32), y))
            found.append((seconds, model.predict(x_test.astype(np.float32))))
        times = ", ".join(f"{seconds:.3g}" for seconds, _ in found)
        rights = ", ".join(f"{100 * np.mean(labels == data['y_test']):.2f}" for _, labels in found)
        print(f"| {table} | {times} | {rights} | {min(found[1][0], found[2][0]) / found[0][0]:.1f}x |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds NAME.parquet, with the class in the column 'label'")
    parser.add_argument("part", choices=("peers", "one"))
    parser.add_argument("--tables", nargs="+", default=list(TABLES))
    parser.add_argument("--splits", type=int, default=1, help="for peers: the random splits of each table")
    parser.add_argument("--df21", metavar="PYTHON", help="the interpreter that has DF21; without it, DF21 is left out")
    arguments = parser.parse_args()
    if arguments.part == "peers":
        peers(arguments.folder, arguments.tables, arguments.df21, arguments.splits)
    else:
        one(arguments.folder, arguments.tables)


if __name__ == "__main__":
    main()
