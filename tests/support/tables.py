"""Small tables, and what reading makes of them."""

import csv
import io
import tempfile
from dataclasses import dataclass, fields

import numpy as np
from scipy import sparse

from margrave.algorithms.rows import stack_rows, unpack_rows
from margrave.models.encoding.features import Encoding
from margrave.storage.blobs import Blobs
from margrave.storage.datasets import Prepared, prepare
from margrave.storage.model_file import unpack_encoding
from margrave.storage.reading.inputs import Inputs
from margrave.storage.spec import DataSpec, ReadOptions

HEADER = ["age", "height", "city", "joined", "income", "label"]


def people(count=60, seed=0):
    """Rows for HEADER, as text. Tall and well-paid people tend to have the label yes."""
    generator, rows = np.random.default_rng(seed), []
    for _ in range(count):
        yes = generator.random() < 0.5
        day = np.datetime64("2019-01-01") + generator.integers(1500)
        height, income = generator.normal(1.7 + 0.1 * yes, 0.05), generator.normal(3000 + 3000 * yes, 4000)
        city = str(generator.choice(["Paris", "Zürich", "New York"]))
        rows.append(
            [str(generator.integers(20, 70)), f"{height:.2f}", city, str(day), f"{income:.2f}", ("no", "yes")[yes]]
        )
    return rows


def as_csv(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **{"lineterminator": "\n"} | options).writerows(rows)
    return text.getvalue()


def write(path, content):
    """Write bytes, text, or rows as CSV."""
    content = content if isinstance(content, bytes | str) else as_csv(content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def dense(rows):
    return rows.toarray() if sparse.issparse(rows) else rows


@dataclass
class Read:
    prepared: Prepared
    encoding: Encoding
    train: dict
    test: dict | None

    @property
    def x(self):
        return dense(self.train["rows"])

    @property
    def labels(self):
        return [self.prepared.classes[index] for index in self.train["label"]]

    @property
    def notes(self):
        return "\n".join(self.prepared.notes)

    def encode(self, path, **reading):
        """The features of another file, and the notes on it."""
        inputs = Inputs(self.encoding, [str(path)], ReadOptions(**reading))
        return dense(stack_rows([rows for rows, _ in inputs.with_kept([])])), "\n".join(inputs.notes())


def read(paths, **options):
    """Prepare a dataset and load all of it. The options are those of DataSpec and of ReadOptions."""
    reading = {field.name: options.pop(field.name) for field in fields(ReadOptions) if field.name in options}
    with tempfile.TemporaryDirectory() as folder:
        blobs = Blobs(folder)
        prepared = prepare(DataSpec(paths, reading=ReadOptions(**reading), **options), blobs)

        def whole(data):
            chunks = [blobs.read(chunk) for chunk in data.chunks]
            assert [len(chunk["id"]) for chunk in chunks] == data.chunk_rows
            columns = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in ("id", "label", "weight")}
            return columns | {"rows": stack_rows([unpack_rows(chunk) for chunk in chunks])}

        encoding = unpack_encoding(blobs.read(prepared.encoding))
        return Read(prepared, encoding, whole(prepared.train), prepared.test and whole(prepared.test))
