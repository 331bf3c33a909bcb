"""A run whose rounds are in the ledger, so that running a program again resumes it."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from margrave.algorithms.rows import Arrays
from margrave.algorithms.threads import Stopped, checkpoint
from margrave.coordinator.executors import Executor
from margrave.coordinator.placement import Placement
from margrave.coordinator.run import Run
from margrave.errors import MargraveError
from margrave.storage import codec
from margrave.storage.blobs import BlobRef
from margrave.storage.ledger.jobs import Job
from margrave.storage.ledger.rounds import Plan
from margrave.storage.site import Site, job_folder
from margrave.storage.values import Facts, Ref, Stored
from margrave.workers.calling import Task, name_of


class RecordedRun(Run):
    """Returns finished tasks from the ledger, and has the executor run the rest. Scopes share all state."""

    def __init__(self, site: Site, job: Job, executor: Executor) -> None:
        super().__init__(job.seed)
        self.site = site
        self.job = job
        self._executor = executor
        self._placement = Placement()
        self._recorded = site.ledger.rounds.recorded(job.id)
        self._finished: dict[str, tuple[int, Facts]] = {}
        self._closing: dict[int, Facts] = {}  # written with the next round, to save a commit
        self._janitor = ThreadPoolExecutor(1, thread_name_prefix="margrave-janitor")

    @property
    def advanced(self) -> bool:
        """Whether this run has finished a round that no earlier one had begun."""
        return len(self._finished) > len(self._recorded)

    def map(self, name: str, task: Task, calls: Sequence[Mapping[str, Any]], **shared: Any) -> list[Stored]:
        checkpoint()
        plan = self._plan(self.path + name, task, calls, shared)
        known = self._recorded.get(plan.path)
        if known and known.fingerprint != plan.fingerprint:
            raise MargraveError(
                f"the round {plan.path} no longer gets the inputs that the ledger records, perhaps because Margrave "
                f"changed; `margrave resume {plan.job_id} --restart` starts the job again"
            )
        if known:
            round_id = known.id
        else:
            preferred = [self._placement.holder(call) for call in calls]
            round_id = self.site.ledger.rounds.open(plan, preferred, self._closing)
            if round_id is None:
                raise Stopped
            self._closing.clear()
        if not (known and known.finished_at):
            self._executor.finish(round_id, plan.path)
            self._closing[round_id] = {}
        self._finished[plan.path] = (round_id, {})

        results = []
        for call, row in zip(calls, self.site.ledger.tasks.results(round_id), strict=True):
            results.append(Stored(codec.decode(row.parts), codec.decode(row.facts)))
            self._placement.learn(row.worker, [dict(call), dict(results[-1].parts)])
        return results

    def load(self, ref: Ref) -> Arrays:
        return self.site.load(ref)

    def keep(self, name: str, arrays: Arrays) -> Ref:
        key = f"{job_folder(self.job.id)}/kept/{self.path}{name}.part"
        return self.site.blobs.write(key, {name: arrays})[name]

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
        self.site.ledger.rounds.close(self._closing)

    def _plan(self, path: str, task: Task, calls: Sequence[Mapping[str, Any]], shared: Mapping[str, Any]) -> Plan:
        if path in self._finished:
            raise ValueError(f"the program names two rounds {path}")
        inputs = (name_of(task), codec.encode(shared), codec.encode(list(calls)))
        fingerprint = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:32]
        return Plan(self.job.id, self.job.holder, len(self._finished) + 1, path, fingerprint, *inputs)

    def _delete(self, keys: set[str]) -> None:
        with suppress(MargraveError):  # what stays is deleted when the job is done
            self.site.database.flush()  # the results that replace these must be on disk first
            self.site.blobs.delete(keys)
