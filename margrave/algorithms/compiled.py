"""The one way in which hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba import types
from numba.core import cgutils, event
from numba.extending import intrinsic

from margrave import __version__
from margrave.algorithms.clock import clock

F = TypeVar("F", bound=Callable[..., Any])

# Without the GIL, so that threads share the cores and a worker's heartbeat goes on. Without numba's runtime, which
# counts references to arrays with atomic operations at every call; so compiled code cannot allocate.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


class _OffTheClock(event.Listener):
    def on_start(self, _: event.Event) -> None:
        clock.pause()

    def on_end(self, _: event.Event) -> None:
        clock.go_on()


event.register("numba:compile", _OffTheClock())


def _jit(function: F, **options: Any) -> F:
    # numba names its cache files after the function, and would keep them when an upgrade changes only what it calls.
    function.__qualname__ += f"_{__version__}"
    try:
        return numba.njit(**_OPTIONS, **options, cache=True)(function)
    except RuntimeError:  # no folder for the cache can be written
        return numba.njit(**_OPTIONS, **options)(function)


def compiled(function: F) -> F:
    """Compile on first use, and keep the machine code on disk."""
    return _jit(function)


def inlined(function: F) -> F:
    """Like ``compiled``, for a step of a hot loop: its code is put where it is called."""
    return _jit(function, forceinline=True)


def compiled_sums(function: F) -> F:
    """Like ``compiled``, but sums may be reordered, which lets them vectorise."""
    return _jit(function, fastmath={"reassoc", "contract", "nsz"})


@intrinsic(prefer_literal=True)
def zeros(typing: Any, count: Any) -> Any:
    """A pointer to a constant number of int64 zeros on the calling function's stack."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory = cgutils.alloca_once(builder, context.get_value_type(types.int64), size=count.literal_value)
        cgutils.memset(builder, memory, context.get_constant(types.intp, 8 * count.literal_value), 0)
        return memory

    return (types.CPointer(types.int64)(count), emit) if isinstance(count, types.IntegerLiteral) else None
