"""The clock of time limits. It stands still while this process compiles a kernel."""

import threading
import time


class _Clock:
    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._pauses = 0
        self._paused_at = self._lost = 0.0

    def now(self) -> float:
        with self._turn:
            return (self._paused_at if self._pauses else time.monotonic()) - self._lost

    def pause(self) -> None:
        with self._turn:
            if not self._pauses:
                self._paused_at = time.monotonic()
            self._pauses += 1

    def go_on(self) -> None:
        with self._turn:
            self._pauses -= 1
            if not self._pauses:
                self._lost += time.monotonic() - self._paused_at


clock = _Clock()
