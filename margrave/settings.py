"""Where the ledger, the broker and the storage are, from the environment."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from margrave.errors import InputError

CACHE_MB = 512.0
LEASE_SECONDS = 30.0
PLACEMENTS = ("queue", "longest", "sca")
"""The ways to deal a round's tasks to workers. The first is the default."""


@dataclass(frozen=True, repr=False)
class Settings:
    database_url: str
    storage_url: str
    broker_url: str | None = None
    """Without a broker, tasks run on the threads of the process that holds the job."""
    lease_seconds: float = LEASE_SECONDS
    cache_mb: float = CACHE_MB

    @classmethod
    def from_environment(cls) -> Self:
        data = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
        home = Path(_text("HOME") or data / "margrave").expanduser().absolute()
        return cls(
            database_url=_text("DATABASE_URL") or f"sqlite:///{home / 'ledger.db'}",
            storage_url=_text("STORAGE_URL") or str(home / "blobs"),
            broker_url=_text("BROKER_URL"),
            lease_seconds=_number("LEASE_SECONDS", LEASE_SECONDS, least=0.5),
            cache_mb=_number("CACHE_MB", CACHE_MB, least=0),
        )


def _text(name: str) -> str | None:
    return os.environ.get(f"MARGRAVE_{name}", "").strip() or None


def _number(name: str, default: float, least: float) -> float:
    text = _text(name)
    try:
        number = default if text is None else float(text)
    except ValueError:
        number = math.nan
    if not least <= number < math.inf:
        raise InputError(f"MARGRAVE_{name} must be a number from {least:g} up, not {text!r}")
    return number
