"""The workers and coordinators that are alive."""

import socket

from margrave.storage.clock import NOW, FromNow
from margrave.storage.database import Database
from margrave.storage.schema import members

_FORGET_SECONDS = 24 * 3600


class Members:
    def __init__(self, database: Database) -> None:
        self._database = database

    def renew(self, name: str, role: str, version: str, threads: int, lease: float) -> None:
        """Join, or stay."""
        if self._database.change(members.update().where(members.c.name == name).values(lease_until=FromNow(lease))):
            return
        self._database.change(members.delete().where(members.c.lease_until < FromNow(-_FORGET_SECONDS)))
        row = {"name": name, "role": role, "host": socket.gethostname(), "version": version, "threads": threads}
        self._database.add_once(members, {**row, "started_at": NOW, "lease_until": FromNow(lease)})

    def leave(self, name: str) -> None:
        self._database.change(members.delete().where(members.c.name == name))
