"""Whether this process reaches the same ledger and storage as the one that asks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from margrave import __version__
from margrave.errors import MargraveError, Unreachable, describe
from margrave.storage import queries
from margrave.storage.blobs import BlobRef, Blobs
from margrave.storage.patience import patience
from margrave.storage.site import Site, process_name


def write_probe(blobs: Blobs) -> BlobRef:
    return blobs.write(f"probes/{process_name()}", {"probe": {"x": np.arange(8)}}, cache=False)["probe"]


def storage_outage(blobs: Blobs) -> str | None:
    """Why the storage does not answer, if it does not."""
    try:
        with patience(0):
            blobs.delete([write_probe(blobs).key])
    except MargraveError as error:  # a refusal, such as that of a full disk, is an answer
        return describe(error) if isinstance(error, Unreachable) else None
    return None


def checkup(site: Site, question: dict[str, Any]) -> dict[str, Any]:
    """A worker's answer to `margrave doctor`: its version, and what is wrong with its ledger and its storage."""

    def use_storage() -> None:
        site.blobs.delete([write_probe(site.blobs).key])
        if question["probe"]:
            site.blobs.read(BlobRef.from_json(question["probe"]), cache=False)

    return {
        "version": __version__,
        "database": _fault(lambda: queries.list_members(site.database, "worker")),
        "storage": _fault(use_storage),
    }


def _fault(check: Callable[[], object]) -> str | None:
    try:
        check()
    except Exception as error:
        return describe(error)
    return None
