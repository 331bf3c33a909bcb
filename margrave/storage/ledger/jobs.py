"""A job's states. It belongs to whoever holds its lease, and only the holder can finish it."""

from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from margrave import __version__
from margrave.errors import InputError
from margrave.storage.clock import NOW, FromNow
from margrave.storage.database import Database
from margrave.storage.schema import jobs, rounds, tasks

LIVE = ("queued", "running")
TEST = "test"
"""The scope of the rounds that score a model on the test rows."""

_FREE = (jobs.c.state == "queued") | ((jobs.c.state == "running") & (jobs.c.lease_until < NOW))


@dataclass(frozen=True)
class Job:
    """A row of ``jobs``. Its JSON fields are as stored."""

    id: str
    kind: str
    method: str
    state: str
    params: dict[str, Any]
    seed: int
    inputs: dict[str, Any]
    dataset: str | None
    output: dict[str, str] | None
    model: list[Any] | None
    spoilt: list[Any] | None
    holder: str | None
    takeovers: int
    seconds: float


_JOB = [jobs.c[field.name] for field in fields(Job)]


def held(job_id: Any, holder: Any) -> sa.Exists:
    """Whether the job is running, and still this holder's."""
    return sa.exists().where(jobs.c.id == job_id, jobs.c.holder == holder, jobs.c.state == "running")


def unknown_job(job_id: str) -> InputError:
    return InputError(f"there is no job {job_id!r}; `margrave jobs` lists them")


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, job_id: str, holder: str | None, lease: float, **columns: Any) -> None:
        """Queue a job. With a holder it starts out as theirs, so that no coordinator can get in first."""
        state = {"state": "running", "holder": holder, "lease_until": FromNow(lease)} if holder else {"state": "queued"}
        row = {"id": job_id, "version": __version__, "takeovers": 0, "created_at": NOW, **state, **columns}
        self._database.add_once(jobs, row)

    def get(self, job_id: str) -> Job:
        if row := self._database.first(sa.select(*_JOB).where(jobs.c.id == job_id)):
            return Job(*row)
        raise unknown_job(job_id)

    def free(self, limit: int) -> list[str]:
        """Jobs that are queued, or whose holder has fallen silent; oldest first."""
        query = sa.select(jobs.c.id).where(jobs.c.state.in_(LIVE), _FREE).order_by(jobs.c.created_at).limit(limit)
        return [row.id for row in self._database.rows(query)]

    def take(self, job_id: str, holder: str, lease: float, executor: str) -> Job | None:
        """Lease the job if it is free, or already this holder's."""
        mine = (jobs.c.state == "running") & (jobs.c.holder == holder)
        take = (
            jobs.update()
            .where(jobs.c.id == job_id, _FREE | mine)
            .values(state="running", holder=holder, lease_until=FromNow(lease), executor=executor, version=__version__)
            .values(takeovers=jobs.c.takeovers + sa.case(((jobs.c.state == "running") & ~mine, 1), else_=0))
            .values(started_at=sa.func.coalesce(jobs.c.started_at, NOW))
            .returning(*_JOB)
        )
        # A task without a lease of its own ran inside the last holder.
        orphans = tasks.update().where(tasks.c.job_id == job_id, tasks.c.state == "running")
        orphans = orphans.where(tasks.c.lease_until.is_(None)).values(state="pending")
        # The time that the job stood still does not count. The new holder sets the deadline anew.
        unhurried = rounds.update().where(rounds.c.job_id == job_id, rounds.c.finished_at.is_(None))
        # The rounds that apply a model are given it with its writer's version, so another version does them again.
        applying = (jobs.c.kind == "predict") | rounds.c.path.startswith(f"{TEST}/")
        foreign = sa.exists().where(jobs.c.id == job_id, jobs.c.version != __version__, _FREE, applying)

        def work(connection: sa.Connection) -> Job | None:
            connection.execute(rounds.delete().where(rounds.c.job_id == job_id, foreign))
            if row := connection.execute(take).first():
                connection.execute(orphans)
                connection.execute(unhurried.values(hurry_at=None))
                return Job(*row)
            return None

        return self._database.transaction(work)

    def renew(self, job: Job, lease: float, seconds: float, advanced: bool, outlook: Any = None) -> bool:
        """False once the job is cancelled or someone else's. One that has advanced is forgiven its takeovers."""
        takeovers = 0 if advanced else jobs.c.takeovers
        return self._move(job, lease_until=FromNow(lease), seconds=seconds, takeovers=takeovers, outlook=outlook)

    def release(self, job: Job, seconds: float) -> bool:
        return self._move(job, state="queued", holder=None, lease_until=None, seconds=seconds)

    def finish(self, job: Job, seconds: float, report: dict[str, Any], model: list[Any] | None) -> bool:
        return self._move(job, state="done", finished_at=NOW, seconds=seconds, report=report, model=model)

    def fail(self, job: Job, seconds: float, error: str, exit_status: int) -> bool:
        return self._move(job, state="failed", finished_at=NOW, seconds=seconds, error=error, exit_status=exit_status)

    def blame(self, job: Job, blob: list[Any]) -> None:
        """Note a blob that the holder found missing or damaged, for `resume` to look at."""
        self._move(job, spoilt=blob)

    def read(self, job_id: str, seconds: float) -> None:
        """Ask the job's holder to delete no blob for this long."""
        self._database.change(jobs.update().where(jobs.c.id == job_id).values(read_until=FromNow(seconds)))

    def is_read(self, job_id: str) -> bool:
        return bool(self._database.first(sa.select(jobs.c.id).where(jobs.c.id == job_id, jobs.c.read_until > NOW)))

    def cancel(self, job_id: str) -> None:
        """Anyone may cancel a live job. Its holder and its workers notice at their next heartbeat."""
        live = jobs.update().where(jobs.c.id == job_id, jobs.c.state.in_(LIVE))
        self._database.change(live.values(state="cancelled", finished_at=NOW))

    def requeue(self, job_id: str, restart: bool = False) -> None:
        """Give a failed or cancelled job, and its unfinished tasks, a clean record. A restart forgets every round."""
        stopped = jobs.update().where(jobs.c.id == job_id, jobs.c.state.in_(("failed", "cancelled")))
        stopped = stopped.values(state="queued", holder=None, finished_at=None, error=None, exit_status=None)
        retry = tasks.update().where(tasks.c.job_id == job_id, tasks.c.state.in_(("pending", "failed")))
        retry = retry.values(state="pending", losses=0, error=None, exit_status=None)

        def work(connection: sa.Connection) -> None:
            if connection.execute(stopped.values(takeovers=0, spoilt=None)).rowcount:
                connection.execute(rounds.delete().where(rounds.c.job_id == job_id) if restart else retry)

        self._database.transaction(work)

    def remove(self, job_id: str) -> bool:
        """Delete a job with all its rows, unless it is live."""
        return bool(self._database.change(jobs.delete().where(jobs.c.id == job_id, jobs.c.state.not_in(LIVE))))

    def _move(self, job: Job, **columns: Any) -> bool:
        states = ("running", columns.get("state", "running"))
        own = jobs.update().where(jobs.c.id == job.id, jobs.c.holder == job.holder, jobs.c.state.in_(states))
        return bool(self._database.change(own.values(**columns)))
