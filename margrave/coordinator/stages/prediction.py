"""Prediction as a map over chunks."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from margrave.algorithms.rows import Arrays, pack_rows
from margrave.coordinator.run import Run
from margrave.models.model import Model
from margrave.storage.blobs import Blobs
from margrave.storage.model_file import pack_model
from margrave.storage.predictions import check_request, write_predictions
from margrave.storage.reading.inputs import Inputs
from margrave.storage.spec import PredictSpec
from margrave.storage.values import Facts, Ref, Stored
from margrave.workers.prediction import predict_chunk


def predict_chunks(run: Run, model: Model, chunks: Sequence[Ref]) -> list[Stored]:
    """For each chunk, a result whose part ``answer`` is that of ``Model.answer``."""
    kept = run.keep("model", pack_model(model))
    return run.map("predict", predict_chunk, [{"chunk": chunk} for chunk in chunks], model=kept)


def predict_files(run: Run, blobs: Blobs, prefix: str, model: Model, request: PredictSpec) -> Facts:
    """Store the input as chunks below ``prefix``, predict them, and write the output in the input's order.

    A replay reads the input again. It gets the same chunks, so only those that were not predicted run.
    """
    check_request(model, request)
    inputs = Inputs(model.encoding, request.paths, request.reading)
    chunks = [
        blobs.write(f"{prefix}/{number}", {"rows": pack_rows(rows), "kept": _pack_table(kept)}, cache=False)
        for number, (rows, kept) in enumerate(inputs.with_kept(request.keep))
    ]
    answers = predict_chunks(run, model, [chunk["rows"] for chunk in chunks])
    blocks = (
        (_unpack_table(blobs.read(chunk["kept"], cache=False)), blobs.read(answer["answer"], cache=False))
        for chunk, answer in zip(chunks, answers, strict=True)
    )
    return {"rows": write_predictions(model, request, blocks), "notes": inputs.notes()}


def _pack_table(table: pa.Table) -> Arrays:
    content = pa.BufferOutputStream()
    with pa.ipc.new_stream(content, table.schema) as stream:
        stream.write_table(table)
    return {"arrow": np.frombuffer(content.getvalue(), np.uint8)}


def _unpack_table(arrays: Arrays) -> pa.Table:
    return pa.ipc.open_stream(pa.py_buffer(arrays["arrow"])).read_all()
