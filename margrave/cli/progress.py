"""Showing a job's rounds as they pass. It reads the ledger, so it works wherever the job runs."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from margrave.cli.output import say
from margrave.errors import MargraveError
from margrave.storage import queries
from margrave.storage.database import Database
from margrave.wording import Record, count, duration, figures
from margrave.workers.heartbeat import every

LOOK_SECONDS = 0.25
_REMINDER_SECONDS = 5.0
_STANDING = ("kkt_gap", "score")

Draw = Callable[[str, int, int | None], None]


class Progress:
    """Prints a line for each finished round, and draws the one that is running."""

    def __init__(self, database: Database, job_id: str, draw: Draw) -> None:
        self._database = database
        self._job_id = job_id
        self._draw = draw
        self._shown = 0
        self._waiting: str | None = None
        self._latest: Record = {}

    def look(self) -> None:
        status = queries.job_status(self._database, self._job_id)
        if status["waiting"] and status["waiting"] != self._waiting:
            say(f"Job {self._job_id} is {status['waiting']}")
        self._waiting = status["waiting"]
        for step in queries.list_rounds(self._database, self._job_id, after=self._shown):
            if step["seconds"] is None:
                self._draw(self._running(step, status), step["done"], step["tasks"])
                return
            work = f"{count(step['tasks'], 'task'):>9} {step['seconds']:7.2f} s"
            say(f"{step['number']:>4}  {step['path']:<32} {work}  {figures(step['facts'])}".rstrip())
            self._shown = step["number"]
            self._latest = {name: step["facts"][name] for name in _STANDING if name in step["facts"]} or self._latest

    def _running(self, step: Record, status: Record) -> str:
        busy = f"{step['running']} running"
        if status["executor"] == "celery":
            workers = queries.list_members(self._database, "worker")
            busy += f", {sum(worker['busy'] > 0 for worker in workers)} of {count(len(workers), 'worker')} busy"
        parts = [step["path"], "waiting" if self._waiting else busy, figures(self._latest), time_left(status)]
        return f"{step['number']:>4}  {', '.join(filter(None, parts))}"


def time_left(status: Record) -> str:
    left = status["seconds_left"]
    return "" if left is None or status["waiting"] else f"about {duration(max(round(left), 1))} left"


@contextmanager
def showing_progress(database: Database, job_id: str) -> Iterator[None]:
    with _bar() if sys.stderr.isatty() else _reminders() as draw:
        progress = Progress(database, job_id, draw)
        try:
            with every(LOOK_SECONDS, progress.look):
                yield
        finally:
            with suppress(MargraveError):
                progress.look()


@contextmanager
def _bar() -> Iterator[Draw]:
    from rich import progress
    from rich.console import Console

    label = progress.TextColumn("{task.description}", markup=False)
    columns = (label, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    console = Console(stderr=True, soft_wrap=True, markup=False, emoji=False, highlight=False)
    with progress.Progress(
        *columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4
    ) as bar:
        line = bar.add_task("", total=None)

        def draw(text: str, done: int, total: int | None) -> None:
            bar.update(line, description=text, completed=done, total=total)
            bar.tasks[0].finished_time = None  # the clock is the job's, and goes on when a round is full

        yield draw


@contextmanager
def _reminders() -> Iterator[Draw]:
    """Without a terminal, the running round gets a line now and then."""
    last = time.monotonic()

    def draw(text: str, done: int, total: int | None) -> None:
        nonlocal last
        if time.monotonic() > last + _REMINDER_SECONDS:
            say(f"{text}, {done} of {total} done")
            last = time.monotonic()

    yield draw
