"""A run whose rounds are in the ledger, so that running a program again resumes it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

from margrave.algorithms.rows import Arrays
from margrave.algorithms.threads import Stopped, checkpoint
from margrave.coordinator.executors import Executor
from margrave.coordinator.history import History, describe_round, write_kept
from margrave.coordinator.placement import Placement
from margrave.coordinator.run import Run
from margrave.coordinator.schedule import Cut
from margrave.errors import MargraveError
from margrave.storage import codec
from margrave.storage.blobs import BlobRef
from margrave.storage.ledger.jobs import Job
from margrave.storage.ledger.rounds import CUT, Plan
from margrave.storage.site import Site
from margrave.storage.values import Facts, Ref, Stored
from margrave.workers.calling import Task


class RecordedRun(Run):
    """Returns finished tasks from the ledger, and has the executor run the rest. Scopes share all state."""

    def __init__(self, site: Site, job: Job, executor: Executor) -> None:
        super().__init__(job.seed, job.inputs.get("time_limit"))
        self.site = site
        self.job = job
        self._executor = executor
        self._placement = Placement()
        self._history = History(site, job)
        self._finished: dict[str, tuple[int, Facts]] = {}
        self._closing: dict[int, Facts] = {}  # written with the next round, to save a commit
        self._fresh: set[int] = set()
        self._stage = [""]
        self._running: dict[int, int] = {}  # the open round's id, and its number of tasks
        self._unwanted: set[str] = set()
        self._janitor = ThreadPoolExecutor(1, thread_name_prefix="margrave-janitor")

    @property
    def advanced(self) -> bool:
        """Whether this run has finished a round that no earlier one had begun."""
        return bool(self._fresh)

    def outlook(self) -> Facts:
        """Where the program is, for people who watch. Another thread may ask."""
        for round_id, count in self._running.copy().items():
            self.schedule.partway(1 - len(self.site.ledger.tasks.unfinished(round_id)) / max(count, 1))
        return {"stage": self._stage[0], "seconds_left": self.schedule.seconds_left()}

    def map(self, name: str, task: Task, calls: Sequence[Mapping[str, Any]], **shared: Any) -> list[Stored]:
        checkpoint()
        plan = self._plan(self.path + name, task, calls, shared)
        self._stage[0] = plan.path
        if known := self._history.find(plan.path, plan.fingerprint):
            self.schedule.skip(self._history.seconds(known))
            round_id = known.id
        else:
            round_id = self._open(plan, calls)
        self._finished[plan.path] = (round_id, {})
        if known.facts.get(CUT) if known else plan.allowance <= 0:
            raise Cut
        if not (known and known.finished_at):
            if not (known and self._history.is_complete(known)):
                self._finish(plan, round_id, resumed=bool(known))
            self._closing[round_id] = {}
            self._fresh.update(() if known else [round_id])

        results, workers = self._history.results(round_id)
        if len(results) < len(calls):
            raise Stopped  # another holder has cut the round, or restarted the job
        for call, result, worker in zip(calls, results, workers, strict=True):
            self._placement.learn(worker, [dict(call), dict(result.parts)])
        self.schedule.notice(results)
        return results

    def load(self, ref: Ref) -> Arrays:
        return self.site.load(ref)

    def keep(self, name: str, arrays: Arrays) -> Ref:
        return write_kept(self.site, self.job, self.path, name, arrays)

    def note(self, name: str, **facts: Any) -> None:
        round_id, noted = self._finished[self.path + name]
        noted.update(codec.encode(facts))
        self._closing[round_id] = noted

    def discard(self, results: Iterable[Stored]) -> None:
        refs = [ref for result in results for ref in result.parts.values() if isinstance(ref, BlobRef)]
        self._placement.forget(refs)
        if refs:
            self._janitor.submit(self._delete, {ref.key for ref in refs})

    def close(self) -> None:
        self._janitor.shutdown()
        self.site.ledger.rounds.close(self.job, self._closing)

    def _plan(self, path: str, task: Task, calls: Sequence[Mapping[str, Any]], shared: Mapping[str, Any]) -> Plan:
        if path in self._finished:
            raise ValueError(f"the program names two rounds {path}")
        place = (self.job.id, self.job.holder, len(self._finished) + 1, path)
        return Plan(*place, *describe_round(task, calls, shared), self.schedule.allowance())

    def _open(self, plan: Plan, calls: Sequence[Mapping[str, Any]]) -> int:
        if plan.allowance <= 0:  # it is recorded all the same, so that a replay is cut at the same place
            plan, calls = replace(plan, calls=[]), []
        round_id = self.site.ledger.rounds.open(plan, [self._placement.holder(call) for call in calls], self._closing)
        if round_id is None:
            raise Stopped
        self._closing.clear()
        return round_id

    def _finish(self, plan: Plan, round_id: int, resumed: bool) -> None:
        rounds, self._running[round_id] = self.site.ledger.rounds, len(plan.calls)
        try:
            with self.schedule.cutting():
                if resumed and plan.allowance < math.inf:
                    rounds.allow(round_id, plan.allowance)
                self._executor.finish(round_id, plan.path)
        except Cut:
            if not rounds.cut(plan, round_id):
                raise Stopped from None
            raise
        finally:
            self._running.clear()

    def _delete(self, keys: set[str]) -> None:
        self._unwanted |= keys
        with suppress(MargraveError):  # what stays is deleted when the job is done
            if not self.site.ledger.jobs.is_read(self.job.id):
                self.site.database.flush()  # the results that replace these must be on disk first
                self.site.blobs.delete(self._unwanted)
                self._unwanted.clear()
