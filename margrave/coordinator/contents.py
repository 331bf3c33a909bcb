"""What rounds keep in SQL, as tables with the columns of the views, and the names of classes and features."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from margrave.algorithms.pairs import class_pairs
from margrave.algorithms.rows import Array, Arrays
from margrave.coordinator.jobs import load_model
from margrave.errors import MargraveError
from margrave.storage import details
from margrave.storage.blobs import BlobRef
from margrave.storage.site import Site
from margrave.storage.values import CLASS_VECTORS, FEATURE_WEIGHTS, SUPPORT
from margrave.wording import Record

if TYPE_CHECKING:
    import pyarrow as pa

    from margrave.models.encoding.features import Encoding

_SELECTION = "features/choose"
_BLOCK = 2**17


class Names:
    """Of a job's classes and features."""

    def __init__(self, site: Site, job_id: str) -> None:
        self._site, self._job = site, site.ledger.jobs.get(job_id)

    @property
    def classes(self) -> list[str]:
        return list(self._job.inputs["prepared"]["classes"])

    def feature(self, path: str, index: int) -> str | None:
        """A column's name, ``column=category``, a LIBSVM index, or one of the columns that a forest's scan adds."""
        if (encoding := self._encoding) is None:
            return None
        if index >= encoding.features:
            return f"class vector {index - encoding.features}"
        if _SELECTION not in path and (kept := self._selections.get(_fit_of(path))) is not None:
            index = int(kept[index])  # the stage saw only the features that --select-features kept
        if encoding.first_index is not None:
            return f"index {index + encoding.first_index}"
        return self._features[index] if index < len(self._features) else None

    @cached_property
    def _selections(self) -> dict[str, Array]:
        parts = details.list_parts(self._site.database, self._job.id, FEATURE_WEIGHTS)
        weights = {_fit_of(own["path"]): self._site.load(own["ref"]) for own in parts if _SELECTION in own["path"]}
        return {fit: np.sort(table["feature"][table["kept"]]) for fit, table in weights.items()}

    @cached_property
    def _features(self) -> list[str]:
        assert self._encoding
        categories = (f"{column.name}={key}" for column in self._encoding.texts for key in column.categories)
        return [*self._encoding.kinds, *categories]

    @cached_property
    def _encoding(self) -> "Encoding | None":
        """The dataset's; once that is pruned, the model's; and None if the storage has neither, or is out of reach."""
        from margrave.storage.model_file import unpack_encoding

        with suppress(MargraveError):
            return unpack_encoding(self._site.load(BlobRef.from_json(self._job.inputs["prepared"]["encoding"])))
        with suppress(MargraveError):
            return load_model(self._site, BlobRef.from_json(self._job.model)).encoding if self._job.model else None
        return None


def tables(site: Site, job_id: str, parts: Iterable[Record]) -> Iterator["pa.Table"]:
    """The rows of ``details.list_parts``, in blocks, with one task's in memory at a time. An empty part gives one."""
    import pyarrow as pa

    names = Names(site, job_id)
    classes = pa.array(names.classes, pa.string())
    for part in parts:
        for block in _blocks(part["name"], site.load(part["ref"])):
            rows = len(next(iter(block.values())))
            columns: dict[str, Any] = {name: pa.repeat(part[name], rows) for name in ("round", "path", "position")}
            columns |= {name: pa.array(_as_in_sql(own), from_pandas=True) for name, own in block.items()}
            if part["name"] == SUPPORT:
                first, second = class_pairs(len(classes))[block["pair"]].T
                columns |= {"first_class": classes.take(first), "second_class": classes.take(second)}
            elif part["name"] == CLASS_VECTORS:
                columns["class_name"] = classes.take(block["class"])
            elif part["name"] == FEATURE_WEIGHTS:
                known = [names.feature(part["path"], index) for index in block["feature"].tolist()]
                columns["feature_name"] = pa.array(known, pa.string())
            yield pa.table(columns)


def _fit_of(path: str) -> str:
    """Empty for the model's own fit; otherwise the fold of its calibration."""
    return path.split("/")[1] if path.startswith(details.CALIBRATION) else ""


def _as_in_sql(column: Array) -> Array:
    return column.astype(np.int32) if column.dtype == bool else column


def _blocks(part: str, arrays: Arrays) -> Iterator[Arrays]:
    if part != CLASS_VECTORS:
        for start in range(0, len(next(iter(arrays.values()))) or 1, _BLOCK):
            yield {name: own[start : start + _BLOCK] for name, own in arrays.items()}
        return
    rows, forests, classes = arrays["shares"].shape
    step = _BLOCK // max(forests * classes, 1) + 1
    for start in range(0, rows or 1, step):
        shares = arrays["shares"][start : start + step]
        row, forest, own = np.indices(shares.shape, np.int32).reshape(3, -1)
        with np.errstate(invalid="ignore"):  # a row that every tree saw has no vector
            probability = (shares / shares.sum(2, keepdims=True)).ravel()
        ids = {"row_id": arrays["row_id"][start + row], "forest": arrays["forest"][forest]}
        yield {**ids, "class": own, "probability": probability}
