"""Tables that have been split into chunks, so that later jobs can use them again."""

from typing import Any

import sqlalchemy as sa

from margrave.storage.clock import NOW, FromNow
from margrave.storage.database import Database
from margrave.storage.schema import datasets, jobs

_USERS = sa.exists().where(jobs.c.dataset == datasets.c.prefix)


class Datasets:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, prefix: str, fingerprint: str, size: int, prepared: dict[str, Any]) -> None:
        row = {"prefix": prefix, "fingerprint": fingerprint, "bytes": size, "prepared": prepared, "used_at": NOW}
        self._database.add_once(datasets, row)

    def reuse(self, fingerprint: str) -> Any:
        """The ``prefix``, ``bytes`` and ``prepared`` of the newest such dataset, or None.

        One that a job has failed on is passed over, since it may be the damaged part.
        """
        sound = ~_USERS.where(jobs.c.state == "failed")
        newest = sa.select(datasets.c.prefix).where(datasets.c.fingerprint == fingerprint, sound)
        newest = newest.order_by(datasets.c.used_at.desc()).limit(1).correlate(None)
        touch = datasets.update().where(datasets.c.prefix == newest.scalar_subquery()).values(used_at=NOW)
        return self._database.first(touch.returning(*datasets.c["prefix", "bytes", "prepared"]))

    def remove(self, prefix: str, idle_seconds: float) -> bool:
        """Forget a dataset, unless an unfinished job needs it or it was used more recently than this."""
        unused = ~_USERS.where(jobs.c.state != "done") & (datasets.c.used_at <= FromNow(-idle_seconds))
        return bool(self._database.change(datasets.delete().where(datasets.c.prefix == prefix, unused)))
