"""The database's clock. Every lease is measured on it, so that hosts' clocks need not agree."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class FromNow(FunctionElement[datetime]):
    """The moment that many seconds from now."""

    type = Moment()
    inherit_cache = True


@compiles(FromNow, "sqlite")
def _on_sqlite(element: FromNow, compiler: Any, **options: Any) -> str:
    seconds = compiler.process(element.clauses, **options)
    return f"strftime('%Y-%m-%d %H:%M:%f', julianday('now') + {seconds} / 86400.0)"


@compiles(FromNow, "postgresql")
def _on_postgresql(element: FromNow, compiler: Any, **options: Any) -> str:
    return f"(statement_timestamp() + make_interval(secs => {compiler.process(element.clauses, **options)}))"


NOW = FromNow(sa.literal_column("0"))
