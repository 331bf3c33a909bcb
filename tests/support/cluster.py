"""Margrave's own processes, started as a user would start them."""

import json
import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from tests.support.servers import Process, wait_until

ROOT = Path(__file__).parents[2]


def write_rings(path, rows=3000, seed=0):
    """A CSV file of two noisy classes, one around the other."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    label = np.linalg.norm(x, axis=1) + random.normal(0, 0.2, rows) > 1.5
    np.savetxt(path, np.column_stack([x, label]), "%.6g", ",", header="a,b,c,label", comments="")
    return path


class Cluster:
    """Starts commands with ``environment`` added, under the watch of ``tests.support.watched``."""

    def __init__(self, folder, **environment):
        self.folder, self.environment = folder, environment
        self.processes = []
        (folder / "started").touch()
        self.set_traps({})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()

    def start(self, *arguments, inside=(), **environment):
        name = self.folder / f"{len(self.processes)}-{arguments[0]}"
        command = [*inside, sys.executable, "-m", "tests.support.watched", self.folder, *arguments]
        environment = {**os.environ, "PYTHONPATH": str(ROOT), **self.environment, **environment}
        process = Process(command, name.with_suffix(".log"), name.with_suffix(".out"), env=environment, cwd=self.folder)
        process.output = name.with_suffix(".out")
        self.processes.append(process)
        return process

    def workers(self, count, threads=1, **options):
        started = [self.start("worker", "--threads", threads, **options) for _ in range(count)]
        return [worker.wait_for("is ready") for worker in started]

    def result(self, process):
        """The JSON that a command printed, once it has ended well."""
        assert process.wait() == 0, process.text
        return json.loads(process.output.read_text())

    def set_traps(self, traps):
        (self.folder / "traps.new").write_text(json.dumps(traps))
        (self.folder / "traps.new").replace(self.folder / "traps")

    def attempts(self):
        """The path, position and process id of every attempt so far."""
        lines = (self.folder / "started").read_text().splitlines()
        return [(path, int(position), int(pid)) for path, position, pid in map(str.split, lines)]

    def repeats(self):
        """The tasks that were started more than once."""
        return {task for task, count in Counter(attempt[:2] for attempt in self.attempts()).items() if count > 1}

    def caught(self, path, attempt=1):
        """The process that made this attempt at the first task of a round, once it has."""

        def found():
            return [pid for *task, pid in self.attempts() if task == [path, 0]][attempt - 1 :]

        pid = wait_until(found, lambda: f"attempt {attempt} at {path}:\n{self.logs()}")[0]
        return next(process for process in self.processes if process.child.pid == pid)

    def logs(self):
        return "\n".join(f"== {process.log.name}\n{process.text}" for process in self.processes)
