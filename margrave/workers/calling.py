"""Naming a task function, and calling it with its references opened."""

import inspect
import math
import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from margrave.algorithms.rows import Arrays
from margrave.algorithms.threads import hurry_at
from margrave.errors import MargraveError
from margrave.storage.values import HURRIED, Output, Ref, refs_in

Task = Callable[..., Output]
Load = Callable[[Ref], Arrays]


class Place(NamedTuple):
    """Where a task stands in its job. Its random numbers depend on this alone."""

    seed: int
    path: str
    position: int

    def generator(self) -> np.random.Generator:
        return np.random.default_rng([self.seed % 2**64, self.position, *self.path.encode()])


def name_of(task: Task) -> str:
    name = f"{task.__module__}:{task.__name__}"
    find_task(name)
    return name


@cache
def find_task(name: str) -> Task:
    """Undo ``name_of``. Whoever can write to the ledger can make a worker run Margrave's tasks, and nothing else."""
    module, _, function = name.partition(":")
    if module.startswith(f"{__package__}."):
        with suppress(ModuleNotFoundError):
            task: Any = getattr(import_module(module), function, None)
            returns = inspect.isfunction(task) and task.__annotations__.get("return")
            if returns in (Output, "Output") and task.__module__ == module != __name__:
                return task
    raise MargraveError(f"{name!r} is not a task: that is a function in {__package__} annotated to return Output")


def import_tasks() -> None:
    """Import every task now, so that no job waits for it and a later upgrade cannot mix two versions."""
    for module in pkgutil.walk_packages(import_module(__package__).__path__, f"{__package__}."):
        import_module(module.name)


def call_task(task: Task, arguments: Mapping[str, Any], load: Load, place: Place, deadline: float = math.inf) -> Output:
    opened = {name: _open(value, load) for name, value in arguments.items()}
    if _wants_rng(task):
        opened["rng"] = place.generator()
    with hurry_at(deadline) as hurry:
        output = task(**opened)
    return Output(output.parts, output.facts | {HURRIED: True}) if hurry.noticed else output


class Loading(Sequence[Any]):
    """A list whose references are loaded each time that they are asked for, so that it holds no arrays."""

    def __init__(self, items: Sequence[Any], load: Load) -> None:
        self._items = items
        self._load = load

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return _open(self._items[index], self._load)

    def __iter__(self) -> Iterator[Any]:
        return (_open(item, self._load) for item in self._items)


def _open(value: Any, load: Load) -> Any:
    if isinstance(value, Ref):
        return load(value)
    if isinstance(value, dict):
        return {key: _open(item, load) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return Loading(value, load) if any(refs_in(value)) else [_open(item, load) for item in value]
    return value


@cache
def _wants_rng(task: Task) -> bool:
    return "rng" in inspect.signature(task).parameters
