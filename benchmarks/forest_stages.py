"""What each stage of the deep forest adds, over five splits and seeds; and its scores on shuffled labels.

python -m benchmarks.forest_stages FOLDER ablation [--tables micromass]
python -m benchmarks.forest_stages FOLDER leak
"""

import argparse
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.forest import load
from margrave.coordinator.methods.deep_forest import program
from margrave.coordinator.methods.params.deep_forest import DeepForestParams
from margrave.coordinator.run import MemoryRun
from margrave.storage.values import Dataset, Held
from margrave.workers.chunks import of_rows

STAGES = ("fs_nrs", "s_rsee", "ffm_ii")
WAYS: dict[str, dict[str, Any]] = {
    "as published": {"as_published": True},
    **{f"without {stage}": {"as_published": True, stage: "off"} for stage in STAGES},
    "without all three": {"as_published": True, **dict.fromkeys(STAGES, "off")},
    "default": {},
    "default, s_rsee on": {"s_rsee": "on"},
}
SEEDS, MOST_ROWS = 5, 2600


class Stopwatch(MemoryRun):
    """Adds up the seconds of the rounds by the first part of their path."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.seconds: Counter[str] = Counter()

    def map(self, *arguments: Any, **shared: Any) -> Any:
        start = time.perf_counter()
        results = super().map(*arguments, **shared)
        self.seconds[self.path.partition("/")[0]] += time.perf_counter() - start
        return results


def fit(run: MemoryRun, x: np.ndarray, y: np.ndarray, **params: Any) -> Any:
    data = Dataset([Held(of_rows(x, y))], [len(y)], x.shape[1], np.bincount(y).tolist(), 1.0)
    return program(run, data, DeepForestParams(**params))


def ablation(folder: Path, table: str) -> None:
    data = load(folder, table)
    x, y = (np.concatenate([data[name], data[f"{name}_test"]])[:MOST_ROWS] for name in "xy")
    fit(MemoryRun(0), x, y, as_published=True, trees=2)[0].probabilities(x)  # loads the kernels
    print(f"\n{table}\n\n| Way | Right, % | Beside the first, standard error | Fit, s | FS-NRS, % | Scans |")
    print("| --- " * 6 + "|")
    first = None
    for way, params in WAYS.items():
        rights, runs = np.empty(SEEDS), [Stopwatch(seed) for seed in range(SEEDS)]
        scans = 0
        for run in runs:
            train, test = np.split(np.random.default_rng(run.seed).permutation(len(y)), [round(0.8 * len(y))])
            model, facts = fit(run, x[train], y[train], **params)
            scans += len(model.layers) - facts["layers"]
            rights[run.seed] = 100 * np.mean(model.probabilities(x[test]).argmax(axis=1) == y[test])
        first = rights if first is None else first
        gains, seconds = rights - first, sum((run.seconds for run in runs), Counter())
        cells = f"{rights.mean():.2f} | {gains.mean():+.2f}, {gains.std(ddof=1) / SEEDS**0.5:.2f}"
        cells += f" | {seconds.total() / SEEDS:.2f} | {100 * seconds['fs-nrs'] / seconds.total():.1f}"
        print(f"| {way} | {cells} | {scans} |", flush=True)


def leak(folder: Path, table: str) -> None:
    """The table's own labels shuffled, and then tosses of a coin, which show a leak most."""
    data, rng = load(folder, table), np.random.default_rng(0)
    x, y = data["x"][:5000], data["y"][:5000]
    for name, labels in (("shuffled", rng.permutation(y)), ("coin", rng.integers(0, 2, len(y)))):
        ways = [fit(MemoryRun(0), x, labels, as_published=published)[1] for published in (False, True)]
        scores = " | ".join(", ".join(f"{100 * score:.1f}" for score in facts["layer_scores"]) for facts in ways)
        print(f"| {table}, {name} | {100 * np.bincount(labels).max() / len(y):.1f} | {scores} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds NAME.parquet, with the class in the column 'label'")
    parser.add_argument("part", choices=("ablation", "leak"))
    parser.add_argument("--tables", nargs="+")
    arguments = parser.parse_args()
    if arguments.part == "ablation":
        for table in arguments.tables or ("micromass", "madelon", "fashion_mnist"):
            ablation(arguments.folder, table)
    else:
        print("| Labels | Largest class, % | Each layer's score, % | As published |\n" + "| --- " * 4 + "|")
        for table in arguments.tables or ("letter", "adult", "magic", "micromass"):
            leak(arguments.folder, table)


if __name__ == "__main__":
    main()
