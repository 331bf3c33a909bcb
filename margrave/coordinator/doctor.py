"""Checking the ledger, the broker and the storage, from here and from each worker."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

from margrave import __version__
from margrave.errors import MargraveError, describe, printable
from margrave.settings import Settings
from margrave.storage import queries
from margrave.storage.blobs import Blobs
from margrave.storage.database import Database
from margrave.workers.checkup import write_probe

_ANSWER_SECONDS = 2.0
_MEND = {
    "database": "check MARGRAVE_DATABASE_URL, and that the server is up",
    "storage": "check MARGRAVE_STORAGE_URL; all hosts need the same folder or bucket, with the right to write",
    "broker": "check MARGRAVE_BROKER_URL, and that Redis is up",
    "version": f"install Margrave {__version__} there, and restart it",
    "workers": "start one with `margrave worker`",
}


@dataclass(frozen=True)
class Finding:
    where: str
    check: str
    ok: bool
    detail: str
    mend: str | None


def _finding(where: str, check: str, fault: str | None, fine: str = "") -> Finding:
    return Finding(printable(where), check, not fault, printable(fault or fine), _MEND[check] if fault else None)


def examine(settings: Settings) -> Iterator[Finding]:
    with ExitStack() as stack:
        members, probe = None, None
        try:
            database = stack.enter_context(closing(Database(settings.database_url)))
            members = {role: queries.list_members(database, role) for role in ("worker", "coordinator")}
            yield _finding("here", "database", None, database.url)
        except MargraveError as error:
            yield _finding("here", "database", describe(error))
        try:
            blobs = Blobs(settings.storage_url)
            probe = write_probe(blobs)
            stack.callback(blobs.delete, [probe.key])
            blobs.read(probe)
            yield _finding("here", "storage", None, blobs.url)
        except MargraveError as error:
            yield _finding("here", "storage", describe(error))
        for coordinator in members["coordinator"] if members else ():
            yield _version(coordinator["name"], coordinator["version"])
        if settings.broker_url:
            listed = members and {worker["name"] for worker in members["worker"]}
            yield from _cluster(settings.broker_url, listed, {"probe": probe and probe.to_json()})
        else:
            yield _finding("here", "broker", None, "none is set, so tasks run in the process that holds the job")


def _cluster(url: str, listed: Any, question: dict[str, Any]) -> Iterator[Finding]:
    """``listed`` are the workers that the ledger knows, or None if it cannot be read."""
    from margrave.workers.app import Broker

    try:
        with closing(Broker(url)) as broker:
            broker.check()
            answers = broker.ask_workers(question, _ANSWER_SECONDS)
    except MargraveError as error:
        yield _finding("here", "broker", describe(error))
        return
    yield _finding("here", "broker", None, broker.url)
    if not answers and not listed:
        yield _finding("here", "workers", "no worker is alive")
    for name in sorted({*answers, *(listed or ())}):
        if name not in answers:
            yield _finding(name, "broker", "it is in the ledger, but does not answer; it may have just died")
            continue
        stranger = "it uses another ledger" if listed is not None and name not in listed else None
        yield _finding(name, "broker", None)
        yield _finding(name, "database", answers[name]["database"] or stranger)
        yield _finding(name, "storage", answers[name]["storage"])
        yield _version(name, answers[name]["version"])


def _version(name: str, version: str) -> Finding:
    return _finding(name, "version", None if version == __version__ else f"it runs version {version}", version)
