"""The model file: safetensors with a version and a checksum. docs/model-file.md gives the layout."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from margrave import __version__
from margrave.algorithms.rows import Arrays
from margrave.errors import InputError
from margrave.models.calibration import Calibration
from margrave.models.encoding.features import Encoding
from margrave.models.model import Model
from margrave.models.predictors import kind_of, restore_predictor
from margrave.storage.files import find_files, local_copy, replacing

FORMAT = 1
MAX_HEADER = 10**8
"""That of safetensors. A thousand bags, or thousands of sub-forests, take a megabyte."""

_HEAD = 2**20  # the stamp is in this many bytes
_BLANK = b"0" * 64
_STAMP = re.compile(rb'"margrave": ?"format=(\d{1,9})(?: sha256=([0-9a-f]{64}))?')
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file, local or in S3. It needs no database or broker, and runs no stored code."""
    file, *others = find_files([os.fspath(path)])
    if others:
        raise InputError(f"name one model file, not a folder or a pattern: {os.fspath(path)!r}")
    with local_copy(file) as local, local.open("rb") as content:
        try:
            _stamp(content.read(_HEAD))  # before reading what may be a very large file of another kind
            content.seek(0)
            return from_bytes(content.read())
        except InputError as error:
            raise InputError(f"{file.name}: {error}") from None


def save(model: Model, path: str | os.PathLike[str]) -> None:
    with replacing(path) as draft:
        draft.write_bytes(to_bytes(model))


def to_bytes(model: Model) -> bytes:
    return seal(pack_model(model))


def pack_model(model: Model) -> Arrays:
    sections = {
        "model": _pack_json({"predictor": kind_of(model.predictor), "written_by": __version__, "about": model.about}),
        "encoding": pack_encoding(model.encoding),
        "predictor": model.predictor.to_arrays(),
        "calibration": model.calibration.to_arrays() if model.calibration else {},
    }
    return {f"{section}.{name}": array for section in sections for name, array in sections[section].items()}


def seal(arrays: Arrays, version: int = FORMAT) -> bytes:
    """The arrays as a file. Its checksum is that of the whole file with zeros in the checksum's place."""
    stamp = {"margrave": f"format={version} sha256={_BLANK.decode()}"}
    content = safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()}, stamp)
    return content.replace(_BLANK, hashlib.sha256(content).hexdigest().encode(), 1)


def from_bytes(content: bytes) -> Model:
    stamp = _stamp(content)
    digest = hashlib.sha256(content[: stamp.start(2)] + _BLANK)
    digest.update(memoryview(content)[stamp.end(2) :])
    try:
        arrays = safetensors.numpy.load(content)
    except (safetensors.SafetensorError, *_MALFORMED) as error:
        raise InputError(f"the model file is cut short or altered ({error})") from None
    if digest.hexdigest().encode() != stamp[2]:
        raise InputError("the model file is altered or damaged: its checksum does not match")
    try:
        return unpack_model(arrays)
    except InputError:
        raise
    except _MALFORMED as error:
        raise InputError(f"the model file is malformed ({type(error).__name__}: {error})") from None


def pack_encoding(encoding: Encoding) -> Arrays:
    fields, arrays = encoding.describe()
    return _pack_json(fields) | arrays


def unpack_encoding(arrays: Arrays) -> Encoding:
    return Encoding.restore(_unpack_json(arrays), {name: array for name, array in arrays.items() if name != "json"})


def _stamp(content: bytes) -> re.Match[bytes]:
    size = int.from_bytes(content[:8], "little")
    stamp = _STAMP.search(content, 8, min(8 + size, _HEAD))
    if content[8:9] != b"{" or stamp is None:
        cut = len(content) < 8 + size <= _HEAD or len(content) < 8
        raise InputError("the model file is empty or cut short" if cut else "this is not a Margrave model file")
    if int(stamp[1]) > FORMAT:
        raise InputError(
            f"the model file has the newer format {int(stamp[1])}, and Margrave {__version__} reads up to "
            f"format {FORMAT}; upgrade Margrave"
        )
    if size > MAX_HEADER:
        raise InputError(f"the model file's header is larger than the limit of {MAX_HEADER // 10**6} MB")
    if stamp[2] is None:
        raise InputError("the model file is cut short or altered: it has no checksum")
    return stamp


def unpack_model(arrays: Arrays) -> Model:
    def section(prefix: str) -> Arrays:
        return {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{prefix}.")}

    fields = _unpack_json(section("model"))
    predictor = restore_predictor(fields["predictor"], section("predictor"))
    calibration = Calibration.from_arrays(section("calibration")) if section("calibration") else None
    return Model(unpack_encoding(section("encoding")), predictor, calibration, dict(fields["about"]))


def _pack_json(fields: Mapping[str, Any]) -> Arrays:
    return {"json": np.frombuffer(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode(), np.uint8)}


def _unpack_json(arrays: Arrays) -> Any:
    return json.loads(arrays["json"].tobytes())
