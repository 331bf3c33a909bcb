"""One pool of threads for the whole process, and a way to stop work that runs on it.

The kernels are serial and release the GIL. numba's own ``parallel=True`` is not used, because its back ends abort
after a fork or under two callers.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, cached_property
from typing import Any, TypeVar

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


class _Batch:
    """The items of one ``spread``, as the threads that share them see it."""

    def __init__(self, work: Callable[[int], None], count: int, threads: int) -> None:
        self.work, self.count, self.threads = work, count, threads
        self.context = copy_context()
        self.started = self.running = 0
        self.errors: list[BaseException] = []


class _Pool:
    """Helpers that take items from open batches while fewer threads are at work than a batch allows."""

    def __init__(self) -> None:
        self.turn = threading.Lock()
        self.offered, self.finished = threading.Condition(self.turn), threading.Condition(self.turn)
        self.open: list[_Batch] = []
        self.helpers = self.busy = 0
        self.counted = threading.local()

    def count(self, change: int) -> None:
        self.busy += change
        if change < 0 and self.open:
            self.offered.notify()

    def share(self, batch: _Batch) -> None:
        with self.turn:
            self.open.append(batch)
            for _ in range(self.helpers, batch.threads):
                threading.Thread(target=self._help, name="margrave", daemon=True).start()
                self.helpers += 1
            self.offered.notify(max(0, min(batch.count - 1, batch.threads - self.busy)))
            try:
                while batch.started < batch.count:
                    self._run_next(batch)
                self.count(-1)
                try:
                    self.finished.wait_for(lambda: not batch.running)
                finally:
                    self.count(1)
            except BaseException as interrupt:
                batch.errors.append(interrupt)

    def _help(self) -> None:
        self.counted.now = True
        with self.turn:
            while True:
                # The oldest batch first: its items are the largest.
                batch = next((batch for batch in self.open if self.busy < batch.threads), None)
                if batch is None:
                    self.offered.wait()
                    continue
                self.busy += 1
                batch.context.copy().run(self._run_next, batch)
                self.busy -= 1
                if not batch.running:
                    self.finished.notify_all()

    def _run_next(self, batch: _Batch) -> None:
        """Called with the lock, which is given up while the item runs."""
        index = batch.started
        batch.started += 1
        batch.running += 1
        if batch.started == batch.count:
            self.open.remove(batch)
        self.turn.release()
        try:
            if not batch.errors:
                with stop_when(lambda: bool(batch.errors)):
                    batch.work(index)
        except BaseException as error:
            batch.errors.append(error)
        finally:
            self.turn.acquire()
            batch.running -= 1


@cache
def _pool(process: int) -> _Pool:
    # Keyed by process id, because a forked child inherits the pool but none of its threads.
    return _Pool()


@contextmanager
def occupied() -> Iterator[None]:
    """Count this thread as at work, so that helpers leave it a core."""
    pool = _pool(os.getpid())
    if getattr(pool.counted, "now", False):
        yield
        return
    pool.counted.now = True
    with pool.turn:
        pool.count(1)
    try:
        yield
    finally:
        pool.counted.now = False
        with pool.turn:
            pool.count(-1)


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
