"""How fast each worker is, and how long each task of a round will take, from the times of finished tasks."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from margrave.algorithms.rows import Array

SHORTEST = 0.02
"""Seconds below which a task's time is mostly that of the ledger and the storage."""
_SWEEPS = 8


class Pace:
    """Fits log seconds = the round's level + the place's excess - the worker's log speed.

    A *place* is a position in a job's rounds of one function and size, such as the third sub-forest of each layer.
    ``timings`` are as ``Tasks.timings`` gives them, the newest first.
    """

    def __init__(self, timings: Sequence[Any]) -> None:
        self._timings = timings
        self._rounds, of_round = _numbered(task.round_id for task in timings)
        self._places, place = _numbered((task.job_id, task.function, task.tasks, task.position) for task in timings)
        self._workers, worker = _numbered(task.worker for task in timings)
        seconds = np.maximum(np.array([task.seconds for task in timings], float), SHORTEST / 10)
        logs, trust = np.log(seconds), np.minimum(seconds / SHORTEST, 1) ** 4
        self._speed, self._excess = np.zeros(len(self._workers)), np.zeros(len(self._places))
        for _ in range(_SWEEPS):
            self._level = _means(of_round, logs - self._excess[place] + self._speed[worker], trust, 0)
            self._speed = _means(worker, self._level[of_round] + self._excess[place] - logs, trust, 0.05)
            # Tasks of one round count as alike until repeats show otherwise.
            self._excess = _means(place, logs - self._level[of_round] + self._speed[worker], trust, 0.5)

    def speed(self, worker: str) -> float:
        """Of one of its threads, against the usual worker's. One that has not been measured counts as usual."""
        return float(np.exp(self._speed[self._workers[worker]])) if worker in self._workers else 1.0

    def costs(self, job_id: str, function: str, sizes: Sequence[int]) -> Array | None:
        """The seconds that each task of a round takes at speed 1, or None if the job has not yet run the function.

        ``sizes`` are the bytes of each task's own inputs, which stand in where no like round has been timed.
        """
        alike = [task for task in self._timings if (task.job_id, task.function) == (job_id, function)]
        if not alike:
            return None
        level = np.exp(self._level[self._rounds[alike[0].round_id]])
        places = [self._places.get((job_id, function, len(sizes), position)) for position in range(len(sizes))]
        if None not in places:
            return level * np.exp(self._excess[np.array(places)])
        return level * by_size(sizes)


def by_size(sizes: Sequence[int]) -> Array:
    """Costs with a mean of 1, in proportion to the inputs' bytes if every task has inputs of its own."""
    return np.array(sizes) / np.mean(sizes) if all(sizes) else np.ones(len(sizes))


def _numbered(keys: Iterable[Hashable]) -> tuple[dict[Hashable, int], Array]:
    numbers: dict[Hashable, int] = {}
    return numbers, np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def _means(groups: Array, values: Array, weights: Array, doubt: float) -> Array:
    """Each group's weighted mean, drawn toward 0 as if by one more value of the weight ``doubt``."""
    return np.bincount(groups, values * weights) / (np.bincount(groups, weights) + doubt)
