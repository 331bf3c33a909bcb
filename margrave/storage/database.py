"""The connection to the ledger's database: SQLite or PostgreSQL."""

import sqlite3
import time
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from margrave import __version__
from margrave.errors import InputError, MargraveError, Unreachable, redact, redact_url
from margrave.storage.patience import patience, persist
from margrave.storage.schema import REVISION

T = TypeVar("T")

_MIGRATION_LOCK = 0x6D61726772617665
_LIBPQ = {"connect_timeout": "5", "keepalives_idle": "5", "keepalives_interval": "2", "tcp_user_timeout": "15000"}
_LASTING_STATES = ("53100", "54")  # psycopg files a full disk and PostgreSQL's size limits with lost connections
_POOL = {"pool_size": 8, "max_overflow": 8}


class Database:
    """Opens the ledger at ``url``, creating or upgrading its tables. Threads may share one.

    A statement commits by itself, so that a process that freezes between two statements holds no lock. Under
    ``patience`` a statement is repeated after a lost connection, even if it took effect, so each must bear that.
    """

    def __init__(self, url: str) -> None:
        self.url = redact_url(url)
        self.engine = _engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self.last_outage = -float("inf")
        """When a statement last failed for want of the server, on the monotonic clock."""
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def rows(self, statement: sa.Executable, **values: Any) -> Sequence[Any]:
        """Run one statement that returns rows."""
        return self._connected(lambda connection: connection.execute(statement, values).all())

    def first(self, statement: sa.Executable, **values: Any) -> Any:
        return next(iter(self.rows(statement, **values)), None)

    def change(self, statement: sa.Executable, **values: Any) -> int:
        """Run one statement, and count the rows that it changed."""
        return self._connected(lambda connection: connection.execute(statement, values).rowcount)

    def add_once(self, table: sa.Table, row: dict[str, Any]) -> None:
        """Insert a row, unless its key is there already."""
        insert = import_module(f"sqlalchemy.dialects.{self.engine.dialect.name}").insert
        self.change(insert(table).values(row).on_conflict_do_nothing())

    def transaction(self, work: Callable[[sa.Connection], T]) -> T:
        def atomic(connection: sa.Connection) -> T:
            # After a plain BEGIN, SQLite fails rather than waits when a reader turns into a writer.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
            result = work(connection)
            connection.exec_driver_sql("COMMIT")
            return result

        return self._connected(atomic)

    def flush(self) -> None:
        """Make past commits survive a power cut. SQLite is set not to wait for the disk at every commit."""
        if self.is_sqlite:
            self.rows(sa.text("PRAGMA wal_checkpoint(PASSIVE)"))

    def close(self) -> None:
        self.engine.dispose()

    def _connected(self, work: Callable[[sa.Connection], T]) -> T:
        def once() -> T:
            try:
                with self.engine.connect() as connection:
                    return work(connection)
            except sa.exc.IntegrityError:
                raise
            except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
                cause = " ".join(str(getattr(error, "orig", error)).split())
                if not _may_pass(error):
                    raise MargraveError(redact(f"cannot use the ledger {self.url}: {cause}")) from error
                self.last_outage = time.monotonic()
                raise Unreachable(redact(f"cannot reach the ledger {self.url}: {cause}")) from error

        return persist(once)

    def _prepare(self) -> None:
        if self._connected(_revision) == REVISION:
            return
        if self.is_sqlite:
            with patience(30):  # this pragma does not wait for another process that is creating the file too
                self.rows(sa.text("PRAGMA journal_mode=WAL"))
        self.transaction(self._migrate)

    def _migrate(self, connection: sa.Connection) -> None:
        from margrave.storage import migrations

        if not self.is_sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        if (found := _revision(connection)) not in (None, *migrations.revisions()):
            raise InputError(
                f"the ledger {self.url} was written by a newer Margrave (its schema is {found}, and version "
                f"{__version__} knows up to {REVISION}); upgrade Margrave here"
            )
        migrations.upgrade(connection)


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("margrave_version"):
        return None
    return connection.scalar(sa.text("SELECT version_num FROM margrave_version"))


def _may_pass(error: Exception) -> bool:
    cause = getattr(error, "orig", None)
    if isinstance(cause, sqlite3.Error):
        return getattr(cause, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
    if (getattr(cause, "sqlstate", None) or "").startswith(_LASTING_STATES):
        return False
    lost = getattr(error, "connection_invalidated", False)
    return lost or isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError | sa.exc.TimeoutError)


def _engine(text: str) -> sa.Engine:
    wanted = "MARGRAVE_DATABASE_URL must look like sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME"
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(wanted) from None
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        # SQLAlchemy would end the path at a ?, and from 2.1 on decode a %.
        return _sqlite(Path(text.partition(":///")[2]))
    if url.get_backend_name() in ("postgresql", "postgres"):
        if "@" in (url.host or ""):
            raise InputError("in MARGRAVE_DATABASE_URL, write an @ in the password as %40")
        return _postgresql(url)
    raise InputError(wanted)


def _sqlite(path: Path) -> sa.Engine:
    if sqlite3.sqlite_version_info < (3, 35):  # for RETURNING
        raise InputError(
            f"the ledger needs SQLite 3.35, and this Python has {sqlite3.sqlite_version}; "
            "use a Python from uv or conda, or set MARGRAVE_DATABASE_URL to a PostgreSQL database"
        )
    folder, url = path.parent, sa.URL.create("sqlite", database=str(path))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create {folder} for the ledger: {error.strerror}; set MARGRAVE_HOME") from error
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", connect_args={"timeout": 10}, **_POOL)
    return _with_settings(engine, "PRAGMA foreign_keys=ON", "PRAGMA synchronous=NORMAL")


def _postgresql(url: sa.URL) -> sa.Engine:
    url = url.set(drivername="postgresql+psycopg", query={**_LIBPQ, **url.query})
    try:
        engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", **_POOL)
    except ImportError as error:
        raise InputError("a PostgreSQL ledger needs psycopg: install Margrave with the extra [postgres]") from error
    return _with_settings(engine, "SET idle_in_transaction_session_timeout = '20s'")


def _with_settings(engine: sa.Engine, *statements: str) -> sa.Engine:
    @sa.event.listens_for(engine, "connect")
    def apply(connection: Any, _: Any) -> None:
        for statement in statements:
            connection.execute(statement)

    return engine
