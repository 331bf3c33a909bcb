"""Riding out a server's absence. Running jobs and tasks wait for it; one-off commands report it at once."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from margrave.algorithms.threads import checkpoint
from margrave.errors import Unreachable

T = TypeVar("T")

PATIENCE_SECONDS = 600.0

log = logging.getLogger(__name__)
_seconds: ContextVar[float] = ContextVar("patience", default=0.0)


@contextmanager
def patience(seconds: float = PATIENCE_SECONDS) -> Iterator[None]:
    """Let each call of ``persist`` inside keep trying for this long."""
    token = _seconds.set(seconds)
    try:
        yield
    finally:
        _seconds.reset(token)


def persist(action: Callable[[], T], most_seconds: float = PATIENCE_SECONDS) -> T:
    """Call ``action``, again and again while it raises ``Unreachable``. It must be safe to repeat."""
    seconds = min(_seconds.get(), most_seconds)
    try:
        return action()
    except Unreachable as error:
        if not seconds:
            raise
        log.warning("%s; trying again for up to %.0f s", error, seconds)

    import tenacity

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Unreachable),
        stop=tenacity.stop_after_delay(seconds),
        wait=tenacity.wait_random_exponential(multiplier=0.1, max=1),
        before=lambda _: checkpoint(),
        reraise=True,
    )(action)
