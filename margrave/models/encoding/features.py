"""The encoding that a model carries: which columns it reads, and which features it makes of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
from scipy import sparse

from margrave.algorithms.rows import Array, Arrays, Rows
from margrave.errors import InputError
from margrave.models.encoding.cells import BadCell, convert, fold, is_missing, tidy
from margrave.models.encoding.labels import Labels
from margrave.models.encoding.limits import MAX_INDEX
from margrave.models.encoding.names import Header
from margrave.models.encoding.notation import DATE, NUMBER, TEXT, Notation
from margrave.models.encoding.scaling import Scaling

Tally: TypeAlias = Counter[tuple[str, str]]
"""Counts of cells by what happened to them, and in which column."""
FILLED, UNSEEN, BEYOND = "filled", "unseen", "beyond"
NO_CATEGORY = -1


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    categories: tuple[str, ...] = ()
    """For text, the key of each one-hot feature. The empty key stands for blank cells."""
    exact: bool = False

    def key(self, text: str) -> str:
        return tidy(text) if self.exact else fold(text)

    def code(self, text: str) -> int:
        """A cell that says "missing" in another way than training did, as R's NA for a blank, is the same category."""
        code = self._codes.get(self.key(text), NO_CATEGORY)
        return self._missing if code == NO_CATEGORY and not self.exact and is_missing(text, among_labels=True) else code

    @cached_property
    def _missing(self) -> int:
        return next((code for key, code in self._codes.items() if is_missing(key, among_labels=True)), NO_CATEGORY)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {key: code for code, key in enumerate(self.categories)}


@dataclass(frozen=True, eq=False)
class Encoding:
    """The features are the numbers and dates in their table's order, and then the categories of each text column.

    A model of LIBSVM rows or of a plain array has no ``columns``: it reads ``numbers`` features by their position.
    """

    labels: Labels
    numbers: int
    scaling: Scaling = field(default_factory=Scaling.none)
    columns: tuple[Column, ...] = ()
    header: Header = field(default_factory=lambda: Header((), False))
    """All columns of the training table, used or not."""
    label: str | None = None
    dropped: tuple[str, ...] = ()
    """The columns that the user set aside: those of --drop and --weight."""
    first_index: int | None = None
    """The LIBSVM index of the first feature."""
    notation: Notation = field(default_factory=Notation)
    sparse: bool = False
    """Whether the features of a table are given as sparse rows."""

    def __post_init__(self) -> None:
        names = [column.name for column in self.columns]
        texts = [*self.header.names, *self.dropped, self.label or "", *(k for c in self.columns for k in c.categories)]
        rules = [
            all(isinstance(text, str) for text in texts),
            len(set(names)) == len(names) and set(names) <= set(self.header.names),
            all(column.kind in (NUMBER, DATE, TEXT) for column in self.columns),
            isinstance(self.numbers, int) and 0 <= self.numbers <= MAX_INDEX + 1,
            not self.columns or self.numbers == len(self.kinds),
            (self.scaling.columns < self.numbers).all(),
            self.first_index in (None, 0, 1),
            self.notation.decimal in (None, ".", ",") and self.notation.dates in (None, "dmy", "mdy"),
        ]
        if not all(rules):
            raise InputError("the parts of the encoding do not fit together")

    @classmethod
    def for_arrays(cls, features: int, classes: Sequence[Any] | Array, names: Sequence[str] | None = None) -> Self:
        header = Header((), False) if names is None else Header.of(map(str, names))
        columns = tuple(Column(name, NUMBER) for name in header.names)
        return cls(Labels.of(classes), features, columns=columns, header=header)

    @cached_property
    def kinds(self) -> dict[str, str]:
        """The kind of each column that gives one number."""
        return {column.name: column.kind for column in self.columns if column.kind != TEXT}

    @cached_property
    def texts(self) -> list[Column]:
        return [column for column in self.columns if column.kind == TEXT]

    @property
    def features(self) -> int:
        return self.numbers + sum(len(column.categories) for column in self.texts)

    def locate(self, header: Header, *, label: str | None = None) -> tuple[dict[str, str], dict[str, int]]:
        """The kinds of the numeric columns to read from a table, and the position there of every column to read."""
        if self.columns:
            names, used = self.header.names, [column.name for column in self.columns]
            layouts = [names, [name for name in names if name != self.label]]
            layouts += [[name for name in layout if name not in self.dropped] for layout in layouts]
            return self.kinds, header.locate(used, self.header, [*layouts, used])
        spare = header.position(label or self.label or "label") if len(header.names) != self.numbers else None
        found = {name: position for position, name in enumerate(header.names) if position != spare}
        if len(found) != self.numbers:
            raise InputError(f"the model reads {self.numbers:,} features by position, but {len(found):,} were given")
        return dict.fromkeys(found, NUMBER), found

    def encode_cells(
        self, cells: Mapping[str, pa.Array], kinds: Mapping[str, str], notation: Notation, rows: int, tally: Tally
    ) -> Rows:
        """The features for a table's cells."""
        numbers = notation.read(cells, kinds, rows)
        for name, gaps in zip(kinds, np.isnan(numbers).sum(0).tolist(), strict=True):
            tally[FILLED, name] += gaps
        codes = []
        for column in self.texts:
            try:
                codes.append(convert(cells[column.name], column.code, np.int32))
            except BadCell as bad:
                raise BadCell(bad.row, bad.problem, column.name) from None
            tally[UNSEEN, column.name] += int((codes[-1] == NO_CATEGORY).sum())
        return self.encode(numbers, codes)

    def encode_indexed(self, rows: Rows, tally: Tally) -> Rows:
        """The features for LIBSVM rows, in which a cell's column is its index in the file."""
        assert self.first_index is not None
        inside = rows[:, self.first_index : self.first_index + self.numbers]
        tally[BEYOND, ""] += rows.nnz - inside.nnz
        tally[FILLED, "features"] += int(np.isnan(inside.data).sum())
        return self.encode(
            sparse.csr_array((inside.data, inside.indices, inside.indptr), (rows.shape[0], self.numbers))
        )

    def encode(self, numbers: Rows, codes: Sequence[Array] = ()) -> Rows:
        """The features for numbers, dense or sparse, and for each text column's indices of categories."""
        rows = self.scaling.apply(numbers)
        if self.sparse:
            rows = to_sparse(rows)
            return sparse.hstack([rows, self._one_hot(codes)], format="csr") if codes else rows
        if sparse.issparse(rows) and not self.columns and self.first_index is None:
            return rows
        rows = rows.toarray() if sparse.issparse(rows) else rows
        return np.ascontiguousarray(np.hstack([rows, self._one_hot(codes).toarray()]) if codes else rows)

    def describe(self) -> tuple[dict[str, Any], Arrays]:
        """The stored form: JSON, and arrays."""
        fields = {name: getattr(self, name) for name in ("numbers", "label", "dropped", "first_index", "sparse")}
        fields |= {"labels": asdict(self.labels), "header": {"names": self.header.names, "named": self.header.named}}
        fields |= {"decimal": self.notation.decimal, "dates": self.notation.dates}
        fields["columns"] = [[column.name, column.kind, column.categories, column.exact] for column in self.columns]
        return fields, dict(vars(self.scaling))

    @classmethod
    def restore(cls, fields: Mapping[str, Any], arrays: Arrays) -> Self:
        labels, header = fields["labels"], fields["header"]
        return cls(
            labels=Labels(tuple(labels["names"]), labels["type"], labels["exact"]),
            numbers=fields["numbers"],
            scaling=Scaling(**arrays),
            columns=tuple(Column(name, kind, tuple(keys), exact) for name, kind, keys, exact in fields["columns"]),
            header=Header(tuple(header["names"]), header["named"]),
            label=fields["label"],
            dropped=tuple(fields["dropped"]),
            first_index=fields["first_index"],
            notation=Notation(fields["decimal"], fields["dates"]),
            sparse=fields["sparse"],
        )

    def _one_hot(self, codes: Sequence[Array]) -> Rows:
        starts = np.cumsum([0] + [len(column.categories) for column in self.texts], dtype=np.int32)
        table = np.stack(codes, 1)
        known = table != NO_CATEGORY
        indices = (table + starts[:-1])[known]
        ends = np.cumsum(np.append(0, known.sum(1)), dtype=np.int32)
        return sparse.csr_array((np.ones(len(indices)), indices, ends), (len(table), int(starts[-1])))


def to_sparse(rows: Rows) -> Rows:
    """As ``csr_array(rows)``, and several times faster on dense rows that lie column by column."""
    if sparse.issparse(rows):
        return rows
    height, width = rows.shape
    cells = np.ascontiguousarray(rows.T).ravel()
    stored = np.flatnonzero(cells != 0)
    starts = np.arange(width + 1) * height
    ends = np.searchsorted(stored, starts)
    index = np.int32 if len(stored) < 2**31 else np.int64
    row_of_cell = (stored - np.repeat(starts[:-1], np.diff(ends))).astype(index)
    return sparse.csc_array((cells[stored], row_of_cell, ends.astype(index)), rows.shape).tocsr()
