"""The file of predictions."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from margrave.algorithms.rows import Arrays
from margrave.errors import InputError
from margrave.models.encoding.cells import shown
from margrave.models.model import Model
from margrave.storage.spec import PredictSpec
from margrave.storage.writing import check_table_output, escape_formulas, is_parquet, write_tables


def check_request(model: Model, request: PredictSpec) -> None:
    """Refuse before any work what could not be written at its end."""
    if request.proba:
        model.require_probabilities()
    check_table_output(request.output, "predictions", request.paths)


def escaping_notes(model: Model, output: str) -> list[str]:
    """What to tell someone whose script would look for a class's name in the file, and not find it."""
    names = model.encoding.labels.names
    written = names if is_parquet(output) else escape_formulas(pa.array(names)).to_pylist()
    return [
        f"The class {shown(name)} is written with an apostrophe in front, lest a spreadsheet run it. Parquet has none."
        for name, cell in zip(names, written, strict=True)
        if name != cell
    ][:1]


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
