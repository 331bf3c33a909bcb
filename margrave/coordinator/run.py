"""The handle through which a program starts rounds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from copy import copy
from typing import TYPE_CHECKING, Any, Self

from margrave.algorithms.clock import clock
from margrave.algorithms.rows import Arrays
from margrave.algorithms.threads import spread
from margrave.coordinator.schedule import Schedule, Span
from margrave.storage.values import Dataset, Facts, Held, Ref, Stored
from margrave.workers.calling import Place, Task, call_task

if TYPE_CHECKING:
    from margrave.models.predictors import Predictor

Program = Callable[["Run", Dataset, Any], tuple["Predictor", Facts]]
"""Takes a method's parameters, and returns the predictor with the facts that the job reports."""


class Run(ABC):
    """Starts rounds under a path. A program gives the same model on every kind of run."""

    def __init__(self, seed: int, time_limit: float | None = None) -> None:
        self.seed = seed
        self.schedule = Schedule(time_limit)
        self.path = ""

    def scope(self, name: str, number: int | None = None) -> Self:
        """A run whose rounds are named below ``name`` or ``name-number``."""
        inner = copy(self)
        inner.path = f"{self.path}{name}/" if number is None else f"{self.path}{name}-{number}/"
        return inner

    def timed(self, share: float = 1.0) -> AbstractContextManager[Span]:
        """A block that may use this share of the time left, and is left at the first round for which there is none.

        After it, the span's ``cut`` tells the program to make a model of what it has. Rounds outside always run.
        """
        return self.schedule.span(share, cuts=True)

    def allot(self, share: float) -> AbstractContextManager[Span]:
        """Give the ``timed`` blocks inside this share of the time left."""
        return self.schedule.span(share, cuts=False)

    @abstractmethod
    def map(self, name: str, task: Task, calls: Sequence[Mapping[str, Any]], **shared: Any) -> list[Stored]:
        """Run one round: ``task(**call, **shared)`` for each call, started and returned in that order.

        An argument is a JSON value, a ``Ref``, which the task receives as arrays, or a list of them, which it
        receives as a sequence that loads each item when it is asked for. A task with a parameter ``rng`` is given a
        generator that depends on the seed, the round's path and the task's index alone.
        """

    @abstractmethod
    def load(self, ref: Ref) -> Arrays:
        """Fetch a part, to build the model from it."""

    @abstractmethod
    def keep(self, name: str, arrays: Arrays) -> Ref:
        """Store arrays that the program made, so that tasks can be given them. A replay must make the same ones."""

    @abstractmethod
    def note(self, name: str, **facts: Any) -> None:
        """Attach figures such as ``kkt_gap`` to the finished round ``name``, for people to see."""

    @abstractmethod
    def discard(self, results: Iterable[Stored]) -> None:
        """Free the blobs of results that no later round reads. Their facts, and what is in SQL, stay."""


class MemoryRun(Run):
    """Runs tasks on this process's threads and records nothing."""

    def map(self, name: str, task: Task, calls: Sequence[Mapping[str, Any]], **shared: Any) -> list[Stored]:
        deadline = clock.now() + self.schedule.allowance()

        def call(index: int) -> Stored:
            place = Place(self.seed, self.path + name, index)
            output = call_task(task, {**calls[index], **shared}, self.load, place, deadline)
            return Stored({part: Held(arrays) for part, arrays in output.parts.items()}, output.facts)

        with self.schedule.cutting():
            results = spread(call, range(len(calls)))
        self.schedule.notice(results)
        return results

    def load(self, ref: Ref) -> Arrays:
        assert isinstance(ref, Held)
        return ref.arrays

    def keep(self, name: str, arrays: Arrays) -> Ref:
        return Held(arrays)

    def note(self, name: str, **facts: Any) -> None:
        """Nobody is watching."""

    def discard(self, results: Iterable[Stored]) -> None:
        """Memory is freed when the program lets go of a result."""
