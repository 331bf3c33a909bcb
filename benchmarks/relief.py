"""MI-Relief beside skrebate's ReliefF, or alone on a whole table with its peak memory.

    python -m benchmarks.relief FOLDER [TABLE]...
    python -m benchmarks.relief FOLDER --whole census_kdd

In the comparison, both take every row as a probe, with 10 neighbours in each class, and may use all cores. Our time
includes the mutual information, which skrebate does not compute. skrebate is told that all features are continuous.

--whole runs ``margrave train --features-kept`` in a process of its own, and reads the rounds' times from its ledger.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.svm import best_time
from benchmarks.tables import Case, split
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import MemoryRun
from margrave.coordinator.stages.features import mi_relief
from margrave.coordinator.stages.pool import draw_pool
from tests.support.oracle import dataset

CASES = {
    "madelon": Case("madelon", 1, 1, rows=1000),
    "magic": Case("magic", 1, 1, rows=3000),
    "adult": Case("adult", 1, 1, rows=2000),
    "letter": Case("letter", 1, 1, rows=1000),
}


def ours(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    run, data = MemoryRun(0), dataset(x, y)
    weights = mi_relief(run, data, SvmParams(relief_rows=len(y)), draw_pool(run, data, len(y)))
    return run.load(weights["weights"])["weight"]


def theirs(x: np.ndarray, y: np.ndarray, jobs: int) -> tuple[float, np.ndarray]:
    from skrebate import ReliefF

    kind = "binary" if y.max() == 1 else "multiclass"
    start = time.perf_counter()
    model = ReliefF(n_neighbors=10, categorical_features=[], label_type=kind, n_jobs=jobs).fit(x.copy(), y)
    return time.perf_counter() - start, model.feature_importances_


def compare(folder: Path, name: str) -> str:
    data = split(folder, CASES[name])
    x, y = np.ascontiguousarray(data["x"][:, np.ptp(data["x"], axis=0) > 0]), data["y"]
    ours(x, y)
    seconds, weights = best_time(lambda: ours(x, y))
    theirs(x[:200, :3] + np.random.default_rng(0).random((200, 3)), np.arange(200) % 2, -1)  # starts its processes
    peer, expected = min((theirs(x, y, jobs) for jobs in (1, -1)), key=lambda result: result[0])
    agreement = np.corrcoef(weights, expected)[0, 1]
    return (
        f"| {name} | {len(y):,} x {x.shape[1]} | {seconds:.2g} | {peer:.2g} | {peer / seconds:.0f}x | {agreement:.4f} |"
    )


def whole(path: Path) -> str:
    """Two features are kept and the SVM gets one step, so that little else takes time or memory."""
    with tempfile.TemporaryDirectory() as home:

        def margrave(*words: str) -> dict:
            command = [sys.executable, "-m", "margrave", *words, "--json"]
            done = subprocess.run(command, env=os.environ | {"MARGRAVE_HOME": home}, capture_output=True, check=True)
            return json.loads(done.stdout)

        options = ["--features-kept", "2", "--relief-penalty", "1", "--max-iter", "1"]
        dropped = ["--drop", "instance_weight"] if path.stem == "census_kdd" else []
        job = margrave("train", str(path), *options, *dropped)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        seconds = sum(own["seconds"] for own in margrave("rounds", job["job"]) if own["path"].startswith("features/"))
    return (
        f"{job['rows']:,} rows. {job['choices'][0]} Its rounds took {seconds:.1f} s; the job peaked at {peak:,.0f} MB."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds NAME.parquet, with the class in the column 'label'")
    parser.add_argument("tables", nargs="*", default=list(CASES), metavar="table", help=", ".join(CASES))
    parser.add_argument("--whole", metavar="TABLE")
    arguments = parser.parse_args()
    if arguments.whole:
        print(whole(arguments.folder / f"{arguments.whole}.parquet"))
        return
    print("| Table | Rows x features | MI-Relief, s | skrebate, s | Ratio | Correlation of the weights |")
    print("| --- " * 6 + "|")
    for name in arguments.tables:
        print(compare(arguments.folder, name), flush=True)


if __name__ == "__main__":
    main()
