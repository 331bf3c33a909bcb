"""MR-HBFO beside plain bacterial foraging, and pygmo's particle swarm and genetic algorithm, on five test functions.

    python -m benchmarks.swarm [--runs N] [FUNCTION]...

The sizes are the paper's: 30 dimensions, 100 individuals, and 2,000 iterations (N_c = 100, N_re = 5, N_ed = 4). Swims
cost evaluations too, so pygmo's algorithms get as many generations as match the most that any foraging run used.
Plain BFO is run with each of three step sizes, and its best mean is shown. Cells are mean (best) of the minima found.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numba
import numpy as np
import pygmo

from margrave.algorithms.swarm import Swarm, randomness, step_size, variance_term

DIMENSIONS, SIZE, STEPS, GENERATIONS, DISPERSALS = 30, 100, 100, 5, 4
LARGEST_STEP, SMALLEST_STEP, PLAIN_STEPS = 0.05, 0.0005, (0.05, 0.005, 0.0005)
"""As shares of the box's width."""


@numba.njit(cache=True, fastmath=True)
def value(kind: int, x: np.ndarray) -> float:
    if kind == 0:
        return (x**2).sum()
    if kind == 1:
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
    if kind == 2:
        return (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum()
    if kind == 3:
        return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt((x**2).mean())) - np.exp(np.cos(2 * np.pi * x).mean())
    return 1 + (x**2).sum() / 4000 - np.cos(x / np.sqrt(np.arange(1, len(x) + 1))).prod()


@numba.njit(cache=True)
def values(kind: int, positions: np.ndarray) -> np.ndarray:
    return np.array([value(kind, x) for x in positions])


@dataclass
class Function:
    """In the form that pygmo asks for."""

    kind: int
    reach: float

    def fitness(self, x: np.ndarray) -> tuple[float]:
        return (value(self.kind, x),)

    def get_bounds(self) -> tuple[list[float], list[float]]:
        return [-self.reach] * DIMENSIONS, [self.reach] * DIMENSIONS


FUNCTIONS = {
    name: Function(kind, reach)
    for kind, (name, reach) in enumerate(
        {"Sphere": 100, "Rosenbrock": 30, "Rastrigin": 5.12, "Ackley": 32, "Griewank": 600}.items()
    )
}


def forage(function: Function, seed: int, health: str, plain_step: float | None = None) -> tuple[float, int]:
    """The least value found, and the evaluations. ``health`` is what reproduction ranks by."""
    rng, box, everyone = np.random.default_rng(seed), np.array(function.get_bounds()), np.arange(SIZE)
    swarm, spent = Swarm.start(rng.uniform(*box, (SIZE, DIMENSIONS)), box), 0

    def score(which: np.ndarray) -> None:
        nonlocal spent
        spent += len(which)
        swarm.record(which, -values(function.kind, swarm.position[which]) if len(which) else np.empty(0))

    score(everyone)
    for _ in range(DISPERSALS):
        for generation in range(1, GENERATIONS + 1):
            size = 2 * function.reach * (plain_step or step_size(LARGEST_STEP, SMALLEST_STEP, generation, GENERATIONS))
            total = np.zeros(SIZE)
            for step in range(1, STEPS + 1):
                if health == "best":
                    swarm.retreat(everyone)
                swarm.tumble(everyone, 1 if plain_step else randomness(step, STEPS), rng)
                while len(swimming := np.flatnonzero(swarm.swims)):
                    swarm.advance(swimming, size)
                    score(swimming)
                swarm.variance += variance_term(swarm.position if health == "position" else swarm.fitness[:, None])
                total += swarm.fitness
            swarm.reproduce({"best": swarm.best_fitness, "sum": total}.get(health, swarm.variance), SIZE)
        score(swarm.disperse(rng))
    return -swarm.leader_fitness[0], spent


def evolve(function: Function, seed: int, algorithm: Callable[..., object], evaluations: int) -> float:
    population = pygmo.population(pygmo.problem(function), SIZE, seed=seed)
    return pygmo.algorithm(algorithm(gen=evaluations // SIZE, seed=seed)).evolve(population).champion_f[0]


def contest(name: str, runs: int) -> str:
    function, seeds = FUNCTIONS[name], range(runs)
    rules = [("position",), ("fitness",), ("best",), *(("sum", step) for step in PLAIN_STEPS)]
    foraged = np.array([[forage(function, seed, *rule) for seed in seeds] for rule in rules])
    minima, spent = foraged[..., 0], int(foraged[..., 1].max())
    peers = [[evolve(function, seed, algorithm, spent) for seed in seeds] for algorithm in (pygmo.pso, pygmo.sga)]
    columns = [*minima[:3], min(minima[3:], key=np.mean), *peers]
    return f"| {name} | {' | '.join(f'{np.mean(own):.2g} ({np.min(own):.2g})' for own in columns)} | {spent:,} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("functions", nargs="*", default=list(FUNCTIONS), metavar="function", help=", ".join(FUNCTIONS))
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    print("| Function | FVV of position | FVV of fitness | Our rules | Plain BFO | PSO | GA | Evaluations |")
    print("| --- " * 8 + "|")
    with ProcessPoolExecutor() as pool:
        for line in pool.map(contest, arguments.functions, [arguments.runs] * len(arguments.functions)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
