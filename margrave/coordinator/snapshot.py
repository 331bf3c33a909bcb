"""The best model so far of a job that has not finished."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from margrave.algorithms.rows import Arrays
from margrave.coordinator.history import History, describe_round, write_kept
from margrave.coordinator.jobs import model_of
from margrave.coordinator.run import MemoryRun
from margrave.coordinator.schedule import Cut
from margrave.coordinator.stages.training import fit_model
from margrave.coordinator.training import recipe
from margrave.errors import InputError
from margrave.models.model import Model
from margrave.storage.blobs import Spoilt
from margrave.storage.ledger.jobs import Job
from margrave.storage.ledger.rounds import CUT
from margrave.storage.site import Site
from margrave.storage.values import Held, Ref, Stored
from margrave.workers.calling import Task
from margrave.workers.heartbeat import every

_READ_SECONDS, _ATTEMPTS = 10.0, 3


class _Snapshot(MemoryRun):
    """Replays the finished rounds. After them it is out of time, and does in memory what cannot be cut."""

    def __init__(self, site: Site, job: Job) -> None:
        super().__init__(job.seed, job.inputs.get("time_limit"))  # a job with a limit has other rounds
        self._site, self._job, self._history = site, job, History(site, job)
        self.replayed: list[str] = []

    def map(self, name: str, task: Task, calls: Sequence[Mapping[str, Any]], **shared: Any) -> list[Stored]:
        if not self.schedule.over:
            known = self._history.find(self.path + name, describe_round(task, calls, shared)[0])
            if known and known.facts.get(CUT):
                raise Cut
            if known and self._history.is_complete(known):
                results, _ = self._history.results(known.id)
                self.schedule.notice(results)
                self.replayed.append(self.path + name)
                return results
            if not self.replayed:
                raise InputError(f"job {self._job.id} has no model yet: it is {self._job.state}, with no round done")
            self.schedule.end()
        return super().map(name, task, calls, **shared)

    def load(self, ref: Ref) -> Arrays:
        return ref.arrays if isinstance(ref, Held) else self._site.load(ref)

    def keep(self, name: str, arrays: Arrays) -> Ref:
        return Held(arrays) if self.schedule.over else write_kept(self._site, self._job, self.path, name, arrays)


def best_model(site: Site, job_id: str) -> Model:
    """A finished job's model; or else the one that it would give if its time ran out now, without calibration."""
    for attempt in range(_ATTEMPTS):
        job = site.ledger.jobs.get(job_id)
        if job.state == "done" or job.kind != "train":
            break
        site.ledger.jobs.read(job_id, _READ_SECONDS)
        try:
            with every(_READ_SECONDS / 4, lambda: site.ledger.jobs.read(job_id, _READ_SECONDS)):
                return fit_model(_Snapshot(site, job), *recipe(job), probability=False)[0]
        except Spoilt:  # the holder was already deleting it, or the job has finished meanwhile
            if attempt + 1 == _ATTEMPTS:
                raise
            time.sleep(0.2)
    return model_of(site, job_id)
