"""A predictor together with the encoding of its columns and labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from margrave.algorithms.rows import Array, Arrays, Rows
from margrave.errors import InputError
from margrave.models.calibration import Calibration
from margrave.models.encoding.cells import BadCell, shown
from margrave.models.encoding.features import Encoding
from margrave.models.encoding.names import Header
from margrave.models.encoding.notation import Notation, first_too_large, too_large
from margrave.models.predictors import Predictor, answer, is_pairwise


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Predicts for a pandas or pyarrow table, by column name, or for an array or sparse matrix, by position."""

    encoding: Encoding
    predictor: Predictor
    calibration: Calibration | None = None
    about: dict[str, Any] = field(default_factory=dict)
    """How the model was made, for people to read."""

    def __post_init__(self) -> None:
        classes = len(self.encoding.labels.names)
        if (self.predictor.classes, self.predictor.features) != (classes, self.encoding.features):
            raise InputError("the predictor does not have the encoding's classes and features")
        if self.calibration is not None and self.calibration.classes != classes:
            raise InputError("the calibration does not have the encoding's classes")

    @classmethod
    def for_arrays(
        cls,
        predictor: Predictor,
        classes: Sequence[Any] | Array,
        calibration: Calibration | None = None,
        names: Sequence[str] | None = None,
    ) -> Self:
        """A model that takes its features as they are. With ``names``, it finds them in a table by name."""
        return cls(Encoding.for_arrays(predictor.features, classes, names), predictor, calibration)

    @property
    def classes_(self) -> Array:
        return self.encoding.labels.values

    def predict(self, table: Any) -> Array:
        """The label for each row. With probabilities, it is the most probable one."""
        return self.classes_[self.answer(self.transform(table))["class"]]

    def predict_proba(self, table: Any) -> Array:
        """Shape (rows, classes), in the order of ``classes_``."""
        self.require_probabilities()
        return self.answer(self.transform(table))["probabilities"]

    def decision_function(self, table: Any) -> Array:
        """As scikit-learn's with ``decision_function_shape="ovo"``: for two classes, positive favours the second."""
        if not is_pairwise(self.predictor):
            raise InputError("this model has no decision values: use predict_proba")
        decision = self.predictor.decision(self.transform(table))
        return -decision[:, 0] if self.predictor.classes == 2 else decision

    def score(self, table: Any, labels: Any) -> float:
        """The share of rows that get their label."""
        truth = [self.encoding.labels.index(str(label)) for label in np.asarray(labels).tolist()]
        return float(np.mean(self.answer(self.transform(table))["class"] == np.array(truth, float)))

    def transform(self, table: Any) -> Rows:
        """The features that the predictor sees."""
        encoding = self.encoding
        if sparse.issparse(table) or not (hasattr(table, "columns") or isinstance(table, dict)):
            table = table if sparse.issparse(table) else np.asarray(table, object if encoding.texts else None)
            if table.ndim != 2:
                raise InputError(f"rows must have the shape (rows, columns), not {table.shape}")
            if table.dtype.kind in "biuf" and not encoding.texts:
                return self._transform_numbers(table)
        header, columns, rows = _columns_of(table)
        kinds, positions = encoding.locate(header)
        cells = {name: _arrow(columns[position]) for name, position in positions.items()}
        try:
            notation = Notation().settled(cells, kinds, encoding.notation)
            return encoding.encode_cells(cells, kinds, notation, rows, Counter())
        except BadCell as bad:
            raise InputError(f"row {bad.row} (from 0), column {shown(bad.column or '')}: {bad.problem}") from None

    def answer(self, rows: Rows) -> Arrays:
        """For encoded rows."""
        return answer(self.predictor, self.calibration, rows)

    @property
    def gives_probabilities(self) -> bool:
        return self.calibration is not None or not is_pairwise(self.predictor)

    def require_probabilities(self) -> None:
        if not self.gives_probabilities:
            raise InputError("this model gives no probabilities: train it with --probability")

    def __repr__(self) -> str:
        kind = type(self.predictor).__name__
        return f"<Model: {kind}, {self.predictor.classes} classes, {self.predictor.features} features>"

    def _transform_numbers(self, table: Any) -> Rows:
        if self.encoding.columns:
            if (at := [*self.encoding.locate(Header.numbered(table.shape[1]))[1].values()]) != [*range(table.shape[1])]:
                table = (table.tocsr() if sparse.issparse(table) else table)[:, at]
        elif table.shape[1] != self.encoding.numbers:
            raise InputError(f"the model reads {self.encoding.numbers:,} features, but {table.shape[1]:,} were given")
        if sparse.issparse(table):
            numbers = sparse.csr_array(table, dtype=np.float64, copy=True)
            numbers.sum_duplicates()
        else:
            numbers = np.asarray(table, np.float64)
        values = numbers.data if sparse.issparse(numbers) else numbers
        if (found := first_too_large(values)) is not None:
            raise InputError(too_large(str(values[found])))
        return self.encoding.encode(numbers)


def _columns_of(table: Any) -> tuple[Header, list[Any], int]:
    if isinstance(table, np.ndarray) or sparse.issparse(table):
        dense = table.toarray() if sparse.issparse(table) else table
        return Header.numbered(dense.shape[1]), list(dense.T), len(dense)
    if hasattr(table, "iloc"):
        names, columns = list(table.columns), [column for _, column in table.items()]
    else:
        table = table if isinstance(table, pa.Table | pa.RecordBatch) else pa.table(table)
        names, columns = table.column_names, table.columns
    header = Header.numbered(len(names)) if names == [*range(len(names))] else Header.of(map(str, names))
    return header, columns, len(table)


def _arrow(column: Any) -> pa.Array:
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        try:
            column = pa.array(column, from_pandas=True)
        except pa.ArrowException:  # numbers and words in one column
            column = pa.array([None if cell is None or cell != cell else str(cell) for cell in column])
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
