"""Time and peak memory of reading and of prediction, beside DuckDB's copy of the same CSV file to Parquet.

    python -m benchmarks.reading FOLDER [--shape mixed|narrow|wide] [--only reading|prediction]

FOLDER keeps the generated files. Every figure is that of a fresh process, imports included.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

_UNIFORM = "hash(i, {}) / 1.8446744073709552e19"
SHAPES = {  # rows for about 1 GB, and columns of decimals, whole numbers and words
    "mixed": (10_000_000, 8, 3, 2),
    "narrow": (36_000_000, 3, 0, 0),
    "wide": (340_000, 200, 300, 0),
}
COPY = "import duckdb, sys; duckdb.read_csv(sys.argv[1]).write_parquet(sys.argv[2] + '/copy.parquet')"
PREPARE = """
import sys
from margrave.storage.blobs import Blobs
from margrave.storage.datasets import prepare
from margrave.storage.spec import DataSpec
prepare(DataSpec(sys.argv[1]), Blobs(sys.argv[2]))
"""
MARGRAVE = "from margrave.cli.main import main; main()"


def table(folder: Path, shape: str, rows: int) -> Path:
    path = folder / f"{shape}-{rows}.csv"
    if not path.exists():
        _, decimals, wholes, words = SHAPES[shape]
        columns = [f"round({_UNIFORM.format(n)} * 200 - 100, 4) AS x{n}" for n in range(decimals)]
        columns += [f"hash(i, 'n', {n}) % 1000 AS n{n}" for n in range(wholes)]
        columns += [f"'kind-' || hash(i, 'w', {n}) % 8 AS w{n}" for n in range(words)]
        label = "CASE WHEN x0 * x0 + x1 * x1 < 6000 THEN 'yes' ELSE 'no' END AS label"
        duckdb.sql("SET enable_progress_bar = false")
        duckdb.sql(f"SELECT {', '.join(columns)}, {label} FROM range({rows}) AS t(i)").write_csv(str(path))
    return path


def measure(code: str, *arguments: object, home: str) -> tuple[float, float]:
    """Seconds and peak megabytes of a Python process."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MARGRAVE_")}
    report = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1]))\n"
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", report + code, *map(str, arguments)],
        env=environment | {"MARGRAVE_HOME": home},
        capture_output=True,
        text=True,
    )
    seconds = time.perf_counter() - started
    if done.returncode:
        sys.exit(done.stderr)
    return seconds, int(done.stdout.split(" kB")[0].split()[-1]) / 1024


def show(title: str, small: tuple[float, float], large: tuple[float, float]) -> None:
    print(
        f"{title}: a tenth of the rows {small[0]:.2f} s, {small[1]:.0f} MB; all {large[0]:.2f} s, {large[1]:.0f} MB; "
        f"time {large[0] / small[0]:.1f}x, memory {large[1] / small[1]:.2f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shape", choices=SHAPES, default="mixed")
    parser.add_argument("--only", choices=("reading", "prediction"))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    rows = SHAPES[options.shape][0]
    small, large = (table(options.folder, options.shape, count) for count in (rows // 10, rows))
    print(f"{options.shape}: {rows:,} rows, {large.stat().st_size / 1e9:.2f} GB")

    def in_scratch(code: str, path: Path) -> tuple[float, float]:
        with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
            return measure(code, path, scratch, home=scratch)

    if options.only != "prediction":
        peer, ours = in_scratch(COPY, large), [in_scratch(PREPARE, path) for path in (small, large)]
        print(f"DuckDB {duckdb.__version__}: {peer[0]:.2f} s, {peer[1]:.0f} MB; ours takes {ours[1][0] / peer[0]:.2f}x")
        show("reading", *ours)
    if options.only != "reading":
        with tempfile.TemporaryDirectory(dir=options.folder) as home:
            model, sample = Path(home, "model"), table(options.folder, options.shape, 1000)
            measure(MARGRAVE, "train", sample, "-o", model, home=home)
            measure(MARGRAVE, "predict", model, sample, "-o", Path(home, "out.csv"), home=home)  # compiles
            for title, flag in ("prediction", "--no-job"), ("prediction as a job", "--job"):
                call = ("-o", Path(home, "out.csv"), "--keep", "x0", flag)
                show(title, *(measure(MARGRAVE, "predict", model, path, *call, home=home) for path in (small, large)))


if __name__ == "__main__":
    main()
