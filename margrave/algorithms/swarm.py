"""Bacterial foraging with the hybrid rules of Hu, Wang, Mao and Liu (2022). Fitness is maximised within a box.

A swarm is moved here and scored elsewhere, so the same rules serve rounds of SVM fits and cheap test functions.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from margrave.algorithms.rows import Array, Arrays

OWN_PULL, SWARM_PULL = 1.2, 0.5
"""c1 and c2."""
DISPERSAL = 0.25
"""p_ed."""
SWIMS = 4
"""ss."""


def step_size(largest: float, smallest: float, generation: int, generations: int) -> float:
    """SS = (SS_max - SS_min) (N_re - n_re) / N_re + SS_min, for n_re from 1."""
    return (largest - smallest) * (generations - generation) / generations + smallest


def randomness(step: int, steps: int) -> float:
    """a = (N_c - n_c) / N_c, for n_c from 1."""
    return (steps - step) / steps


def heading(a: float, random: Array, r1: Array, r2: Array, to_own: Array, to_swarm: Array) -> Array:
    """D / |D|, for D = a D_rand + (1 - a) [c1 r1 (pbest - x) + c2 r2 (gbest - x)]. Where D is 0, D_rand serves."""
    direction = a * random + (1 - a) * (OWN_PULL * r1 * to_own + SWARM_PULL * r2 * to_swarm)
    direction = np.where(direction.any(axis=1, keepdims=True), direction, random)
    return direction / np.linalg.norm(direction, axis=1, keepdims=True)


def fitness(accuracy: Array, support_share: Array, weight: float) -> Array:
    """lambda * accuracy + (1 - lambda) * (1 - the share of rows that are support vectors)."""
    return weight * accuracy + (1 - weight) * (1 - support_share)


def variance_term(values: Array) -> Array:
    """One step's term of FVV: for each bacterium, the mean over the dimensions of (X - the swarm's mean)^2."""
    return ((values - values.mean(axis=0)) ** 2).mean(axis=1)


def distinct_health(positions: Array, values: Array, apart: float) -> Array:
    """A ranking by ``values`` in which whoever is within ``apart`` of a better-ranked position comes after the rest."""
    clear: list[int] = []
    crowded: list[int] = []
    for own in np.argsort(-values, kind="stable").tolist():
        near = np.any(np.linalg.norm(positions[clear] - positions[own], axis=1) < apart)
        (crowded if near or values[own] == -np.inf else clear).append(own)
    return -np.argsort(clear + crowded)


@dataclass
class Swarm:
    """Arrays with a row for each bacterium, then those of the whole swarm. Without a score, fitness is -inf."""

    position: Array
    fitness: Array
    best_position: Array
    best_fitness: Array
    direction: Array
    swims: Array
    """How many more moves it may make in its direction. 0 once a move has not improved it."""
    variance: Array
    """FVV since the last reproduction."""
    origin: Array
    """The bacterium that it was, or was copied from, when the swarm was last scored."""
    leader: Array
    leader_fitness: Array
    """Shape (1,)."""
    box: Array
    """Shape (2, dimensions): the lowest and the highest position."""

    @classmethod
    def start(cls, position: Array, box: Array) -> Self:
        count = len(position)
        now, best = np.full((2, count), -np.inf)
        state = np.zeros_like(position), np.zeros(count, np.int64), np.zeros(count), np.arange(count)
        return cls(position.copy(), now, position.copy(), best, *state, position[0].copy(), np.full(1, -np.inf), box)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(**{name: array.copy() for name, array in arrays.items()})

    def to_arrays(self) -> Arrays:
        return dict(vars(self))

    def tumble(self, which: Array, a: float, rng: np.random.Generator) -> None:
        """Give some bacteria a new direction, and leave to move once and then swim."""
        here = self.position[which]
        r1, r2 = rng.random((2, len(here), 1))
        pulls = self.best_position[which] - here, self.leader - here
        self.direction[which] = heading(a, rng.uniform(-1, 1, here.shape), r1, r2, *pulls)
        self.swims[which] = 1 + SWIMS

    def advance(self, which: Array, step: float) -> None:
        """x += SS D / |D|, within the box."""
        self.position[which] = np.clip(self.position[which] + step * self.direction[which], *self.box)
        self.swims[which] -= 1

    def retreat(self, which: Array) -> None:
        """Send some bacteria back to their best positions. The paper has no such move."""
        self.position[which], self.fitness[which] = self.best_position[which], self.best_fitness[which]

    def record(self, which: Array, scores: Array) -> None:
        """Take in the fitness of some bacteria where they stand, and update the bests. Of equals, the first leads."""
        self.swims[which] *= scores > self.fitness[which]
        self.fitness[which] = scores
        better = self.fitness > self.best_fitness
        self.best_position[better], self.best_fitness[better] = self.position[better], self.fitness[better]
        if self.best_fitness[top := self.best_fitness.argmax()] > self.leader_fitness[0]:
            self.leader, self.leader_fitness[0] = self.best_position[top].copy(), self.best_fitness[top]
        self.origin = np.arange(len(self.origin))

    def reproduce(self, health: Array, count: int) -> int:
        """Make a swarm of ``count``: the healthiest half of that number, which is returned, and then their copies."""
        parents = np.argsort(-health, kind="stable")[: (count + 1) // 2]
        chosen = np.resize(parents, count)
        for field in fields(self)[:-3]:
            setattr(self, field.name, getattr(self, field.name)[chosen])
        self.variance[:] = self.swims[:] = 0
        return len(parents)

    def disperse(self, rng: np.random.Generator) -> Array:
        """Move each bacterium anywhere, with probability p_ed. Returns those that moved."""
        which = np.flatnonzero(rng.random(len(self.position)) < DISPERSAL)
        self.position[which] = rng.uniform(self.box[0], self.box[1], self.position[which].shape)
        self.fitness[which], self.swims[which] = -np.inf, 0
        return which

    def forget(self) -> None:
        """Drop all scores, since those on another sample will not compare with them. The best positions stay."""
        self.fitness[:] = self.best_fitness[:] = self.leader_fitness[:] = -np.inf
