"""What the ledger records of a job, as a replay of its program asks for it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from margrave.algorithms.rows import Arrays
from margrave.errors import MargraveError
from margrave.storage import codec
from margrave.storage.ledger.jobs import Job
from margrave.storage.site import Site, job_folder
from margrave.storage.values import Ref, Stored
from margrave.workers.calling import Task, name_of


def describe_round(
    task: Task, calls: Sequence[Mapping[str, Any]], shared: Mapping[str, Any]
) -> tuple[str, str, Any, Any]:
    """A round's fingerprint, and the function, the shared arguments and the calls as the ledger stores them."""
    inputs = (name_of(task), codec.encode(shared), codec.encode(list(calls)))
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:32], *inputs


def write_kept(site: Site, job: Job, path: str, name: str, arrays: Arrays) -> Ref:
    return site.blobs.write(f"{job_folder(job.id)}/kept/{path}{name}.part", {name: arrays})[name]


class History:
    """The rounds that the job had when this was made."""

    def __init__(self, site: Site, job: Job) -> None:
        self._tasks, self._job_id = site.ledger.tasks, job.id
        self._rounds = site.ledger.rounds.recorded(job.id)
        self._unexplained = job.seconds

    def find(self, path: str, fingerprint: str) -> Any:
        known = self._rounds.get(path)
        if known and known.fingerprint != fingerprint:
            raise MargraveError(
                f"the round {path} no longer gets the inputs that the ledger records, perhaps because Margrave "
                f"changed; `margrave resume {self._job_id} --restart` starts the job again"
            )
        return known

    def is_complete(self, known: Any) -> bool:
        """Whether all of the round's tasks are done. It is closed a little later."""
        return bool(known.finished_at or (known.tasks and not self._tasks.unfinished(known.id)))

    def seconds(self, known: Any) -> float:
        """What a round took. One that spans an outage cannot have taken more than the job's holders have counted."""
        seconds = (known.finished_at - known.started_at).total_seconds() if known.finished_at else 0.0
        seconds = min(max(seconds, 0.0), self._unexplained)
        self._unexplained -= seconds
        return seconds

    def results(self, round_id: int) -> tuple[list[Stored], list[str]]:
        """Each task's result, and its worker."""
        rows = self._tasks.results(round_id)
        return [Stored(codec.decode(row.parts), codec.decode(row.facts)) for row in rows], [row.worker for row in rows]
