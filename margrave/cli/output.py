"""Writing for people and for scripts. Results go to stdout, and everything else to stderr."""

import json
import logging
import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import itemgetter
from typing import Any

import click

from margrave.errors import printable, redact
from margrave.wording import Record as Record
from margrave.wording import count as count
from margrave.wording import figure as figure
from margrave.wording import figures as figures
from margrave.wording import local_time as local_time


def say(text: str) -> None:
    # sys.stderr is looked up now, because the progress display replaces it to keep lines above itself.
    print(printable(text), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    click.echo(json.dumps(_strict(value), indent=2))


def print_table(records: Sequence[Record], columns: str, as_json: bool, **derived: Callable[[Record], Any]) -> None:
    """One line a record, never wrapped or cut. Each word of ``columns`` names a field, or one of ``derived``."""
    if as_json:
        print_json(records)
        return
    cells = [derived.get(name, itemgetter(name)) for name in columns.split()]
    lines = [columns.split(), *([figure(cell(record)) for cell in cells] for record in records)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        text = "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True))
        click.secho(text.rstrip(), bold=number == 0)


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(redact(self.format(record)))


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print warnings as plain lines."""
    handler, root = _Lines(), logging.getLogger()
    root.addHandler(handler)
    try:
        yield
    finally:
        root.removeHandler(handler)


def log_as_service() -> None:
    """Print what happens too, each line with its time."""
    logging.getLogger("margrave").setLevel(logging.INFO)
    for handler in logging.getLogger().handlers:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))


def _strict(value: Any) -> Any:
    """JSON has no infinity; the ledger spells it {"$float": "inf"}, and scripts get null."""
    if isinstance(value, Mapping):
        return None if "$float" in value else {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
