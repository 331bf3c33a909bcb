"""A generated table that is larger than the memory that any process may use, on two one-thread workers.

    python -m benchmarks.scale [ROWS]

Its 16 columns are fixed mixtures of 3 hidden ones, in which a wavy surface parts the two classes.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.workers import train

COLUMNS, BLOCK = 16, 100_000
CAP_MB = 1000
OPTIONS = ["-C", "100", "--gamma", "1", "--holdout", "0.01"]


def write_table(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    mixture = rng.normal(size=(COLUMNS, 3))
    schema = pa.schema([*((f"x{column}", pa.float64()) for column in range(COLUMNS)), ("label", pa.int8())])
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for first in range(0, rows, BLOCK):
            hidden = rng.uniform(-1, 1, (3, min(BLOCK, rows - first)))
            label = hidden[2] > 0.3 * np.sin(5 * hidden[0]) * np.cos(4 * hidden[1])
            writer.write_table(pa.table([*(mixture @ hidden), label.astype(np.int8)], schema=schema))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", type=int, nargs="?", default=10_101_010, help="of which 1%% are held out")
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch) / "table.parquet"
        write_table(table, parser.parse_args().rows)
        run = train(table, OPTIONS, workers=2, settings={"MARGRAVE_CACHE_MB": "128"})
    report = run.report
    print(f"{report['rows']:,} rows, {report['rows'] * COLUMNS * 8 / 1e6:,.0f} MB as float64")
    print(f"{run.seconds:.0f} s, {report['rounds']} rounds, converged: {report['converged']}")
    print(f"{report['support_vectors']:,} support vectors, {100 * report['metrics']['accuracy']:.3f}% right")
    print(f"The largest process peaked at {run.megabytes:,.0f} MB")
    if run.megabytes > CAP_MB:
        raise SystemExit(f"That is over the cap of {CAP_MB:,} MB")


if __name__ == "__main__":
    main()
