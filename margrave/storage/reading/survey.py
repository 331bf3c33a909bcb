"""The one pass over the training files: cells become numbers and codes, which go to a spill."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from margrave.algorithms.rows import Array, pack_rows
from margrave.errors import InputError
from margrave.models.encoding.cells import BadCell, distinct, is_text, shown, tidy
from margrave.models.encoding.features import to_sparse
from margrave.models.encoding.labels import too_many_classes
from margrave.models.encoding.limits import MAX_CATEGORIES, MAX_CLASSES
from margrave.models.encoding.notation import NUMBER, TEXT, Notation
from margrave.storage.files import File
from margrave.storage.reading.kinds import counts_rows, kind_of_cells
from margrave.storage.reading.layout import Expected
from margrave.storage.reading.partitions import varying_keys
from margrave.storage.reading.roles import Roles
from margrave.storage.reading.sources import open_table
from margrave.storage.reading.spill import Spill
from margrave.storage.reading.table import Batch, Table, in_order
from margrave.storage.spec import DataSpec

_SPILL_SPARSE = 0.08


class Vocabulary:
    """Numbers the spellings in a column, up to a limit. Code 0 is the blank cell; other codes are in no fixed order."""

    def __init__(self, limit: int) -> None:
        self.codes = {"": 0}
        self.overflowed = False
        self._limit = limit
        self._lock = threading.Lock()

    def encode(self, cells: pa.Array) -> Array | None:
        if self.overflowed:
            return None
        texts, indices = distinct(cells)
        with self._lock:
            codes = [self.codes.setdefault(tidy(text), len(self.codes)) for text in texts]
            self.overflowed = len(self.codes) > self._limit + 1
        return np.array(codes, np.min_scalar_type(max(codes))).take(indices)


@dataclass(frozen=True)
class Block:
    """Spilled rows: their numbers as ``pack_rows`` names them, ``label``, ``weight``, and ``text-N`` for feature N."""

    number: int
    rows: int
    label_rows: Array
    """The number of rows for each code of the label's vocabulary."""


class Survey:
    roles: Roles
    kinds: dict[str, str | None]
    """Each feature's kind; None while it has held nothing but missing cells."""

    def __init__(self, spec: DataSpec, files: Sequence[File], spill: Spill) -> None:
        self.spec, self.spill = spec, spill
        self.forms: Counter[str] = Counter()
        self.passed_over: Counter[str] = Counter()
        self.notation = Notation()
        self.labels = Vocabulary(4 * MAX_CLASSES)
        self.vocabularies: dict[str, Vocabulary] = {}
        self._spellings: dict[str, Vocabulary] = {}
        """The vocabularies, and those of columns that have held only words such as None and may yet be text."""
        self.left_out: dict[str, str] = {}
        """The columns that the files show to be no features, with the reasons."""
        self.guessed: set[str] = set()
        """The columns whose kind was told from their first cells, and not by the user or the file."""
        self.indices = np.empty(0, np.int32)
        """The indices that occur in LIBSVM files."""
        self.blocks: list[Block] = []
        found: list[Array] = []
        expected = Expected([name for name in (spec.label, spec.weight, *spec.drop, *varying_keys(files)) if name])
        for file in files:
            with open_table(file, spec.reading, expected) as table:
                for block, indices in in_order(self._steps(table)):
                    self.blocks.append(block)
                    found.append(indices)
                    if sum(map(len, found)) > len(self.indices):
                        self.indices, found = np.unique(np.concatenate([self.indices, *found])), []
                self.passed_over.update(table.passed_over)
            expected = Expected(expected.given, self.roles.header, self.roles.indexed)
        self.indices = np.unique(np.concatenate([self.indices, *found]))
        if not self.blocks:
            raise InputError(f"{files[0].name} has a header and no rows")

    def _steps(self, table: Table) -> Iterator[Callable[[], tuple[Block, Array]]]:
        """What depends on earlier rows is decided here, in order. The steps can then run side by side."""
        with table.named():
            if not self.forms:
                self.roles = Roles.assign(table, self.spec)
                self.left_out = dict.fromkeys(self.roles.row_names, "it names the rows")
                self.kinds = {name: self.roles.told.get(name) for name in self.roles.features}
            positions = self.roles.locate(table)
        if self.forms and table.header.named and self.roles.header.named:
            added = [name for name in table.header.names if self.roles.header.position(name) is None]
            self.left_out |= dict.fromkeys(added, "the first file lacks it")
        self.forms[table.form] += 1
        notation = Notation(self.spec.reading.decimal, self.spec.reading.dates, table.doubts_points)
        for batch in table.batches(list(positions.values())):
            cells = {name: batch.columns[position] for name, position in positions.items()}
            spelt = self._settle_kinds(batch, cells)
            kinds = {name: kind or NUMBER for name, kind in self.kinds.items()}
            with batch.located():
                weight = {self.roles.weight: NUMBER} if self.roles.weight else {}
                notation = notation.settled(cells, kinds | weight, self.notation)
            self.notation = Notation(notation.decimal or self.notation.decimal, notation.dates or self.notation.dates)
            yield partial(self._parse, batch, cells, kinds, spelt, notation)

    def _settle_kinds(self, batch: Batch, cells: dict[str, pa.Array]) -> dict[str, Vocabulary]:
        """Tell the kinds that these cells show, and give the vocabulary of each column whose spellings are needed."""
        spelt = {}
        for name, kind in self.kinds.items():
            if kind is None:
                with batch.located(name):
                    self.kinds[name] = kind = kind_of_cells(cells[name])
                if is_text(cells[name].type):
                    self.guessed.add(name)
                if kind == NUMBER and counts_rows(name, cells[name]):
                    self.left_out[name] = "it numbers the rows"
            if kind == TEXT or (kind is None and cells[name].null_count < batch.rows):
                spelt[name] = self._spellings.setdefault(name, Vocabulary(MAX_CATEGORIES))
            if kind == TEXT:
                self.vocabularies[name] = spelt[name]
        return spelt

    def _parse(
        self,
        batch: Batch,
        cells: dict[str, pa.Array],
        kinds: dict[str, str],
        spelt: dict[str, Vocabulary],
        notation: Notation,
    ) -> tuple[Block, Array]:
        with batch.located(self.roles.label):
            labels = self.labels.encode(cells[self.roles.label])
            if labels is None or self.labels.overflowed:
                raise too_many_classes(self.roles.label, f"more than {4 * MAX_CLASSES:,}")
            numbers = notation.read(cells, kinds, batch.rows) if batch.indexed is None else batch.indexed
            arrays = {"label": labels}
            if name := self.roles.weight:
                arrays["weight"] = weights = notation.read(cells, {name: NUMBER}, batch.rows)[:, 0]
                if (wrong := np.flatnonzero(~(weights >= 0) & (labels != 0))).size:
                    cell = shown(str(cells[name][wrong[0]].as_py() or ""))
                    raise BadCell(int(wrong[0]), f"a weight must be a number from 0 up, not {cell}", name)
        for slot, name in enumerate(kinds):
            if name in spelt:
                with batch.located(name):
                    if (codes := spelt[name].encode(cells[name])) is not None:
                        arrays[f"text-{slot}"] = codes
        if batch.indexed is None and np.count_nonzero(numbers[:256]) < _SPILL_SPARSE * numbers[:256].size:
            numbers = to_sparse(numbers)
        indices = np.empty(0, np.int32) if batch.indexed is None else np.unique(batch.indexed.indices)
        return Block(self.spill.put(arrays | pack_rows(numbers)), batch.rows, np.bincount(labels)), indices
