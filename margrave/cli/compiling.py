"""Saying why the first run is slow."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from numba.core import event

log = logging.getLogger(__name__)

_listening = ContextVar("listening", default=False)


class _Once(event.Listener):
    said = False

    def on_start(self, _: event.Event) -> None:
        if not self.said:
            self.said = True
            log.warning("Compiling the numerical kernels. This happens once; later runs load them from a cache.")

    def on_end(self, _: event.Event) -> None:
        """Nothing more to say."""


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """numba sends this event only for a function that it did not find in its cache. Blocks may be nested."""
    if _listening.get():
        yield
        return
    token = _listening.set(True)
    try:
        with event.install_listener("numba:compile", _Once()):
            yield
    finally:
        _listening.reset(token)
