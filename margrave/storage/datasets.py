"""From users' files to stored chunks: parse once, learn the encoding from the training rows, encode and cut."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import repeat
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from margrave.errors import InputError
from margrave.storage.blobs import BlobRef, Blobs
from margrave.storage.chunks import CHUNK_ROWS, ChunkWriter, chunk_sizes, most_rows
from margrave.storage.files import STREAM, File, find_files
from margrave.storage.spec import DataSpec
from margrave.storage.values import Dataset

if TYPE_CHECKING:
    from margrave.storage.reading.survey import Survey

FORMAT = 1
"""Of stored datasets. Raise it also when the same files would be read differently, so that none is reused."""


@dataclass(frozen=True)
class Prepared:
    prefix: str
    """Every blob of the dataset is below this."""
    train: Dataset
    test: Dataset | None
    encoding: BlobRef
    classes: Sequence[str]
    test_classes: Sequence[str]
    """The classes, and then the labels that only test rows have."""
    notes: Sequence[str]

    @property
    def id(self) -> str:
        return self.prefix.rpartition("/")[2]

    def to_json(self) -> dict[str, Any]:
        sets = {"train": _describe(self.train), "test": self.test and _describe(self.test)}
        return {"format": FORMAT, **vars(self), **sets, "encoding": self.encoding.to_json()}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        if fields["format"] > FORMAT:
            raise InputError("this dataset was stored by a newer version of Margrave; upgrade to use it")
        train, test = _restore(fields["train"]), fields["test"] and _restore(fields["test"])
        lists = [fields[name] for name in ("classes", "test_classes", "notes")]
        return cls(fields["prefix"], train, test, BlobRef.from_json(fields["encoding"]), *lists)


def fingerprint(spec: DataSpec) -> str:
    """Equal for two requests only if they give the same dataset. It changes when one of the files does."""
    files = [[vars(file) for file in find_files(paths)] for paths in (spec.paths, spec.test)]
    request = spec.to_json() | {"paths": files[0], "test": files[1], "seed": spec.seed if spec.held_share else 0}
    return hashlib.sha256(json.dumps([FORMAT, request], sort_keys=True).encode()).hexdigest()[:32]


def prepare(spec: DataSpec, blobs: Blobs, prefix: str | None = None) -> Prepared:
    """Read the files and store their chunks."""
    from margrave.storage.reading.spill import Spill
    from margrave.storage.reading.survey import Survey

    files = find_files(spec.paths + spec.test)
    prefix = prefix or f"datasets/{fingerprint(spec)}"
    training, notes = _training_files(spec)
    with closing(Spill()) as spill:
        prepared = _store(Survey(spec, training, spill), blobs, prefix)
    _check_unchanged(files, find_files(spec.paths + spec.test))
    return replace(prepared, notes=[*prepared.notes, *notes])


def _training_files(spec: DataSpec) -> tuple[list[File], list[str]]:
    """Each file once, and none of the test files, which a folder or a pattern may take in; and notes on those."""
    files = {os.path.realpath(file.path): file for file in find_files(spec.paths)}
    tested = {os.path.realpath(file.path) for file in find_files(spec.test)}
    own = [file for path, file in files.items() if path not in tested]
    if not own:
        return list(files.values()), ["The test rows include the training rows, so the scores are too good"]
    return own, [f"Left out of training, as it is tested on: {files[path].name}" for path in files if path in tested]


def _store(survey: "Survey", blobs: Blobs, prefix: str) -> Prepared:
    from margrave.models.encoding.cells import counted, shown
    from margrave.storage.model_file import pack_encoding
    from margrave.storage.reading.inputs import Inputs
    from margrave.storage.reading.learning import Learner

    spec, learner = survey.spec, Learner(survey)
    encoding = learner.encoding
    classes = list(encoding.labels.names)
    row_bytes = 20 + (12 * learner.row_cells if encoding.sparse else 8 * encoding.features)
    train = ChunkWriter(blobs, f"{prefix}/train", chunk_sizes(learner.rows, row_bytes, spec.chunks))
    test = ChunkWriter(blobs, f"{prefix}/test", repeat(min(CHUNK_ROWS, most_rows(row_bytes))))
    weights = np.zeros(len(classes))
    notes, test_classes = learner.notes(), classes
    with train, test:
        for training, held in learner.parts():
            train.add(training)
            test.add(held)
            np.add.at(weights, training.columns["label"], training.columns["weight"])  # in order, however batched
        if np.count_nonzero(weights) < 2:
            raise InputError(f"the weights in {shown(survey.roles.weight or '')} leave fewer than two classes")
        if spec.test:
            inputs = Inputs(encoding, spec.test, spec.reading)
            for part in inputs.with_labels():
                test.add(part)
            notes, test_classes = notes + [f"Test rows: {note}" for note in inputs.notes()], inputs.classes

    files = counted(survey.forms.total(), "file")
    comma = "; decimal commas" if encoding.notation.decimal == "," else ""
    order = f"; dates as {encoding.notation.dates}" if encoding.notation.dates else ""
    tested = f" and {sum(test.chunk_rows):,} to test on" if test.chunks else ""
    opening = (
        f"Read {files} ({'; '.join(survey.forms)}{comma}{order}): {counted(learner.rows, 'row')} to train on{tested}"
    )

    def dataset(writer: ChunkWriter) -> Dataset:
        return Dataset(writer.chunks, writer.chunk_rows, encoding.features, weights.tolist(), learner.variance)

    stored = blobs.write(f"{prefix}/encoding", {"encoding": pack_encoding(encoding)})["encoding"]
    return Prepared(
        prefix, dataset(train), dataset(test) if test.chunks else None, stored, classes, test_classes, [opening, *notes]
    )


def _check_unchanged(before: list[File], after: list[File]) -> None:
    for file in set(before) ^ set(after):
        if not file.version.startswith(STREAM):
            raise InputError(f"{file.name} changed while it was being read; run the command again")


def _describe(data: Dataset) -> dict[str, Any]:
    return vars(data) | {"chunks": [chunk.to_json() for chunk in data.chunks]}  # type: ignore[attr-defined]


def _restore(fields: dict[str, Any]) -> Dataset:
    return replace(Dataset(**fields), chunks=[BlobRef.from_json(chunk) for chunk in fields["chunks"]])
