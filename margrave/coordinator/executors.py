"""Where a round's tasks run: on this process's threads, or on Celery workers."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

from margrave import __version__
from margrave.algorithms.threads import Stopped, checkpoint, spread
from margrave.coordinator.seating import Seating
from margrave.errors import Unreachable, recorded_error
from margrave.storage import queries
from margrave.storage.ledger.jobs import Job
from margrave.storage.site import Site
from margrave.workers.execute import Runner

if TYPE_CHECKING:
    from margrave.workers.app import Broker

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.2
_LONGEST_SILENCE = 2.0


class Executor(Protocol):
    def finish(self, round_id: int, path: str) -> None:
        """Return when every task of the round is done. Raise if one has failed."""


@contextmanager
def open_executor(site: Site, job: Job, broker: "Broker | None") -> Iterator[Executor]:
    if broker is None:
        yield OnThreads(site, job)
    else:
        with broker.reports(job.id) as wait:
            yield OnWorkers(site, job, broker, wait)


class OnThreads:
    def __init__(self, site: Site, job: Job) -> None:
        self._tasks = site.ledger.tasks
        self._holder = str(job.holder)
        self._runner = Runner(site)

    def finish(self, round_id: int, path: str) -> None:
        while unfinished := self._tasks.unfinished(round_id):
            if not any(spread(self._run, [task.id for task in unfinished])) and self._tasks.unfinished(round_id):
                raise Stopped  # the job is cancelled, or another's

    def _run(self, task_id: int) -> bool:
        if claim := self._tasks.claim(task_id, self._holder):
            self._runner.run(claim)
        return claim is not None


class OnWorkers:
    """Wakes workers and watches the ledger. Redis only makes it quick: whatever it loses, the next look mends."""

    def __init__(self, site: Site, job: Job, broker: "Broker", wait: Callable[[float], None]) -> None:
        self._site = site
        self._job = job
        self._broker = broker
        self._wait = wait
        self._broker_is_down = False
        self._workers: dict[str, queries.Record] = {}
        self._next_census = 0.0
        self._brief: dict[str, bool] = {}
        wait(0)  # subscribes, before any report can come

    def finish(self, round_id: int, path: str) -> None:
        tasks = self._site.ledger.tasks
        started, name = time.monotonic(), path.rpartition("/")[2].rstrip("0123456789")
        seating, unfinished = Seating(tasks, self._job, round_id), tasks.unfinished(round_id)
        if started >= self._next_census or any(worker["busy"] for worker in self._workers.values()):
            self._count_workers()
        # Where the last round of this name was over before the first look, a plan costs more than it can save.
        if not self._brief.get(name) and seating.arrange(unfinished, self._workers.values()):
            unfinished = tasks.unfinished(round_id)
        self._wake_holders(unfinished)
        next_look = next_call = time.monotonic() + _LOOK_SECONDS
        silence = _LOOK_SECONDS
        while unfinished:
            _raise_failure(unfinished, path)
            self._wait(max(next_look - time.monotonic(), 0))
            checkpoint()
            if (now := time.monotonic()) >= next_look:
                next_look = now + _LOOK_SECONDS
                if self._expire(round_id, path) | self._count_workers():
                    next_call, silence = now, _LOOK_SECONDS
                unfinished = tasks.unfinished(round_id)
                if seating.arrange(unfinished, self._workers.values()):
                    self._wake_holders([task for task in tasks.unfinished(round_id) if task.state == "pending"])
                # Calls that nobody answers come further and further apart, so that they do not pile up.
                if now >= next_call and self._wake_idle(unfinished):
                    next_call, silence = now + silence, min(2 * silence, _LONGEST_SILENCE)
            unfinished = tasks.unfinished(round_id)
        self._brief[name] = time.monotonic() - started < _LOOK_SECONDS

    def _wake_holders(self, unfinished: Sequence[Any]) -> None:
        """Call the workers that hold the tasks' inputs by name, and as many others as there is work for."""
        free = {name: worker["threads"] for name, worker in self._workers.items()}
        wanted = min(len(unfinished), sum(free.values()))
        named: list[str | None] = []
        for task in unfinished:
            if free.get(task.preferred_worker):
                free[task.preferred_worker] -= 1
                named.append(task.preferred_worker)
        self._wake(named + [None] * (wanted - len(named)))

    def _wake_idle(self, unfinished: Sequence[Any]) -> bool:
        idle = sum(max(worker["threads"] - worker["busy"], 0) for worker in self._workers.values())
        wanted = min(idle, sum(task.state == "pending" and not task.kept for task in unfinished))
        self._wake([None] * wanted)
        return wanted > 0

    def _wake(self, workers: list[str | None]) -> None:
        if not workers:
            return
        try:
            self._broker.wake(workers)
            self._broker_is_down = False
        except Unreachable as error:
            if not self._broker_is_down:
                log.warning("%s; waiting for it", error)
            self._broker_is_down = True

    def _count_workers(self) -> bool:
        """Returns whether one has joined."""
        before = self._workers
        alive = queries.list_members(self._site.database, "worker")
        self._workers = {worker["name"]: worker for worker in alive if worker["version"] == __version__}
        self._next_census = time.monotonic() + _LOOK_SECONDS
        return bool(self._workers.keys() - before.keys())

    def _expire(self, round_id: int, path: str) -> bool:
        # While the database was away, no worker could renew a lease.
        if time.monotonic() < self._site.database.last_outage + self._site.settings.lease_seconds:
            return False
        lost = self._site.ledger.tasks.expire(round_id)
        for task in lost:
            log.warning("worker %s fell silent in task %d of %s", task.worker, task.position, path)
        return bool(lost)


def _raise_failure(unfinished: Sequence[Any], path: str) -> None:
    for task in unfinished:
        if task.state == "failed":
            place = "" if task.exit_status == 2 else f"task {task.position} of {path}, last on {task.worker}: "
            raise recorded_error(place + task.error, task.exit_status)
