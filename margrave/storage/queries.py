"""What the ledger can tell people, as plain JSON values."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from margrave.storage.clock import NOW, FromNow
from margrave.storage.database import Database
from margrave.storage.ledger.jobs import LIVE, unknown_job
from margrave.storage.schema import datasets, jobs, members, rounds, tasks

Record = dict[str, Any]


def _count(table: sa.Table, *conditions: Any) -> Any:
    return sa.select(sa.func.count()).select_from(table).where(*conditions).scalar_subquery()


_JOBS = sa.select(
    jobs.c.id.label("job"),
    *jobs.c["state", "kind", "method", "source", "rows"],
    _count(rounds, rounds.c.job_id == jobs.c.id).label("rounds"),
    *jobs.c["seconds", "params", "seed", "created_at", "finished_at", "holder", "executor", "version"],
    *jobs.c["error", "exit_status", "report", "outlook"],
    ((jobs.c.state == "running") & (jobs.c.lease_until < NOW)).label("abandoned"),
)
_JOB = _JOBS.where(jobs.c.id == sa.bindparam("job"))

_OF_ROUND = tasks.c.round_id == rounds.c.id
_ROUNDS = (
    sa.select(
        *rounds.c["number", "path", "tasks"],
        _count(tasks, _OF_ROUND, tasks.c.state == "done").label("done"),
        _count(tasks, _OF_ROUND, tasks.c.state == "running").label("running"),
        sa.select(sa.func.sum(tasks.c.seconds)).where(_OF_ROUND).scalar_subquery().label("task_seconds"),
        *rounds.c["facts", "started_at", "finished_at"],
    )
    .where(rounds.c.job_id == sa.bindparam("job"), rounds.c.number > sa.bindparam("after"))
    .order_by(rounds.c.number)
)

_BY_MEMBER = (tasks.c.state == "running") & (tasks.c.worker == members.c.name)
_MEMBERS = (
    sa.select(*members.c["name", "role", "host", "version", "threads", "started_at", "fault"])
    .add_columns(_count(tasks, _BY_MEMBER).label("busy"))
    .where(members.c.lease_until >= NOW, members.c.role == sa.bindparam("role"))
    .order_by(members.c.started_at, members.c.name)
)


def list_jobs(database: Database, state: str | None = None, limit: int | None = None) -> list[Record]:
    """Newest first."""
    query = _JOBS.where(jobs.c.state == state) if state else _JOBS
    return [_job(row) for row in database.rows(query.order_by(jobs.c.created_at.desc()).limit(limit))]


def count_jobs(database: Database) -> dict[str, int]:
    """The number of jobs in each state that has any."""
    found = dict(database.rows(sa.select(jobs.c.state, sa.func.count()).group_by(jobs.c.state)))
    return {state: found[state] for state in (*LIVE, "done", "failed", "cancelled") if state in found}


def job_status(database: Database, job_id: str) -> Record:
    """The job with the facts that it reported, and under ``waiting`` what keeps it from advancing, if anything.

    ``stage`` and ``seconds_left`` are None unless it is running and its holder has said them.
    """
    if not (row := database.first(_JOB, job=job_id)):
        raise unknown_job(job_id)
    return {**_job(row), "waiting": _waiting(database, row)}


def list_rounds(database: Database, job_id: str, after: int = 0) -> list[Record]:
    """The rounds whose number is above ``after``. An unfinished one has no ``seconds``."""
    return [
        {**_record(row), "seconds": row.finished_at and (row.finished_at - row.started_at).total_seconds()}
        for row in database.rows(_ROUNDS, job=job_id, after=after)
    ]


def list_failures(database: Database, job_id: str | None = None, limit: int = 50) -> list[Record]:
    """Newest first: tasks that failed or lost an attempt. Without ``job_id``, failed jobs stand in for failed tasks."""
    of_tasks = sa.select(
        tasks.c.job_id.label("job"),
        tasks.c.started_at.label("at"),
        *tasks.c["path", "position", "state", "worker", "losses", "error"],
    )
    lost, failed = tasks.c.losses > 0, tasks.c.state == "failed"
    of_tasks = of_tasks.where((lost | failed) & (tasks.c.job_id == job_id) if job_id else lost & ~failed)
    rows = [*database.rows(of_tasks.order_by(tasks.c.started_at.desc()).limit(limit))]
    if not job_id:
        of_jobs = sa.select(jobs.c.id.label("job"), jobs.c.finished_at.label("at"), jobs.c.error)
        rows += database.rows(of_jobs.where(jobs.c.state == "failed").order_by(jobs.c.finished_at.desc()).limit(limit))
    return [_record(row) for row in sorted(rows, key=lambda row: row.at, reverse=True)[:limit]]


def list_members(database: Database, role: str) -> list[Record]:
    """The live workers or coordinators."""
    return [_record(row) for row in database.rows(_MEMBERS, role=role)]


def jobs_of_other_versions(database: Database, version: str) -> dict[str, str]:
    """The running jobs that a worker of this version must leave alone, with their versions."""
    query = sa.select(jobs.c.id, jobs.c.version).where(jobs.c.state == "running", jobs.c.executor == "celery")
    return {row.id: row.version for row in database.rows(query.where(jobs.c.version != version))}


def inventory(database: Database, idle_seconds: float, grace_seconds: float) -> tuple[Sequence[Any], Sequence[Any]]:
    """Every job and every dataset, each with whether it is ``old``: ended, or last used, that long ago."""
    old_job = jobs.c.state.not_in(LIVE) & (jobs.c.finished_at <= FromNow(-idle_seconds))
    has_model = jobs.c.model.is_not(None).label("has_model")
    old_dataset = datasets.c.used_at <= FromNow(-max(idle_seconds, grace_seconds))
    return (
        database.rows(sa.select(*jobs.c["id", "state", "dataset"], has_model, old_job.label("old"))),
        database.rows(sa.select(datasets.c.prefix, old_dataset.label("old"))),
    )


def _waiting(database: Database, job: Any) -> str | None:
    if job.state not in LIVE:
        return None
    if job.state == "queued" or job.abandoned:
        if list_members(database, "coordinator"):
            return "waiting for a coordinator to take it"
        return f"waiting for a coordinator: start `margrave coordinator`, or run `margrave resume {job.job}`"
    if job.executor != "celery":
        return None
    workers = list_members(database, "worker")
    versions = {worker["version"] for worker in workers}
    if not versions:
        return "waiting for a worker: start one with `margrave worker`"
    if job.version not in versions:
        return f"waiting for a worker of version {job.version}: those alive have {', '.join(sorted(versions))}"
    if all(worker["fault"] for worker in workers if worker["version"] == job.version):
        return "waiting for a worker that reaches the storage: `margrave workers` shows their errors"
    return None


def _job(row: Any) -> Record:
    record = _record(row)
    report, outlook = record.pop("report") or {}, record.pop("outlook")
    if row.state != "running" or row.abandoned or not outlook:
        outlook = {}
    ahead = {name: outlook.get(name) for name in ("stage", "seconds_left")}
    return {**record, "abandoned": bool(row.abandoned), "seconds": round(row.seconds, 3), **ahead, **report}


def _record(row: Any) -> Record:
    return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in row._mapping.items()}
