"""One pool of threads for the whole process, and a way to stop work that runs on it.

The kernels are serial and release the GIL. numba's own ``parallel=True`` is not used, because its back ends abort
after a fork or under two callers.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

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


@cache
def _helpers(process: int, threads: int) -> ThreadPoolExecutor:
    # Keyed by process id, because a forked child inherits the pool but none of its threads.
    return ThreadPoolExecutor(threads - 1, thread_name_prefix="margrave")


def spread(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return ``[function(item) for item in items]``, computed by the caller and by any helper that is idle.

    Calls may nest: the caller never waits for a helper that has not started. The first error stops the others.
    """
    threads = thread_count()
    if threads == 1 or len(items) <= 1:
        return [_checked(function, item) for item in items]

    results: dict[int, R] = {}
    errors: list[BaseException] = []
    waiting = iter(range(len(items)))
    turn = threading.Lock()

    def drain() -> None:
        try:
            with stop_when(errors.__len__):  # type: ignore[arg-type]
                while True:
                    with turn:
                        index = next(waiting, None)
                    if index is None:
                        return
                    results[index] = _checked(function, items[index])
        except BaseException as error:
            errors.append(error)

    pool = _helpers(os.getpid(), threads)
    offers = [pool.submit(copy_context().run, drain) for _ in range(min(threads, len(items)) - 1)]
    drain()
    try:
        for offer in offers:
            if not offer.cancel():
                offer.result()
    except BaseException as error:
        errors.append(error)
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(items))]


def _checked(function: Callable[[T], R], item: T) -> R:
    checkpoint()
    return function(item)
