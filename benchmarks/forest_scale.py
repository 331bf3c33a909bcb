"""A deep forest on all of Covertype, through the command line: embedded, and on one and two Celery workers.

python -m benchmarks.forest_scale FOLDER [--workers 0 1 2]
"""

import argparse
import hashlib
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.workers import train

OPTIONS = ["--method", "deep-forest", "--holdout", "0.2"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds covertype.parquet, with the class in the column 'label'")
    parser.add_argument("--workers", nargs="+", type=int, default=[0, 1, 2], help="0 trains in the command's process")
    arguments = parser.parse_args()
    table = arguments.folder / "covertype.parquet"
    with tempfile.NamedTemporaryFile(suffix=".parquet") as small:
        pd.read_parquet(table).sample(1000, random_state=0).to_parquet(small.name)
        train(Path(small.name), [*OPTIONS, "--trees", "4"])  # compiles the kernels
    print("| Workers | Seconds | In rounds | Peak MB | Layers | Model, MB | Right, % | Model's checksum |")
    print("| --- " * 8 + "|")
    for workers in arguments.workers:
        run, checksum = train(table, OPTIONS, workers), hashlib.sha256()
        for name in sorted(run.model):
            checksum.update(run.model[name])
        report = run.report
        cells = f"{run.seconds:.1f} | {run.in_rounds:.1f} | {run.megabytes:,.0f} | {report['layers']}"
        cells += f" | {report['model_bytes'] / 1e6:.0f} | {100 * report['metrics']['accuracy']:.2f}"
        print(f"| {workers} | {cells} | {checksum.hexdigest()[:8]} |", flush=True)


if __name__ == "__main__":
    main()
