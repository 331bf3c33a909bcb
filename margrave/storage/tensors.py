"""The safetensors layout, without copies.

The safetensors package copies every array on the way in and out. Its layout is a length, a JSON header and the
arrays' bytes, so blobs write and view those directly. The package reads what is written here.
"""

import json
import math

import numpy as np

from margrave.algorithms.rows import Array, Arrays

_CODES = {np.dtype(f"<{kind}{size}"): f"{kind.upper()}{8 * size}" for kind in "iu" for size in (1, 2, 4, 8)}
_CODES |= {np.dtype(f"<f{size}"): f"F{8 * size}" for size in (2, 4, 8)} | {np.dtype(bool): "BOOL"}
_TYPES = {code: dtype for dtype, code in _CODES.items()}


def encode(arrays: Arrays) -> list[memoryview]:
    """The pieces of a safetensors file. All but the first are views of the arrays, which must be C-ordered."""
    header, pieces, end = {}, [], 0
    # Widest items first, so that every array is aligned with no padding, which the format forbids.
    for name, array in sorted(arrays.items(), key=lambda item: (-item[1].itemsize, item[0])):
        start, end = end, end + array.nbytes
        header[name] = {"dtype": _CODES[array.dtype], "shape": array.shape, "data_offsets": [start, end]}
        pieces.append(array.reshape(-1).view(np.uint8).data)
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return [memoryview(len(text).to_bytes(8, "little") + text), *pieces]


def decode(content: Array) -> Arrays:
    """View the arrays in the bytes that ``encode`` gave. The caller has checked that they are those bytes."""
    body = 8 + int.from_bytes(content[:8].tobytes(), "little")
    return {
        name: np.frombuffer(
            content, _TYPES[entry["dtype"]], math.prod(entry["shape"]), body + entry["data_offsets"][0]
        ).reshape(entry["shape"])
        for name, entry in json.loads(content[8:body].tobytes()).items()
    }
