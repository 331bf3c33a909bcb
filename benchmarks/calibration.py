"""Log loss on test rows, beside scikit-learn's CalibratedClassifierCV over SVC with the same C and gamma.

    python -m benchmarks.calibration FOLDER [TABLE]...

FOLDER holds the tables as Parquet files.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from benchmarks.tables import CASES, Case, split


def ours(arrays: dict, case: Case) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as home:
        train, test = Path(home, "train.parquet"), Path(home, "test.parquet")
        for path, x, y in (train, "x", "y"), (test, "x_test", "y_test"):
            pd.DataFrame(arrays[x]).add_prefix("x").assign(label=arrays[y]).to_parquet(path)
        options = ["--test", test, "--scale", "none", "-C", case.C, "--gamma", case.gamma, "--probability", "--json"]
        command = [Path(sys.executable).with_name("margrave"), "train", train, *options]
        done = subprocess.run(
            list(map(str, command)), env=os.environ | {"MARGRAVE_HOME": home}, stdout=subprocess.PIPE, check=True
        )
    return json.loads(done.stdout)["metrics"]


def peer(arrays: dict, case: Case) -> dict[str, float]:
    """With its defaults: the sigmoid, and the mean of five calibrated fits."""
    fitted = CalibratedClassifierCV(SVC(C=case.C, gamma=case.gamma), n_jobs=-1).fit(arrays["x"], arrays["y"])
    shares = fitted.predict_proba(arrays["x_test"])
    return {"log_loss": log_loss(arrays["y_test"], shares), "accuracy": (shares.argmax(1) == arrays["y_test"]).mean()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", default=["adult", "letter", "magic"])
    options = parser.parse_args()
    for name in options.tables:
        arrays = split(options.folder, CASES[name])
        own, other = ours(arrays, CASES[name]), peer(arrays, CASES[name])
        ratio = own["log_loss"] / other["log_loss"]
        print(
            f"{name}: log loss {own['log_loss']:.4f} against {other['log_loss']:.4f}, "
            f"{ratio:.3f}x; accuracy {own['accuracy']:.4f} against {other['accuracy']:.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
