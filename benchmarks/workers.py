"""All of Covertype through the command line: embedded, as one chunk, and on one and two Celery workers.

    python -m benchmarks.workers FOLDER

It ends by replaying the one-worker run's task times onto more workers. It starts Redis itself, as the tests do.
"""

import argparse
import heapq
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import margrave
from benchmarks.tables import CASES, read
from tests.support.servers import Process, Redis

MARGRAVE = [sys.executable, "-m", "margrave"]
OPTIONS = ["-C", "32", "--gamma", "32", "--scale", "minmax", "--holdout", "0.2"]


class Outcome(NamedTuple):
    report: dict[str, Any]
    seconds: float
    """Of the whole command, from start to exit."""
    megabytes: float
    """The peak memory of the largest process."""
    rounds: list[tuple[float, list[float]]]
    """Each round's seconds, and its tasks'."""
    model: dict[str, np.ndarray]

    @property
    def in_rounds(self) -> float:
        return sum(seconds for seconds, _ in self.rounds)


def run_command(command: list[Any], environment: dict[str, str], **options: Any) -> tuple[Any, float, float]:
    """What the command printed as JSON, its seconds, and its peak memory in MB."""
    start = time.perf_counter()
    with subprocess.Popen(
        [*map(str, command)], env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **options
    ) as child:
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return json.loads(printed), time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def train(
    table: Path, options: list[str], workers: int = 0, settings: dict[str, str] | None = None, **process: Any
) -> Outcome:
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        environment = {name: value for name, value in os.environ.items() if not name.startswith("MARGRAVE_")}
        environment |= {"MARGRAVE_HOME": str(home), **(settings or {})}
        if workers:
            environment["MARGRAVE_BROKER_URL"] = stack.enter_context(Redis()).url
        started = []
        for number in range(workers):
            worker = Process([*MARGRAVE, "worker", "--threads", 1], home / f"worker-{number}", env=environment)
            stack.callback(worker.kill)
            started.append(worker.wait_for("is ready"))
        command = [*MARGRAVE, "train", table, *options, "--json", "-o", home / "model"]
        report, seconds, megabytes = run_command(command, environment, **process)
        megabytes = max([megabytes, *(peak_megabytes(worker.child.pid) for worker in started)])
        return Outcome(report, seconds, megabytes, recorded(home), margrave.load(home / "model").predictor.to_arrays())


def peak_megabytes(process: int) -> float:
    return int(Path(f"/proc/{process}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def recorded(home: Path) -> list[tuple[float, list[float]]]:
    with closing(sqlite3.connect(home / "ledger.db")) as ledger:
        query = "SELECT id, 86400 * (julianday(finished_at) - julianday(started_at)) FROM rounds ORDER BY number"
        tasks = "SELECT seconds FROM tasks WHERE round_id = ? ORDER BY position"
        return [
            (seconds, [row[0] for row in ledger.execute(tasks, [id])])
            for id, seconds in ledger.execute(query).fetchall()
        ]


def project(run: Outcome, workers: int) -> float:
    """Each task goes to the first free worker, in order. What a round cost beyond its tasks is charged as measured.

    That cost is fitted as a part for the round and a part for each task, and only the second is shared among workers.
    Time outside rounds (start, reading the table, writing the model) stays as it was.
    """
    counts = [len(tasks) for _, tasks in run.rounds]
    per_task, per_round = statistics.linear_regression(counts, [seconds - sum(tasks) for seconds, tasks in run.rounds])
    total = run.seconds - run.in_rounds
    for _, tasks in run.rounds:
        free = [0.0] * workers
        for seconds in tasks:
            heapq.heapreplace(free, free[0] + seconds + per_task)
        total += per_round + max(free)
    return total


def one_core() -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds covertype.parquet, with the class in the column 'label'")
    parser.add_argument("--only", choices=("embedded", "worker"), default="", help="leave out the other runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        table, small = Path(scratch) / "covertype.parquet", Path(scratch) / "small.parquet"
        rows = read(arguments.folder, CASES["covertype"])
        rows.to_parquet(table)
        rows.sample(20_000, random_state=0).to_parquet(small)
        del rows
        train(small, OPTIONS)  # compiles the kernels
        ways = {
            "embedded": {},
            "embedded, --chunks 1": {"options": [*OPTIONS, "--chunks", "1"]},
            "embedded, one core": {"preexec_fn": one_core},
            "one worker": {"workers": 1},
            "two workers": {"workers": 2},
        }
        print("| Run | Seconds | In rounds | Peak MB | Rounds | Converged | Right, % | Vectors | Same model |")
        print("| --- " * 9 + "|")
        runs: dict[str, Outcome] = {}
        for name in [name for name in ways if arguments.only in name]:
            run = runs[name] = train(table, **{"options": OPTIONS, **ways[name]})
            same = all(
                np.array_equal(array, next(iter(runs.values())).model[part]) for part, array in run.model.items()
            )
            report = run.report
            cells = [
                name,
                f"{run.seconds:.1f}",
                f"{run.in_rounds:.1f}",
                f"{run.megabytes:,.0f}",
                report["rounds"],
                report["converged"],
            ]
            cells += [f"{100 * report['metrics']['accuracy']:.2f}", f"{report['support_vectors']:,}", same]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)

    print()
    if "embedded" in runs:
        print(f"Chunked / one chunk: {runs['embedded'].seconds / runs['embedded, --chunks 1'].seconds:.2f}")
    if "one worker" not in runs:
        return
    one, two = runs["one worker"], runs["two workers"]
    best = min(one.seconds, runs.get("embedded, one core", one).seconds)
    print(f"One worker / two workers: {one.seconds / two.seconds:.2f}; in rounds {one.in_rounds / two.in_rounds:.2f}")
    print(f"Projected / measured on two workers: {project(one, 2) / two.seconds:.2f}")
    for workers in (4, 8, 16):
        print(f"Projected on {workers}: {project(one, workers):.1f} s, {best / project(one, workers):.2f}x one core")


if __name__ == "__main__":
    main()
