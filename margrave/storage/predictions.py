"""The file of predictions."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from margrave.algorithms.rows import Arrays
from margrave.errors import InputError
from margrave.models.encoding.cells import shown
from margrave.models.model import Model
from margrave.storage.spec import PredictSpec
from margrave.storage.writing import check_table_output, is_parquet, write_tables


def check_request(model: Model, request: PredictSpec) -> None:
    """Refuse before any work what could not be written at its end."""
    if request.proba:
        model.require_probabilities()
    check_table_output(request.output, "predictions", request.paths)


def write_predictions(model: Model, request: PredictSpec, blocks: Iterable[tuple[pa.Table, Arrays]]) -> int:
    """Write each block's kept columns and answer, and return the number of rows. There is at least one block."""
    names = pa.array(model.encoding.labels.names)
    classes = pa.array(model.classes_.tolist()) if is_parquet(request.output) else names

    def table(kept: pa.Table, answer: Arrays) -> pa.Table:
        columns = {"prediction": classes.take(answer["class"])}
        if request.proba:
            shares = np.ascontiguousarray(answer["probabilities"].T)
            columns |= {f"proba_{name}": own for name, own in zip(names.to_pylist(), shares, strict=True)}
        if clash := set(columns) & set(kept.column_names):
            raise InputError(f"--keep: the output has a column {shown(clash.pop())} of its own")
        return pa.table(dict(zip(kept.column_names, kept.columns, strict=True)) | columns)

    return write_tables(request.output, (table(kept, answer) for kept, answer in blocks))
