"""Named arrays in shared storage, checked when read, with a bounded cache in front."""

import errno
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xxhash
from cachetools import LRUCache

from margrave.algorithms.rows import Array, Arrays
from margrave.errors import MargraveError, Unreachable
from margrave.settings import CACHE_MB, redact
from margrave.storage import tensors
from margrave.storage.stores import open_store
from margrave.storage.values import Ref

_LASTING = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EINVAL, errno.ENOTDIR, errno.EEXIST}
_ENTRY_BYTES = 2048  # what Python itself needs for a cached part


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


class Blobs:
    """Shared storage at ``url``: a folder, or s3://bucket/prefix. Threads may share one.

    Arrays that were written or read stay in the cache, so nobody may change them afterwards.
    """

    def __init__(self, url: str, cache_mb: float = CACHE_MB) -> None:
        self.url = redact(str(url))
        self._store = open_store(str(url))
        self._cache: LRUCache[BlobRef, tuple[Arrays, int]] = LRUCache(cache_mb * 2**20, lambda entry: entry[1])
        self._lock = threading.Lock()

    def write(self, key: str, parts: Mapping[str, Arrays], *, cache: bool = True) -> dict[str, BlobRef]:
        """Store all parts as the one blob ``key``. With no parts, nothing is stored."""
        total = sum(array.nbytes for arrays in parts.values() for array in arrays.values())
        ready = {part: {name: _plain(array, total) for name, array in arrays.items()} for part, arrays in parts.items()}
        refs, pieces, offset = {}, [], 0
        for part, arrays in ready.items():
            own = tensors.encode(arrays)
            refs[part] = BlobRef(key, offset, sum(piece.nbytes for piece in own), _checksum(own))
            offset += refs[part].size
            pieces += own
        if pieces:
            with self._explained(f"write {key}"):
                self._store.put(key, pieces)
        if cache:
            for part, ref in refs.items():
                self._keep(ref, ready[part])
        return refs

    def read(self, ref: Ref, *, cache: bool = True) -> Arrays:
        """The arrays of one part: C-ordered, aligned and flagged writable."""
        assert isinstance(ref, BlobRef)
        with self._lock:
            if entry := self._cache.get(ref):
                return dict(entry[0])
        with self._explained(f"read {ref.key}"):
            try:
                content = self._store.get(ref.key, ref.offset, ref.size)
            except FileNotFoundError:
                raise MargraveError(f"the blob {ref.key} is missing from {self.url}") from None
        if _checksum([content.data]) != ref.checksum:
            raise MargraveError(f"the blob {ref.key} in {self.url} is damaged: its checksum is not the recorded one")
        arrays = tensors.decode(content)
        if cache:
            self._keep(ref, arrays)
        return dict(arrays)

    def delete(self, keys: Iterable[str]) -> None:
        """Delete those of the blobs that exist."""
        keys = set(keys)
        self.forget(keys)
        with self._explained("delete blobs"):
            self._store.delete(sorted(keys))

    def delete_below(self, prefix: str) -> None:
        """Delete every blob whose key starts with ``prefix/``."""
        self.forget({key for key in self.cached_keys() if key.startswith(f"{prefix}/")})
        with self._explained(f"delete {prefix}"):
            self._store.delete_below(prefix)

    def list_below(self, prefix: str) -> list[tuple[str, int, float]]:
        """The key, size and time of writing of every blob whose key starts with ``prefix/``."""
        with self._explained(f"list {prefix}"):
            return sorted(self._store.list_below(prefix))

    def cached_keys(self) -> set[str]:
        with self._lock:
            return {ref.key for ref in self._cache}

    def forget(self, keys: set[str]) -> None:
        """Drop these blobs from the cache."""
        with self._lock:
            for ref in [ref for ref in self._cache if ref.key in keys]:
                del self._cache[ref]

    def _keep(self, ref: BlobRef, arrays: Arrays) -> None:
        size = ref.size + _ENTRY_BYTES
        if size <= self._cache.maxsize:
            with self._lock:
                self._cache[ref] = (arrays, size)

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except MargraveError:
            raise
        except Exception as error:  # object stores raise their client library's own types
            lasting = isinstance(error, PermissionError | FileNotFoundError) or getattr(error, "errno", 0) in _LASTING
            cause = getattr(error, "strerror", None) or error
            kind = MargraveError if lasting else Unreachable
            raise kind(redact(f"cannot {action} in {self.url}: {cause}")) from error


def _plain(array: Array, blob_bytes: int) -> Array:
    """The array as a read would return it. A view is copied if it would keep much more than the blob alive."""
    if isinstance(array.base, np.ndarray) and array.base.nbytes > 2 * blob_bytes:
        return array.copy()
    return np.require(array, requirements="CAWE")


def _checksum(pieces: Iterable[memoryview]) -> str:
    digest = xxhash.xxh3_64()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()
