"""One process's hold on the ledger and the shared storage."""

import os
import re
import secrets
import socket
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from margrave.algorithms.rows import Arrays
from margrave.settings import Settings
from margrave.storage import packs
from margrave.storage.blobs import Blobs
from margrave.storage.ledger import Ledger
from margrave.storage.ledger.tasks import Claim
from margrave.storage.values import Ref


def process_name() -> str:
    """A name that no other process has had, and that tells people where to look."""
    return f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"


def job_folder(job_id: str) -> str:
    """Where the blobs of a job's tasks are."""
    return f"jobs/{job_id}"


def is_task_output(key: str) -> bool:
    return bool(re.fullmatch(rf"{job_folder('[^/]+')}/\d+-\d+", key))


def model_folder(job_id: str) -> str:
    return f"models/{job_id}"


class Site:
    """Sends each part to its place: support sets, swarms and their like to SQL, and the rest to blobs."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.blobs = Blobs(settings.storage_url, settings.cache_mb)
        self.ledger = Ledger(settings.database_url)
        self.database = self.ledger.database

    @classmethod
    def from_environment(cls, **changes: Any) -> Self:
        return cls(replace(Settings.from_environment(), **changes))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def sign(self) -> None:
        """Note in the storage that this ledger uses it. Call this before writing anything for a new job."""
        self.blobs.write(f"ledgers/{self.ledger.identity()}", {"signature": {"x": np.zeros(1)}}, cache=False)

    def signatures(self) -> set[str]:
        """The ledgers that have used the storage."""
        return {key.removeprefix("ledgers/").partition(".")[0] for key, _, _ in self.blobs.list_below("ledgers")}

    def store(self, claim: Claim, parts: Mapping[str, Arrays]) -> dict[str, Ref]:
        """Write an attempt's output, where no other attempt writes."""
        key = f"{job_folder(claim.job_id)}/{claim.id}-{claim.attempt}"
        packed = {name: packs.typed(name, parts[name]) for name in parts if name in packs.COLUMNS}
        refs: dict[str, Ref] = {**self.blobs.write(key, {name: parts[name] for name in parts if name not in packed})}
        for name, arrays in packed.items():
            refs[name], pieces = packs.pack(name, arrays, claim.id, claim.attempt)
            self.ledger.tasks.add_pack(claim, name, pieces)
            self.blobs.cache.put(refs[name], arrays)
        return refs

    def load(self, ref: Ref) -> Arrays:
        if not isinstance(ref, packs.PackRef):
            return self.blobs.read(ref)
        if (arrays := self.blobs.cache.get(ref)) is None:
            arrays = packs.unpack(ref, self.ledger.tasks.pack(ref.task_id, ref.attempt, ref.part))
            self.blobs.cache.put(ref, arrays)
        return arrays
