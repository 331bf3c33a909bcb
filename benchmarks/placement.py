"""The time of a deep forest's layer under each --placement, on two workers of equal and of unequal speed.

    python -m benchmarks.placement FOLDER [--table letter] [--rows 20000] [--trees 100] [--slowdown 1 4]

Each worker has one thread on a core of its own. The second shares its core with busy loops, as it might with another
tenant. The placements take turns after one job that is not counted, and the medians count. It starts Redis itself.
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd

import margrave
from benchmarks.workers import MARGRAVE
from margrave.settings import PLACEMENTS
from margrave.storage import queries
from margrave.storage.site import Site
from tests.support.servers import Process, Redis


@contextmanager
def cluster(home: Path, slowdown: int) -> Iterator[margrave.Settings]:
    cores = sorted(os.sched_getaffinity(0))
    with ExitStack() as stack:
        broker = stack.enter_context(Redis()).url
        environment = {name: value for name, value in os.environ.items() if not name.startswith("MARGRAVE_")}
        environment |= {"MARGRAVE_HOME": str(home), "MARGRAVE_BROKER_URL": broker}

        def start(command: list[str], core: int, name: str) -> Process:
            process = Process(["taskset", "--cpu-list", core, *command], home / name, env=environment)
            stack.callback(process.kill)
            return process

        for worker in [start([*MARGRAVE, "worker", "--threads", "1"], core, f"worker-{core}") for core in cores[:2]]:
            worker.wait_for("is ready")
        for number in range(slowdown - 1):
            start([sys.executable, "-c", "while True: pass"], cores[1], f"loop-{number}")
        yield margrave.Settings(f"sqlite:///{home}/ledger.db", str(home / "blobs"), broker)


def layer_seconds(table: Path, settings: margrave.Settings, placement: str, trees: int) -> tuple[float, list[float]]:
    """The mean over the job's layers, and the layers' scores, which stand for the model."""
    options = {"method": "deep-forest", "max_layers": 2, "trees": trees}
    report = margrave.train(table, placement=placement, cluster=settings, **options).report
    with Site(settings) as site:
        rounds = [own for own in queries.list_rounds(site.database, report["job"]) if own["path"].startswith("layer-")]
    layers = {own["path"].partition("/")[0] for own in rounds}
    return sum(own["seconds"] for own in rounds) / len(layers), report["layer_scores"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds TABLE.parquet, with the class in the column 'label'")
    parser.add_argument("--table", default="letter")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--trees", type=int, default=100, help="in a forest; fewer make fewer tasks")
    parser.add_argument("--slowdown", type=int, nargs="+", default=[1, 4], help="of the second worker")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    rows = pd.read_parquet(arguments.folder / f"{arguments.table}.parquet")
    print(f"| Speeds | {' | '.join(PLACEMENTS)} |")
    print("| --- " * (1 + len(PLACEMENTS)) + "|")
    for slowdown in arguments.slowdown:
        with tempfile.TemporaryDirectory() as home, cluster(Path(home), slowdown) as settings:
            table = Path(home, "table.parquet")
            rows.sample(min(arguments.rows, len(rows)), random_state=0).to_parquet(table)
            _, scores = layer_seconds(table, settings, "queue", arguments.trees)
            times: dict[str, list[float]] = {placement: [] for placement in PLACEMENTS}
            for placement in PLACEMENTS * arguments.repeats:
                seconds, own_scores = layer_seconds(table, settings, placement, arguments.trees)
                assert own_scores == scores, "the model differs"
                times[placement].append(seconds)
        cells = [f"{statistics.median(own):.2f} ({min(own):.2f} to {max(own):.2f})" for own in times.values()]
        print(f"| {slowdown} : 1 | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
