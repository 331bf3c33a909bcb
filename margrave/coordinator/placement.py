"""Which worker probably has a task's inputs in its cache. This is a hint: any worker may take any task."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from margrave.storage.blobs import BlobRef
from margrave.workers.calling import refs_in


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
        """The worker that holds the most bytes of the call's inputs."""
        held = Counter[str]()
        for ref in refs_in(dict(call)):
            if isinstance(ref, BlobRef) and ref in self._holders:
                held[self._holders[ref]] += ref.size
        return max(held, key=held.__getitem__, default=None)
