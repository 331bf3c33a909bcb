"""Opening a file as the kind of table that its content shows it to be."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from margrave.errors import InputError
from margrave.storage.files import File, local_copy
from margrave.storage.reading.delimited import Delimited
from margrave.storage.reading.examples import Example
from margrave.storage.reading.layout import Expected
from margrave.storage.reading.libsvm import Libsvm, looks_like_libsvm
from margrave.storage.reading.partitions import with_partitions
from margrave.storage.reading.table import Table
from margrave.storage.reading.text import Text
from margrave.storage.spec import EXAMPLE, ReadOptions

_ARCHIVES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@contextmanager
def open_table(file: File, options: ReadOptions, expected: Expected) -> Iterator[Table]:
    with _open(file, options, expected) as table:
        wanted = [*expected.given, *(expected.header.names if expected.header else ())]
        yield table if table.indexed else with_partitions(table, file, wanted)


@contextmanager
def _open(file: File, options: ReadOptions, expected: Expected) -> Iterator[Table]:
    if file.path.startswith(EXAMPLE):
        yield Example(file.path)
        return
    with local_copy(file) as path, ExitStack() as stack:
        with path.open("rb") as content:
            start = content.read(4)
        if options.format == "parquet" or (options.format is None and start == b"PAR1"):
            from margrave.storage.reading.parquet import Parquet

            yield Parquet(path, file.name)
            return
        if start in _ARCHIVES:
            raise InputError(f"{file.name} is a spreadsheet or a zip archive. Save its table as CSV or Parquet")
        if not options.is_utf8:
            source = Text(path, file.name, options.encoding)
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="margrave-")), "utf-8")
            with path.open("w", encoding="utf-8", newline="") as copy:
                copy.writelines(source.lines())
        text = Text(path, file.name)
        head = text.head(options.skip or 0)
        told_csv = options.format == "csv" or options.separator is not None
        if options.format == "libsvm" or (not told_csv and looks_like_libsvm(head, expected.indexed)):
            yield Libsvm(text, options)
        else:
            yield Delimited(text, head, options, expected)
