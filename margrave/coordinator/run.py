"""The handle through which a program starts rounds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from typing import Any, Self

from margrave.algorithms.rows import Arrays
from margrave.algorithms.threads import spread
from margrave.storage.values import Held, Output, Ref, Stored

Task = Callable[..., Output]


class Run(ABC):
    """Starts rounds under a path. A program gives the same model on every kind of run."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.path = ""

    def scope(self, name: str, number: int | None = None) -> Self:
        """A run whose rounds are named below ``name`` or ``name-number``."""
        inner = copy(self)
        inner.path = f"{self.path}{name}/" if number is None else f"{self.path}{name}-{number}/"
        return inner

    @abstractmethod
    def map(self, name: str, task: Task, calls: Sequence[Mapping[str, Any]], **shared: Any) -> list[Stored]:
        """Run one round: ``task(**call, **shared)`` for each call, started and returned in that order.

        An argument is a JSON value, a ``Ref``, which the task receives as arrays, or a list of them, which it
        receives as a sequence that loads each item when it is asked for.
        """

    @abstractmethod
    def load(self, ref: Ref) -> Arrays:
        """Fetch a part, to build the model from it."""

    @abstractmethod
    def note(self, name: str, **facts: Any) -> None:
        """Attach figures such as ``kkt_gap`` to the finished round ``name``, for people to see."""

    @abstractmethod
    def discard(self, results: Iterable[Stored]) -> None:
        """Free the blobs of results that no later round reads. Their facts, and what is in SQL, stay."""


class MemoryRun(Run):
    """Runs tasks on this process's threads and records nothing."""

    def map(self, name: str, task: Task, calls: Sequence[Mapping[str, Any]], **shared: Any) -> list[Stored]:
        def call(own: Mapping[str, Any]) -> Stored:
            output = task(**{key: self._open(value) for key, value in {**own, **shared}.items()})
            return Stored({part: Held(arrays) for part, arrays in output.parts.items()}, output.facts)

        return spread(call, calls)

    def load(self, ref: Ref) -> Arrays:
        assert isinstance(ref, Held)
        return ref.arrays

    def note(self, name: str, **facts: Any) -> None:
        """Nobody is watching."""

    def discard(self, results: Iterable[Stored]) -> None:
        """Memory is freed when the program lets go of a result."""

    def _open(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._open(item) for item in value]
        return self.load(value) if isinstance(value, Ref) else value
