"""One pool of threads for the whole process, and a way to stop work that runs on it.

The kernels are serial and release the GIL. numba's own ``parallel=True`` is not used, because its back ends abort
after a fork or under two callers.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar

from margrave.algorithms.clock import clock

T = TypeVar("T")
R = TypeVar("R")

_limit: ContextVar[int | None] = ContextVar("limit", default=None)
_stops: ContextVar[tuple[Callable[[], bool], ...]] = ContextVar("stops", default=())


class Stopped(BaseException):
    """The work was called off. Like KeyboardInterrupt, it is no fault of the code that it passes through."""


def cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """The number of threads that ``spread`` may use here."""
    return _limit.get() or cores()


@contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Let each ``spread`` inside use up to ``count`` threads; None means all cores."""
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)


@contextmanager
def stop_when(called_off: Callable[[], bool]) -> Iterator[None]:
    """Make ``checkpoint`` inside raise once ``called_off()`` is true. It is asked often, so keep it cheap."""
    token = _stops.set((*_stops.get(), called_off))
    try:
        yield
    finally:
        _stops.reset(token)


def checkpoint() -> None:
    """Raise ``Stopped`` if the work was called off. Long computations call this between blocks."""
    for called_off in _stops.get():
        if called_off():
            raise Stopped


@dataclass
class Hurry:
    deadline: float
    """By ``clock``."""
    noticed: bool = False


_hurry: ContextVar[Hurry | None] = ContextVar("hurry", default=None)


@contextmanager
def hurry_at(deadline: float) -> Iterator[Hurry]:
    """Make ``hurried`` inside true from the deadline on."""
    token = _hurry.set(hurry := Hurry(deadline))
    try:
        yield hurry
    finally:
        _hurry.reset(token)


def seconds_left() -> float:
    hurry = _hurry.get()
    return hurry.deadline - clock.now() if hurry and hurry.deadline < math.inf else math.inf


def hurried() -> bool:
    """Whether time is up. Ask only with work left to do, and then return what there is, without that work."""
    if seconds_left() > 0 or not (hurry := _hurry.get()):
        return False
    hurry.noticed = True
    return True


class _Batch:
    """The items of one ``spread``, as the threads that share them see it."""

    def __init__(self, work: Callable[[int], None], count: int, threads: int) -> None:
        self.work, self.count, self.threads = work, count, threads
        errors: list[BaseException] = []
        self.errors = errors
        self.context = copy_context()
        self.context.run(_stops.set, (*_stops.get(), lambda: bool(errors)))  # no cycle through self to hold arrays
        self.started = self.helping = 0

    def run(self, index: int) -> None:
        try:
            self.context.copy().run(self.work, index)
        except BaseException as error:
            self.errors.append(error)


class _Pool:
    """Helpers that take items from open batches while fewer threads are at work than a batch allows.

    Ctrl-C can reach a caller between any two lines, so what it shares with helpers is a set or is set right at its end.
    """

    def __init__(self) -> None:
        self.turn = threading.RLock()
        self.offered, self.finished = threading.Condition(self.turn), threading.Condition(self.turn)
        self.open: dict[_Batch, None] = {}
        self.busy: set[int] = set()
        self.helpers = 0

    def rest(self) -> None:
        with self.turn:
            self.busy.discard(threading.get_ident())
            self.offered.notify(len(self.open))

    def share(self, batch: _Batch) -> None:
        try:
            with self.turn:
                self.open[batch] = None
                while self.helpers < batch.threads:
                    threading.Thread(target=self._help, name="margrave", daemon=True).start()
                    self.helpers += 1
                self.offered.notify(max(0, min(batch.count - 1, batch.threads - len(self.busy))))
            while (index := self._claim(batch)) is not None:
                batch.run(index)
            self._wait(batch)
        except BaseException as interrupt:
            # Helpers must be out of the caller's arrays before it lets go of them.
            batch.errors.insert(0, interrupt)
            self._wait(batch)

    def _claim(self, batch: _Batch) -> int | None:
        with self.turn:
            if batch.started + 1 >= batch.count or batch.errors:
                self.open.pop(batch, None)
            batch.started += 1
            return batch.started - 1 if batch.started <= batch.count and not batch.errors else None

    def _wait(self, batch: _Batch) -> None:
        with self.turn:
            self.open.pop(batch, None)
            if batch.helping:
                self.rest()
                self.finished.wait_for(lambda: not batch.helping)
            self.busy.add(threading.get_ident())

    def _help(self) -> None:
        while True:
            self._help_once()

    def _help_once(self) -> None:
        with self.turn:
            # The oldest batch first: its items are the largest.
            while not (batch := next((batch for batch in self.open if len(self.busy) < batch.threads), None)):
                self.offered.wait()
            if (index := self._claim(batch)) is None:
                return
            batch.helping += 1
            self.busy.add(threading.get_ident())
        batch.run(index)
        with self.turn:
            batch.helping -= 1
            self.busy.discard(threading.get_ident())
            if not batch.helping and batch not in self.open:
                self.finished.notify_all()


@cache
def _pool(process: int) -> _Pool:
    # Keyed by process id, because a forked child inherits the pool but none of its threads.
    return _Pool()


@contextmanager
def occupied() -> Iterator[None]:
    """Count this thread as at work, so that helpers leave it a core."""
    pool = _pool(os.getpid())
    if threading.get_ident() in pool.busy:
        yield
        return
    try:
        pool.busy.add(threading.get_ident())
        yield
    finally:
        pool.rest()


def spread(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return ``[function(item) for item in items]``, started in order by the caller and by helpers on idle cores.

    Calls may nest. The first error stops the other items.
    """
    threads = thread_count() if len(items) > 1 else 1
    if threads == 1:
        return [_checked(function, item) for item in items]
    results: dict[int, R] = {}

    def work(index: int) -> None:
        results[index] = _checked(function, items[index])

    batch = _Batch(work, len(items), threads)
    with occupied():
        _pool(os.getpid()).share(batch)
    if batch.errors:
        raise batch.errors[0]
    return [results[index] for index in range(len(items))]


def _checked(function: Callable[[T], R], item: T) -> R:
    checkpoint()
    return function(item)


class _SerialBlas:
    """Keeps BLAS on one thread while anybody is inside, since its own threads would fight ours for the cores."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._inside = 0

    @cached_property
    def _libraries(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._turn:
            if not self._inside:
                self._limit = self._libraries.limit(limits=1)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._inside -= 1
            if not self._inside:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()
