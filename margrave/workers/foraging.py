"""MR-HBFO's tasks: those that move a swarm over (log2 C, log2 gamma), and the one that merges its scores.

A move's facts have each bacterium's ``settings``, and the ``origins`` whose last fits they may start from.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from margrave.algorithms.rows import Array, Arrays
from margrave.algorithms.swarm import Swarm, distinct_health, fitness, randomness, variance_term
from margrave.storage.values import SWARM, Output
from margrave.workers.trials import advantage

GOLDEN = (5**0.5 - 1) / 2


def scatter(box: list[list[float]], bacteria: int, even: bool, rng: np.random.Generator) -> Output:
    """A new swarm: at random, or ``even`` on a lattice that is shifted at random."""
    low, high = corners = np.array(box)
    places = rng.random((bacteria, len(low)))
    if even:
        places = (places[0] + np.outer(np.arange(bacteria), [1 / bacteria, GOLDEN][: len(low)])) % 1
    return _moved(Swarm.start(low + (high - low) * places, corners))


def breed(swarm: Arrays, bacteria: int, size: float, grown: bool, rng: np.random.Generator) -> Output:
    """The fittest that are a step apart are copied. On the same sample, all tumble and some are dispersed.

    If the sample has ``grown``, the parents are scored again where they were best, and their copies move up the last
    axis, since more rows bear a closer fit.
    """
    state = Swarm.from_arrays(swarm)
    parents = state.reproduce(distinct_health(state.best_position, state.best_fitness, size), bacteria)
    movers = np.arange(parents if grown else 0, bacteria)
    state.retreat(np.arange(bacteria))
    state.tumble(movers, 1, rng)
    if grown:
        state.direction[movers] = np.eye(len(state.leader))[-1]
    state.advance(movers, size)
    if grown:
        state.forget()
    else:
        state.disperse(rng)
    return _moved(state)


def swim(swarm: Arrays, size: float, a: float, rng: np.random.Generator) -> Output:
    """One move each: on, if the last move paid; otherwise a tumble from its best position."""
    state = Swarm.from_arrays(swarm)
    stopped = np.flatnonzero(state.swims == 0)
    state.retreat(stopped)
    state.tumble(stopped, a, rng)
    state.advance(np.arange(len(state.swims)), size)
    return _moved(state)


def wander(swarm: Arrays, size: float, steps: int, reproduce: bool, disperse: bool, rng: np.random.Generator) -> Output:
    """The paper's moves between two fits: reproduction by FVV, dispersal, and a whole chemotaxis loop."""
    state = Swarm.from_arrays(swarm)
    everyone = np.arange(len(state.swims))
    if reproduce:
        state.reproduce(state.variance, len(everyone))
    if disperse:
        state.disperse(rng)
    for step in range(1, steps + 1):
        state.tumble(everyone, randomness(step, steps), rng)
        state.advance(everyone, size)
        state.variance += variance_term(state.position)
    return _moved(state)


def merge(
    swarm: Arrays,
    trials: Sequence[Arrays],
    scores: list[dict[str, Any]],
    weight: float,
    rows: int,
    earlier: Arrays | None,
    given: Arrays | None,
) -> Output:
    """Update the bests. A trial that was cut has no fitness.

    The part ``evidence`` has the leader's ``gain``, and adds the trials' marks to the ``earlier`` ones. The facts
    compare the leader with the trial of the ``given`` setting.
    """
    state = Swarm.from_arrays(swarm)
    accuracy, share, cut = (np.array([own[name] for own in scores]) for name in ("accuracy", "support_share", "cut"))
    values = np.where(cut, -np.inf, fitness(accuracy, share, weight))
    new_leader = values.max() > state.leader_fitness[0]
    state.record(np.arange(len(values)), values)

    evidence = dict(earlier or {"support": np.zeros(1, np.int32), "idle": np.zeros(1, np.int32)})
    for at in np.flatnonzero(~cut).tolist():
        evidence |= {name: evidence[name] + trials[at][name] for name in ("support", "idle")}
    if new_leader:
        evidence["gain"] = trials[int(values.argmax())]["gain"]
    facts: dict[str, Any] = {"cut": int(cut.sum()), "leader": None}
    if np.isfinite(state.leader_fitness[0]):
        facts |= {"leader": _settings(state.leader[None])[0].tolist(), "accuracy": float(evidence["gain"].sum())}
        facts["advantage"] = given and list(advantage(evidence["gain"], given["gain"]))

    count = len(values)
    table = {"bacterium": np.arange(count), "accuracy": accuracy, "support_share": share}
    leaders = np.tile(state.leader, (count, 1)), np.repeat(state.leader_fitness, count)
    for prefix, (position, value) in {
        "": (state.position, values),
        "best_": (state.best_position, state.best_fitness),
        "swarm_": leaders,
    }.items():
        c, gamma = np.column_stack([_settings(position), np.full(count, np.nan)]).T[:2].copy()
        table |= {
            f"{prefix}c": c,
            f"{prefix}gamma": gamma,
            f"{prefix}fitness": np.where(value > -np.inf, value, np.nan),
        }
    parts = {"state": state.to_arrays(), "evidence": evidence, SWARM: table | {"sample_rows": np.full(count, rows)}}
    return Output(parts, facts)


def _settings(positions: Array) -> Array:
    """To three digits, so that whoever reads a setting can type it."""
    return np.array([[float(f"{value:.3g}") for value in row] for row in np.exp2(positions)])


def _moved(state: Swarm) -> Output:
    facts = {"settings": _settings(state.position).tolist(), "origins": state.origin.tolist()}
    return Output({"state": state.to_arrays()}, facts)
