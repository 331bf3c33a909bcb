"""The workers and coordinators that are alive."""

import socket

from margrave.storage.clock import NOW, FromNow
from margrave.storage.database import Database
from margrave.storage.schema import members

_FORGET_SECONDS = 24 * 3600


class Members:
    def __init__(self, database: Database) -> None:
        self._database = database

    def renew(self, name: str, role: str, version: str, threads: int, lease: float, fault: str | None) -> None:
        """Join, or stay. ``fault`` says what keeps a worker from taking tasks."""
        news = {"lease_until": FromNow(lease), "fault": fault}
        if self._database.change(members.update().where(members.c.name == name).values(news)):
            return
        self._database.change(members.delete().where(members.c.lease_until < FromNow(-_FORGET_SECONDS)))
        row = {"name": name, "role": role, "host": socket.gethostname(), "version": version, "threads": threads}
        self._database.add_once(members, {**row, "started_at": NOW, **news})

    def leave(self, name: str) -> None:
        self._database.change(members.delete().where(members.c.name == name))
