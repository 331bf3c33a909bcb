"""Named arrays in shared storage, checked when read, with a bounded cache in front."""

import errno
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import xxhash

from margrave.algorithms.rows import Array, Arrays
from margrave.errors import MargraveError, Unreachable, redact
from margrave.settings import CACHE_MB
from margrave.storage import tensors
from margrave.storage.cache import Cache
from margrave.storage.patience import PATIENCE_SECONDS, persist
from margrave.storage.stores import open_store
from margrave.storage.values import Ref

T = TypeVar("T")

_REFUSALS = (PermissionError, FileNotFoundError, MemoryError)
_LASTING = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EINVAL, errno.ENOTDIR, errno.EEXIST}


@dataclass(frozen=True)
class BlobRef(Ref):
    """One part of a blob: a safetensors file of ``size`` bytes at ``offset``."""

    key: str
    offset: int
    size: int
    checksum: str

    def to_json(self) -> list[Any]:
        return [self.key, self.offset, self.size, self.checksum]

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Self:
        return cls(*fields)


class Spoilt(MargraveError):
    """A blob is missing or damaged."""

    def __init__(self, message: str, ref: BlobRef) -> None:
        super().__init__(message)
        self.ref = ref


class Blobs:
    """Shared storage at ``url``: a folder, or s3://bucket/prefix. Threads may share one.

    Arrays that were written or read stay in the cache, so nobody may change them afterwards.
    """

    def __init__(self, url: str, cache_mb: float = CACHE_MB) -> None:
        self.url = str(url)
        self.most_patience = PATIENCE_SECONDS
        """The longest that a call waits for the storage, however patient its caller is."""
        self.cache = Cache(cache_mb)
        self._store = open_store(str(url))

    def write(self, key: str, parts: Mapping[str, Arrays], *, cache: bool = True) -> dict[str, BlobRef]:
        """Store all parts as the one blob ``key``. With no parts, nothing is stored."""
        total = sum(array.nbytes for arrays in parts.values() for array in arrays.values())
        ready = {part: {name: _plain(array, total) for name, array in arrays.items()} for part, arrays in parts.items()}
        refs, pieces, offset = {}, [], 0
        for part, arrays in ready.items():
            own = tensors.encode(arrays)
            refs[part] = BlobRef(key, offset, sum(piece.nbytes for piece in own), checksum(own))
            offset += refs[part].size
            pieces += own
        if pieces:
            self._do(f"write {key}", lambda: self._store.put(key, pieces))
        if cache:
            for part, ref in refs.items():
                self.cache.put(ref, ready[part])
        return refs

    def read(self, ref: Ref, *, cache: bool = True) -> Arrays:
        """The arrays of one part: C-ordered, aligned and flagged writable."""
        assert isinstance(ref, BlobRef)
        if (arrays := self.cache.get(ref)) is not None:
            return arrays
        content = self._do(f"read {ref.key}", lambda: self._fetch(ref))
        if checksum([content.data]) != ref.checksum:
            raise Spoilt(f"the blob {ref.key} in {self.url} is damaged: its checksum is not the recorded one", ref)
        arrays = tensors.decode(content)
        if cache:
            self.cache.put(ref, arrays)
        return arrays

    def delete(self, keys: Iterable[str]) -> None:
        """Delete those of the blobs that exist."""
        unwanted = set(keys)
        self.cache.forget(lambda ref: isinstance(ref, BlobRef) and ref.key in unwanted)
        self._do("delete blobs", lambda: self._store.delete(sorted(unwanted)))

    def delete_below(self, prefix: str) -> None:
        """Delete every blob whose key starts with ``prefix/``."""
        self.cache.forget(lambda ref: isinstance(ref, BlobRef) and ref.key.startswith(f"{prefix}/"))
        self._do(f"delete {prefix}", lambda: self._store.delete_below(prefix))

    def list_below(self, prefix: str) -> list[tuple[str, int, float]]:
        """The key, size and time of writing of every blob whose key starts with ``prefix/``."""
        return self._do(f"list {prefix}", lambda: sorted(self._store.list_below(prefix)))

    def _fetch(self, ref: BlobRef) -> Array:
        try:
            return self._store.get(ref.key, ref.offset, ref.size)
        except FileNotFoundError:
            raise Spoilt(f"the blob {ref.key} is missing from {self.url}", ref) from None

    def _do(self, what: str, action: Callable[[], T]) -> T:
        def explained() -> T:
            try:
                return action()
            except MargraveError:
                raise
            except Exception as error:  # object stores raise their client library's own types
                lasting = isinstance(error, _REFUSALS) or getattr(error, "errno", None) in _LASTING
                cause = getattr(error, "strerror", None) or error
                kind = MargraveError if lasting else Unreachable
                raise kind(redact(f"cannot {what} in {self.url}: {cause}")) from error

        return persist(explained, self.most_patience)


def _plain(array: Array, blob_bytes: int) -> Array:
    """The array as a read would return it. A view is copied if it would keep much more than the blob alive."""
    if isinstance(array.base, np.ndarray) and array.base.nbytes > 2 * blob_bytes:
        return array.copy()
    return np.require(array, requirements=["C", "A", "W"])


def checksum(pieces: Iterable[memoryview]) -> str:
    digest = xxhash.xxh3_64()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()
