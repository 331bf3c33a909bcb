"""The ledger's tables as this version reads them. The migrations create them, with their checks and views."""

from typing import Any

import sqlalchemy as sa

from margrave.storage.clock import Moment

REVISION = "0002"
"""The newest migration. Knowing it saves importing Alembic when the ledger is up to date."""

metadata = sa.MetaData()

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_JSON = sa.JSON(none_as_null=True)


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _optional(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in types.items()]


def _parent(name: str, target: str, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, sa.ForeignKey(target, ondelete="CASCADE"), nullable=False, **options)


identity = sa.Table("margrave_identity", metadata, sa.Column("id", sa.Text, primary_key=True))

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("prefix", sa.Text, primary_key=True),
    *_required(fingerprint=sa.Text, bytes=sa.BigInteger, used_at=Moment, prepared=_JSON),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    *_required(kind=sa.Text, method=sa.Text, state=sa.Text, params=_JSON, seed=sa.BigInteger, rows=sa.BigInteger),
    *_required(version=sa.Text, seconds=sa.Double, takeovers=sa.Integer, created_at=Moment, inputs=_JSON),
    *_optional(source=sa.Text, dataset=sa.Text, output=_JSON, report=_JSON, model=_JSON),
    *_optional(error=sa.Text, exit_status=sa.Integer, spoilt=_JSON, holder=sa.Text, executor=sa.Text),
    *_optional(lease_until=Moment, started_at=Moment, finished_at=Moment, outlook=_JSON, read_until=Moment),
    sa.Index("jobs_by_state", "state"),
)

rounds = sa.Table(
    "rounds",
    metadata,
    sa.Column("id", _ID, primary_key=True),
    _parent("job_id", "jobs.id"),
    *_required(number=sa.Integer, path=sa.Text, function=sa.Text, tasks=sa.Integer, fingerprint=sa.Text),
    *_required(facts=_JSON, started_at=Moment, shared=_JSON),
    *_optional(finished_at=Moment, hurry_at=Moment),
    sa.UniqueConstraint("job_id", "path", name="rounds_by_path"),
)

tasks = sa.Table(
    "tasks",
    metadata,
    sa.Column("id", _ID, primary_key=True),
    _parent("job_id", "jobs.id"),
    _parent("round_id", "rounds.id"),
    *_required(path=sa.Text, position=sa.Integer, state=sa.Text, attempt=sa.Integer, losses=sa.Integer),
    *_required(turn=sa.BigInteger, arguments=_JSON),
    *_optional(preferred_worker=sa.Text, worker=sa.Text, lease_until=Moment, started_at=Moment, finished_at=Moment),
    *_optional(seconds=sa.Double, error=sa.Text, exit_status=sa.Integer, facts=_JSON, parts=_JSON),
    sa.UniqueConstraint("round_id", "position", name="tasks_by_position"),
    sa.Index("tasks_by_state", "state", "job_id"),
    sa.Index("tasks_by_job", "job_id"),
)

packs = sa.Table(
    "packs",
    metadata,
    _parent("task_id", "tasks.id", primary_key=True),
    sa.Column("attempt", sa.Integer, primary_key=True),
    sa.Column("part", sa.Text, primary_key=True),
    sa.Column("piece", sa.Integer, primary_key=True),
    *_required(entries=sa.Text),
)

members = sa.Table(
    "members",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    *_required(role=sa.Text, host=sa.Text, version=sa.Text, threads=sa.Integer, started_at=Moment, lease_until=Moment),
    *_optional(fault=sa.Text),
)
