"""Queries about a job's single tasks: when they ran, and what they keep in SQL."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa

from margrave.storage import codec
from margrave.storage.blobs import BlobRef
from margrave.storage.clock import NOW
from margrave.storage.database import Database
from margrave.storage.packs import PackRef
from margrave.storage.queries import Record
from margrave.storage.schema import jobs, packs, rounds, tasks
from margrave.storage.site import is_task_output
from margrave.storage.values import SUPPORT, refs_in

CALIBRATION = "probability/"
"""The rounds below this path belong to the further fits that calibrate a model."""

_OF_JOB = tasks.c.job_id == sa.bindparam("job")
_PACKED = (packs.c.task_id == tasks.c.id) & (packs.c.attempt == tasks.c.attempt) & (tasks.c.state == "done")
_WITH_PACKS = tasks.join(rounds, rounds.c.id == tasks.c.round_id).join(packs, _PACKED & (packs.c.piece == 0))
_PARTS = (
    sa.select(rounds.c.number.label("round"), *tasks.c["path", "position"], packs.c.part.label("name"))
    .select_from(_WITH_PACKS)
    .where(_OF_JOB)
    .order_by(rounds.c.number, tasks.c.position, packs.c.part)
)
_ALIVE = sa.exists().where(jobs.c.id == sa.bindparam("job"), jobs.c.state == "running", jobs.c.lease_until >= NOW)
_SPANS = (
    sa.select(tasks.c.started_at, sa.func.coalesce(tasks.c.finished_at, NOW))
    .add_columns(*tasks.c["seconds", "worker", "path", "position"])
    .where(_OF_JOB, (tasks.c.state == "done") | ((tasks.c.state == "running") & _ALIVE))
    .order_by(tasks.c.started_at, tasks.c.id)
)
_SIZE = tasks.c.facts["support_vectors"].as_integer()


class Span(NamedTuple):
    """A task's latest attempt, in seconds from the start of the job's first task."""

    start: float
    end: float
    worker: str
    path: str
    position: int
    running: bool


def list_spans(database: Database, job_id: str) -> list[Span]:
    """The tasks that are done or running, in the order of their starts."""
    rows = database.rows(_SPANS, job=job_id)
    zero = rows[0].started_at if rows else None
    return [
        Span((start - zero).total_seconds(), (end - zero).total_seconds(), worker, path, position, seconds is None)
        for start, end, seconds, worker, path, position in rows
    ]


def list_held(database: Database, job_id: str) -> dict[str, list[str]]:
    """The names of the parts that each round keeps in SQL, by its path, for the rounds that keep any."""
    query = _PARTS.with_only_columns(rounds.c.number, rounds.c.path, packs.c.part).distinct()
    held: dict[str, list[str]] = {}
    for _, path, name in database.rows(query.order_by(None).order_by(rounds.c.number, packs.c.part), job=job_id):
        held.setdefault(path, []).append(name)
    return held


def list_parts(database: Database, job_id: str, name: str) -> list[Record]:
    """The ``round``, ``path``, ``position`` and ``ref`` of each part of this name, in the order of the tasks."""
    query = _PARTS.add_columns(tasks.c.parts[name].label("ref")).where(packs.c.part == name)
    return [{**row._mapping, "ref": codec.decode(row.ref)} for row in database.rows(query, job=job_id)]


def list_support_sets(database: Database, job_id: str, most_rounds: int, most_tasks: int) -> list[Record]:
    """The tasks of the last rounds that made whole support sets, and as ``sources`` the tasks that fed them.

    Of a round with more than ``most_tasks``, an evenly spaced choice.
    """
    whole = (packs.c.part == SUPPORT) & _SIZE.is_not(None) & ~tasks.c.path.startswith(CALIBRATION)
    query = _PARTS.where(whole)
    last = query.with_only_columns(rounds.c.number).distinct().order_by(None).order_by(rounds.c.number.desc())
    numbers = [row.number for row in database.rows(last.limit(most_rounds), job=job_id)]
    query = query.add_columns(tasks.c.id.label("task"), rounds.c.tasks, _SIZE.label("support_vectors"))
    chosen = tasks.c.position % ((rounds.c.tasks - 1) // most_tasks + 1) == 0
    rows = database.rows(query.add_columns(tasks.c.arguments).where(rounds.c.number.in_(numbers), chosen), job=job_id)
    return [{**row._mapping, "sources": sorted(set(_writers(codec.decode(row.arguments))))} for row in rows]


def _writers(arguments: Any) -> Iterator[int]:
    for ref in refs_in(arguments):
        if isinstance(ref, PackRef):
            yield ref.task_id
        elif isinstance(ref, BlobRef) and is_task_output(ref.key):
            yield int(ref.key.rpartition("/")[2].partition("-")[0])
