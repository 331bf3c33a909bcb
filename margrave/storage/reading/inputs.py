"""Files read with the encoding that a model already has: to test on, to evaluate or to predict for."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from margrave.algorithms.rows import Array, Rows
from margrave.errors import InputError
from margrave.models.encoding.cells import convert, counted, is_text, listed, shown, tidy
from margrave.models.encoding.features import BEYOND, FILLED, UNSEEN, Encoding, Tally
from margrave.models.encoding.labels import NO_LABEL
from margrave.models.encoding.limits import MAX_CLASSES
from margrave.models.encoding.names import Header
from margrave.models.encoding.notation import Notation
from margrave.storage.chunks import Part
from margrave.storage.files import find_files
from margrave.storage.reading.layout import Expected
from margrave.storage.reading.sources import open_table
from margrave.storage.reading.table import Batch, Table, in_order, passed_over_notes
from margrave.storage.spec import ReadOptions

_Encoded = tuple[Rows, list[pa.Array], Batch, Tally]


class Inputs:
    """One reading of the files. ``notes`` and ``classes`` are complete when the last part has been taken."""

    def __init__(self, encoding: Encoding, paths: Sequence[str], options: ReadOptions) -> None:
        self._encoding, self._files, self._options = encoding, find_files(paths), options
        self._tally: Tally = Counter()
        self._remarks: dict[str, None] = {}
        self._strangers: dict[str, int] = {}
        self._stranger_rows = self._unlabelled = 0
        self._passed_over: Counter[str] = Counter()

    @property
    def classes(self) -> list[str]:
        """The model's classes, and then the labels in these files that it does not know."""
        return [*self._encoding.labels.names, *self._strangers]

    def with_kept(self, keep: Sequence[str]) -> Iterator[tuple[Rows, pa.Table]]:
        """Every row, beside its cells in the columns to ``keep``. There is at least one block, if only an empty one."""
        names: list[str] = []

        def choose(header: Header) -> list[int]:
            names[:] = names or dict.fromkeys(header.choose(name, "--keep") for name in keep)
            return [header.names.index(header.choose(name, "--keep")) for name in names]

        rows = None
        for rows, kept, _ in self._read(choose, keep, None):
            yield rows, pa.table(kept, names)
        if rows is None:
            yield np.empty((0, self._encoding.features)), pa.table({name: pa.array([], pa.string()) for name in names})

    def with_labels(self, label: str | None = None) -> Iterator[Part]:
        """The rows that have a label, as a dataset's chunks hold them. Labels that the model lacks get new indices."""
        encoding, first_id, known = self._encoding, 0, 0
        name = label or encoding.label or "label"

        def choose(header: Header) -> list[int]:
            if label or not encoding.columns or encoding.label is None:
                return [header.names.index(header.choose(name, "--label"))]
            layouts = [encoding.header.names, [own for own in encoding.header.names if own not in encoding.dropped]]
            return [header.locate([name], encoding.header, layouts)[name]]

        for rows, [cells], batch in self._read(choose, [name], name):
            with batch.located(name):
                labels = convert(cells, self._class, np.int32)
            ids = np.arange(first_id, first_id + len(labels))
            first_id += len(labels)
            labelled: Array = np.flatnonzero(labels != NO_LABEL)
            self._unlabelled += len(labels) - len(labelled)
            self._stranger_rows += int((labels >= len(encoding.labels.names)).sum())
            known = first_id - self._unlabelled - self._stranger_rows
            yield Part(rows, {"id": ids, "label": labels, "weight": np.ones(len(labels))})[labelled]
        if not known:
            found = f"its labels are {listed(self._strangers)}" if self._strangers else "no row has a label"
            raise InputError(f"{self._files[0].name}: {found}; the model's classes are {listed(encoding.labels.names)}")

    def notes(self) -> list[str]:
        notes = [*self._remarks, *passed_over_notes(self._passed_over)]
        for what, opening in (
            (FILLED, "Filled in missing cells"),
            (UNSEEN, "Cells with a category that training lacked"),
        ):
            if found := [
                f"{name} ({cells:,})" for (kind, name), cells in self._tally.items() if kind == what and cells
            ]:
                notes.append(f"{opening}: {listed(found, 30)}")
        if beyond := self._tally[BEYOND, ""]:
            notes.append(f"Ignored {counted(beyond, 'value')} with an index outside those of training")
        if self._unlabelled:
            notes.append(f"Left out {counted(self._unlabelled, 'row')} with no label")
        if self._strangers:
            rows = counted(self._stranger_rows, "row")
            notes.append(f"Counted as wrong: {rows} with a label that training lacked ({listed(self._strangers)})")
        return notes

    def _class(self, text: str) -> int:
        if (index := self._encoding.labels.index(text)) is not None:
            return index
        if len(self._strangers) > MAX_CLASSES:
            raise ValueError(f"over {MAX_CLASSES:,} different labels are none of the model's classes")
        return self._strangers.setdefault(tidy(text), len(self.classes))

    def _read(
        self, choose: Callable[[Header], list[int]], given: Sequence[str], label: str | None
    ) -> Iterator[tuple[Rows, list[pa.Array], Batch]]:
        expected = Expected(given, self._encoding.header, self._encoding.first_index is not None)
        for file in self._files:
            with open_table(file, self._options, expected) as table:
                for rows, kept, batch, tally in in_order(self._steps(table, choose, label)):
                    self._tally.update(tally)
                    yield rows, kept, batch
                self._passed_over.update(table.passed_over)

    def _steps(
        self, table: Table, choose: Callable[[Header], list[int]], label: str | None
    ) -> Iterator[Callable[[], _Encoded]]:
        encoding = self._encoding
        with table.named():
            if table.indexed and encoding.first_index is None:
                raise InputError("this is a LIBSVM file, and the model was not trained on one")
            kinds, positions = ({}, {}) if table.indexed else encoding.locate(table.header, label=label)
            kept = choose(table.header)
        if table.skipped:
            self._remarks[f"Skipped {counted(table.skipped, 'line')} above the rows of {table.name}"] = None
        if encoding.columns and table.header.named != encoding.header.named:
            lacking = "The model's training file" if table.header.named else shown(table.name)
            self._remarks[f"{lacking} has no header, so columns are matched by position"] = None

        def encode(batch: Batch, cells: dict[str, pa.Array], notation: Notation) -> _Encoded:
            tally: Tally = Counter()
            with batch.located():
                if batch.indexed is None:
                    rows = encoding.encode_cells(cells, kinds, notation, batch.rows, tally)
                else:
                    rows = encoding.encode_indexed(batch.indexed, tally)
            return rows, [_unpadded(batch.columns[at], table.declared_type(at)) for at in kept], batch, tally

        notation = Notation(self._options.decimal, self._options.dates, table.doubts_points)
        for batch in table.batches([*positions.values(), *kept]):
            cells = {name: batch.columns[position] for name, position in positions.items()}
            with batch.located():
                notation = notation.settled(cells, kinds, encoding.notation)
            yield partial(encode, batch, cells, notation)


def _unpadded(cells: pa.Array, declared: pa.DataType | None) -> pa.Array:
    return pc.ascii_trim_whitespace(cells) if declared is None and is_text(cells.type) else cells
