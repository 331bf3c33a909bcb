"""Opening and closing rounds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from margrave.storage.clock import NOW, FromNow
from margrave.storage.database import Database
from margrave.storage.ledger.jobs import Job, held
from margrave.storage.schema import jobs, rounds, tasks

Closing = Mapping[int, dict[str, Any]]
"""Finished rounds by id, with the facts that the program noted."""

CUT = "cut"
"""The fact of a round that was dropped for want of time."""

_HELD = sa.select(held(sa.bindparam("job"), sa.bindparam("me")))
_OPEN = rounds.insert().values(started_at=NOW, facts={}).returning(rounds.c.id)
_LAST_TASK = sa.select(sa.func.max(tasks.c.finished_at)).where(tasks.c.round_id == rounds.c.id).scalar_subquery()
_CLOSE = rounds.update().where(rounds.c.id == sa.bindparam("round"))
_CLOSE = _CLOSE.values(finished_at=sa.func.coalesce(_LAST_TASK, rounds.c.started_at))
_CUT = rounds.update().where(rounds.c.id == sa.bindparam("round")).values(finished_at=NOW, facts={CUT: True})
_CURRENT_TURN = (
    sa.select(sa.func.coalesce(sa.func.min(tasks.c.turn), 0))
    .join(jobs)
    .where(tasks.c.state == "pending", jobs.c.state == "running")
)
_ADD_TASKS = tasks.insert().values(state="pending", attempt=0, losses=0)


@dataclass(frozen=True)
class Plan:
    """A round that is about to start. ``shared`` and ``calls`` are JSON."""

    job_id: str
    holder: str | None
    number: int
    path: str
    fingerprint: str
    function: str
    shared: dict[str, Any]
    calls: Sequence[dict[str, Any]]
    allowance: float = math.inf
    """The seconds until its tasks should hand in what they have."""


class Rounds:
    def __init__(self, database: Database) -> None:
        self._database = database

    def recorded(self, job_id: str) -> dict[str, Any]:
        """The job's rounds, by path."""
        query = sa.select(*rounds.c["path", "id", "tasks", "fingerprint", "started_at", "finished_at", "facts"])
        return {row.path: row for row in self._database.rows(query.where(rounds.c.job_id == job_id))}

    def open(self, plan: Plan, preferred: Sequence[str | None], closing: Closing) -> int | None:
        """Add a round with its tasks, and close earlier ones, in one commit. Without any allowance it is cut at once.

        Returns the round's id, or None if the job is no longer the holder's: it may have been restarted since.

        Workers take tasks in the order of their turns. A round's turns count up from the turn now being served, so
        jobs take turns task by task, and a short round does not wait for the end of a long one.
        """
        place = {"job_id": plan.job_id, "path": plan.path}
        row = {"number": plan.number, "function": plan.function, "fingerprint": plan.fingerprint, "shared": plan.shared}

        def work(connection: sa.Connection) -> int | None:
            if not connection.scalar(_HELD, {"job": plan.job_id, "me": plan.holder}):
                return None
            _close(connection, closing)
            round_id = connection.execute(_OPEN, {**place, **row, "tasks": len(plan.calls)}).scalar_one()
            if plan.allowance <= 0:
                connection.execute(_CUT, {"round": round_id})
            elif plan.allowance < math.inf:
                connection.execute(_hurry(round_id, plan.allowance))
            turn = connection.execute(_CURRENT_TURN).scalar_one()
            common = {**place, "round_id": round_id}
            own = [
                {**common, "position": index, "turn": turn + index, "arguments": call, "preferred_worker": worker}
                for index, (call, worker) in enumerate(zip(plan.calls, preferred, strict=True))
            ]
            if own:
                connection.execute(_ADD_TASKS, own)
            return int(round_id)

        try:
            return self._database.transaction(work)
        except sa.exc.IntegrityError:
            # Either the commit's answer was lost, or an earlier holder of the job woke up and opened the round.
            found = self.recorded(plan.job_id).get(plan.path)
            if found is None or found.fingerprint != plan.fingerprint:
                raise
            return int(found.id)

    def allow(self, round_id: int, seconds: float) -> None:
        """Give a round that is taken up again a new ``Plan.allowance``."""
        self._database.change(_hurry(round_id, seconds))

    def cut(self, plan: Plan, round_id: int) -> bool:
        """Close a round for want of time, and drop its unfinished tasks. False if the job is not the holder's."""

        def work(connection: sa.Connection) -> bool:
            if not connection.scalar(_HELD, {"job": plan.job_id, "me": plan.holder}):
                return False
            connection.execute(tasks.delete().where(tasks.c.round_id == round_id, tasks.c.state != "done"))
            connection.execute(_CUT, {"round": round_id})
            return True

        return self._database.transaction(work)

    def close(self, job: Job, closing: Closing) -> None:
        """Does nothing after a takeover: the new holder may have cut these rounds."""

        def work(connection: sa.Connection) -> None:
            if connection.scalar(sa.select(jobs.c.holder).where(jobs.c.id == job.id)) == job.holder:
                _close(connection, closing)

        if closing:
            self._database.transaction(work)


def _hurry(round_id: int, seconds: float) -> sa.Update:
    return rounds.update().where(rounds.c.id == round_id).values(hurry_at=FromNow(min(max(seconds, 0), 1e9)))


def _close(connection: sa.Connection, closing: Closing) -> None:
    for round_id, facts in closing.items():
        connection.execute(_CLOSE, {"round": round_id, "facts": facts})
