"""A task's states. Each claim raises its attempt number, and only the latest attempt can commit."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from margrave.storage.clock import NOW, FromNow
from margrave.storage.database import Database
from margrave.storage.ledger.jobs import LIVE, held
from margrave.storage.schema import jobs, packs, rounds, tasks

MOST_LOSSES = 4
"""A task fails when this many workers have been lost while running it."""

AFFINITY_TURNS = 64
"""How far a worker looks past other workers' tasks for one of its own."""

TIMED_TASKS = 512
"""How many of the newest tasks tell the workers' speeds."""


class Claim(NamedTuple):
    id: int
    attempt: int
    job_id: str
    round_id: int
    path: str
    position: int
    arguments: dict[str, Any]


class Seat(NamedTuple):
    """A waiting task's place in the queue, its preferred worker, and the seconds for which no other may take it."""

    id: int
    turn: int
    worker: str | None
    kept: float | None


def _claim(choice: Any, lease_until: Any) -> sa.Update:
    return (
        tasks.update()
        .where(choice)
        .values(state="running", attempt=tasks.c.attempt + 1, worker=sa.bindparam("me"))
        .values(started_at=NOW, lease_until=lease_until)
        .returning(*(tasks.c[name] for name in Claim._fields))
    )


def _lost(error: str) -> dict[str, Any]:
    """The columns of a task whose attempt came to nothing. The last such attempt fails it with ``error``."""
    last = tasks.c.losses + 1 >= MOST_LOSSES
    state = sa.case((last, "failed"), else_="pending")
    return {"losses": tasks.c.losses + 1, "state": state, "error": sa.case((last, error)), "preferred_worker": None}


def _kept(table: Any) -> Any:
    """Whether a waiting task is kept for its preferred worker, which its lease then says."""
    return sa.func.coalesce(table.c.preferred_worker.is_not(None) & (table.c.lease_until > NOW), False)


# The statements of every task's life are built once: building one takes longer than running it.
_waiting = tasks.alias("waiting")
_NEXT = (
    sa.select(_waiting.c.id)
    .join(jobs, jobs.c.id == _waiting.c.job_id)
    .where(_waiting.c.state == "pending", jobs.c.state == "running", jobs.c.executor == "celery")
    .where(jobs.c.version == sa.bindparam("my_version"))
    .where(~_kept(_waiting) | (_waiting.c.preferred_worker == sa.bindparam("me")))
    .order_by(_waiting.c.turn + sa.case((_waiting.c.preferred_worker != sa.bindparam("me"), AFFINITY_TURNS), else_=0))
    .order_by(_waiting.c.id.desc())
    .limit(1)
    .with_for_update(of=_waiting, skip_locked=True)
)
_CLAIM_NEXT = _claim(tasks.c.id == _NEXT.scalar_subquery(), FromNow(sa.bindparam("lease", type_=sa.Double)))
_HELD = held(tasks.c.job_id, sa.bindparam("me"))
_CLAIM_ONE = _claim((tasks.c.id == sa.bindparam("task")) & (tasks.c.state != "done") & _HELD, None)
_ATTEMPT = tasks.update().where(tasks.c.id == sa.bindparam("task"), tasks.c.attempt == sa.bindparam("my_attempt"))
_FINISH = _ATTEMPT.values(state="done", finished_at=NOW, error=None)
_OF_ROUND = tasks.c.round_id == sa.bindparam("round")
_UNFINISHED = (
    sa.select(*tasks.c["id", "position", "state", "preferred_worker", "worker", "error", "exit_status"])
    .add_columns(tasks.c.turn, tasks.c.started_at, NOW.label("now"), _kept(tasks).label("kept"))
    .where(_OF_ROUND, tasks.c.state != "done")
    .order_by(tasks.c.position)
)
_RESULTS = sa.select(tasks.c.parts, tasks.c.facts, tasks.c.worker).where(_OF_ROUND).order_by(tasks.c.position)
_CALLS = sa.select(rounds.c.function, tasks.c.arguments, tasks.c.preferred_worker).join_from(tasks, rounds)
_CALLS = _CALLS.where(_OF_ROUND).order_by(tasks.c.position)
_TIMINGS = (
    sa.select(*tasks.c["job_id", "round_id", "position", "worker", "seconds"], *rounds.c["function", "tasks"])
    .join_from(tasks, rounds)
    .where(tasks.c.id > sa.select(sa.func.max(_waiting.c.id) - TIMED_TASKS).scalar_subquery())
    .where(tasks.c.seconds.is_not(None), tasks.c.worker.in_(sa.bindparam("workers", expanding=True)))
    .order_by(tasks.c.id.desc())
)
_SEAT = tasks.update().where(tasks.c.id == sa.bindparam("task"), tasks.c.state == "pending")
_SEAT = _SEAT.values(lease_until=FromNow(sa.bindparam("kept", type_=sa.Double)))
_CONTEXT = sa.select(rounds.c.function, rounds.c.shared, jobs.c.seed, rounds.c.hurry_at, NOW.label("now")).join(jobs)
_CONTEXT = _CONTEXT.where(rounds.c.id == sa.bindparam("round"))
_PACK = sa.select(packs.c.entries).where(packs.c.task_id == sa.bindparam("task"), packs.c.part == sa.bindparam("name"))
_PACK = _PACK.where(packs.c.attempt == sa.bindparam("my_attempt")).order_by(packs.c.piece)


class Tasks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def claim_next(self, worker: str, version: str, lease: float) -> Claim | None:
        """Lease the task whose turn it is, among the running jobs that are meant for workers of this version."""
        row = self._database.first(_CLAIM_NEXT, me=worker, my_version=version, lease=lease)
        return row and Claim(*row)

    def claim(self, task_id: int, holder: str) -> Claim | None:
        """Take a task for the job's holder itself, unless it is done or the job is another's. Its lease covers it."""
        row = self._database.first(_CLAIM_ONE, task=task_id, me=holder)
        return row and Claim(*row)

    def context(self, round_id: int) -> Any:
        """What a round's tasks have in common: ``function``, ``shared``, ``seed``, and ``hurry_at`` by ``now``."""
        return self._database.first(_CONTEXT, round=round_id)

    def renew(self, claims: Collection[Claim], lease: float) -> set[tuple[int, int]]:
        """Extend the leases, and return the id and attempt of those claims that are still wanted."""
        mine = sa.tuple_(tasks.c.id, tasks.c.attempt).in_([(claim.id, claim.attempt) for claim in claims])
        wanted = sa.exists().where(jobs.c.id == tasks.c.job_id, jobs.c.state.in_(LIVE))
        renew = tasks.update().where(tasks.c.state == "running", mine, wanted).values(lease_until=FromNow(lease))
        return {tuple(row) for row in self._database.rows(renew.returning(tasks.c.id, tasks.c.attempt))}

    def add_pack(self, claim: Claim, part: str, pieces: Sequence[str]) -> None:
        """Like a blob, a pack is written first, and counts only once its attempt is committed."""
        key = {"task_id": claim.id, "attempt": claim.attempt, "part": part}
        for piece, entries in enumerate(pieces):
            self._database.add_once(packs, {**key, "piece": piece, "entries": entries})

    def pack(self, task_id: int, attempt: int, part: str) -> list[str]:
        return [row.entries for row in self._database.rows(_PACK, task=task_id, my_attempt=attempt, name=part)]

    def finish(self, claim: Claim, parts: dict[str, Any], facts: dict[str, Any], seconds: float) -> bool:
        """Commit a result. False if a later attempt has claimed the task."""
        result = {"parts": parts, "facts": facts, "seconds": seconds}
        return bool(self._database.change(_FINISH, task=claim.id, my_attempt=claim.attempt, **result))

    def fail(self, claim: Claim, error: str, exit_status: int) -> bool:
        """False if the task is no longer this attempt's."""
        return self._leave(claim, state="failed", error=error, exit_status=exit_status)

    def blame(self, claim: Claim, blob: list[Any]) -> None:
        """Like ``Jobs.blame``. A replaced attempt does not count: its inputs may have been discarded."""
        own = sa.exists().where(tasks.c.id == claim.id, tasks.c.attempt == claim.attempt, tasks.c.state == "running")
        self._database.change(jobs.update().where(jobs.c.id == claim.job_id, own).values(spoilt=blob))

    def give_back(self, claim: Claim) -> None:
        self._leave(claim, state="pending", preferred_worker=None)

    def lose(self, claim: Claim, error: str) -> None:
        """Give a task back, and count the attempt against it."""
        self._leave(claim, **_lost(error))

    def expire(self, round_id: int) -> Sequence[Any]:
        """Put back the round's tasks whose workers fell silent. Returns their ``position`` and ``worker``."""
        error = f"{MOST_LOSSES} workers were lost while running it; it may need more memory than they have"
        expire = (
            tasks.update()
            .where(tasks.c.round_id == round_id, tasks.c.state == "running", tasks.c.lease_until < NOW)
            .values(_lost(error))
        )
        return self._database.rows(expire.returning(tasks.c.position, tasks.c.worker))

    def unfinished(self, round_id: int) -> Sequence[Any]:
        return self._database.rows(_UNFINISHED, round=round_id)

    def calls(self, round_id: int) -> Sequence[Any]:
        """The ``function``, ``arguments`` and ``preferred_worker`` of each task of a round."""
        return self._database.rows(_CALLS, round=round_id)

    def timings(self, workers: Sequence[str]) -> Sequence[Any]:
        """The ``seconds`` that these workers took for recent tasks of any job, and what those were. Newest first."""
        return self._database.rows(_TIMINGS, workers=list(workers))

    def seat(self, seats: Sequence[Seat]) -> None:
        """A task that has been claimed meanwhile stays as it is."""
        rows = [
            {"task": seat.id, "turn": seat.turn, "preferred_worker": seat.worker, "kept": seat.kept or -1.0}
            for seat in sorted(seats)
        ]
        self._database.transaction(lambda connection: connection.execute(_SEAT, rows).close())

    def results(self, round_id: int) -> Sequence[Any]:
        """The ``parts``, ``facts`` and ``worker`` of each task of a finished round."""
        return self._database.rows(_RESULTS, round=round_id)

    def _leave(self, claim: Claim, **columns: Any) -> bool:
        leave = _ATTEMPT.where(tasks.c.state == "running").values(**columns)
        return bool(self._database.change(leave, task=claim.id, my_attempt=claim.attempt))
