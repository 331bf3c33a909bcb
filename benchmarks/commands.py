"""Whole commands, from start to exit, beside a script that does the same with pandas and a peer.

    python -m benchmarks.commands [--rows N]... [METHOD]...

The table is a CSV file of 20 generated columns. The script reads, scales and fits; then loads, reads and predicts.
Its peer is scikit-learn's SVC for 300 rows and intelex's above, and it is stopped at PATIENCE times the time of `svm`.
Each method is also timed on two one-thread workers, which start for the job. Short runs are made twice.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.shapes import Shape, generate
from benchmarks.workers import MARGRAVE, train
from margrave.coordinator.methods import METHODS

PATIENCE = 4
FIT = """
import joblib, pandas
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from {}.svm import SVC
table = pandas.read_csv("table.csv")
labels = table.pop("label")
joblib.dump(make_pipeline(StandardScaler(), SVC(cache_size=4000)).fit(table.astype("float32"), labels), "peer")
"""
PREDICT = """
import joblib, pandas
table = pandas.read_csv("table.csv").drop(columns="label").astype("float32")
pandas.DataFrame({"prediction": joblib.load("peer").predict(table)}).to_csv("peer.csv", index=False)
"""


def seconds(command: list, limit: float | None = None) -> float | None:
    times: list[float] = []
    while len(times) < 2 and sum(times) < 3:
        with tempfile.TemporaryDirectory() as home:  # a new ledger, and no chunks to use again
            start, environment = time.perf_counter(), os.environ | {"MARGRAVE_HOME": home}
            try:
                subprocess.run(command, check=True, capture_output=True, timeout=limit, env=environment)
            except subprocess.TimeoutExpired:
                return None
            times.append(time.perf_counter() - start)
    return min(times)


def show(rows: int, name: str, *times: float | None) -> None:
    print(f"| {rows:,} | {name} | {' | '.join('-' if own is None else f'{own:.2f}' for own in times)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("methods", nargs="*", default=list(METHODS), metavar="method")
    parser.add_argument("--rows", type=int, action="append", help="default: 300, 30,000 and 300,000")
    parser.add_argument("--no-workers", action="store_true")
    asked = parser.parse_args()
    print(f"margrave --help: {seconds([*MARGRAVE, '--help']):.2f} s\n")
    print("| Rows | Method | train, s | On two workers, s | predict, s | evaluate, s |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for rows in asked.rows or (300, 30_000, 300_000):
            data = generate(Shape(), rows)
            pd.DataFrame(data["x"].round(5)).add_prefix("x").assign(label=data["y"]).to_csv("table.csv", index=False)
            for method in asked.methods:
                fit = seconds([*MARGRAVE, "train", "table.csv", "--method", method, "-o", "model"])
                spread = None if asked.no_workers else train(Path("table.csv"), ["--method", method], 2).seconds
                predict = seconds([*MARGRAVE, "predict", "model", "table.csv", "-o", "out.csv"])
                show(rows, method, fit, spread, predict, seconds([*MARGRAVE, "evaluate", "model", "table.csv"]))
                if method == "svm" and fit:
                    peer = "sklearn" if rows <= 300 else "sklearnex"
                    theirs = seconds([sys.executable, "-c", FIT.format(peer)], PATIENCE * fit)
                    show(
                        rows, f"{peer} script", theirs, None, theirs and seconds([sys.executable, "-c", PREDICT]), None
                    )


if __name__ == "__main__":
    main()
