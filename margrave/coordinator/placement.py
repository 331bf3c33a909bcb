"""Which worker probably has a task's inputs in its cache. This is a hint: any worker may take any task."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from margrave.storage.blobs import BlobRef
from margrave.storage.values import refs_in

LEAST_BYTES = 2**18
LEAST_SHARE = 0.7


def input_bytes(call: Mapping[str, Any]) -> int:
    return sum(ref.size for ref in refs_in(dict(call)) if isinstance(ref, BlobRef))


class Placement:
    def __init__(self) -> None:
        self._holders: dict[BlobRef, str] = {}

    def learn(self, worker: str, values: Any) -> None:
        """``worker`` has just read or written the references in ``values``."""
        self._holders.update({ref: worker for ref in refs_in(values) if isinstance(ref, BlobRef)})

    def forget(self, refs: Iterable[BlobRef]) -> None:
        for ref in refs:
            self._holders.pop(ref, None)

    def holder(self, call: Mapping[str, Any]) -> str | None:
        """The worker that holds most of the call's inputs, if they are large.

        A preference bends the order in which tasks start, longest first, so it has to save something.
        """
        held = Counter[str | None]()
        for ref in refs_in(dict(call)):
            if isinstance(ref, BlobRef):
                held[self._holders.get(ref)] += ref.size
        needed = max(LEAST_BYTES, LEAST_SHARE * held.total())
        return next((worker for worker, size in held.items() if size >= needed), None)
