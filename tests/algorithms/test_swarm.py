"""MR-HBFO's formulas, on cases small enough to work out on paper."""

import numpy as np
from pytest import approx

from margrave.algorithms.swarm import Swarm, distinct_health, fitness, heading, randomness, step_size, variance_term

BOX = np.array([[-10.0, -10.0], [10.0, 10.0]])


def scored(positions, scores):
    swarm = Swarm.start(np.array(positions, float), BOX)
    swarm.record(np.arange(len(scores)), np.array(scores, float))
    return swarm


def test_step_falls_evenly_to_its_least():
    assert [step_size(3, 1, generation, 4) for generation in (1, 2, 3, 4)] == [2.5, 2, 1.5, 1]


def test_direction_mixes_chance_with_both_bests():
    # 0.25 (4, 0) + 0.75 [1.2 * 0.5 * (0, 5) + 0.5 * 0.8 * (20/3, 2.5)] = (1, 0) + (2, 3) = (3, 3)
    pulls = np.array([[0, 5.0]]), np.array([[20 / 3, 2.5]])
    assert randomness(3, 4) == 0.25
    assert heading(0.25, np.array([[4.0, 0]]), 0.5, 0.8, *pulls)[0] == approx([0.5**0.5] * 2)


def test_a_leader_with_no_pull_still_moves():
    nothing = np.zeros((1, 2))
    assert heading(0, np.array([[3.0, -4]]), 1, 1, nothing, nothing)[0] == approx([0.6, -0.8])


def test_fitness_weighs_accuracy_against_support_vectors():
    assert fitness(0.8, 0.3, 0.9) == approx(0.72 + 0.07)


def test_variance_is_about_the_swarms_mean():
    # The mean is (2, 1).
    assert variance_term(np.array([[0, 0], [2, 3], [4, 0]])) == approx([2.5, 2, 2.5])


def test_a_bacterium_swims_four_times_at_most_and_only_while_it_improves():
    swarm, both = scored([[0, 0], [0, 0]], [0, 0]), np.arange(2)
    swarm.tumble(both, 1, np.random.default_rng(0))
    for move in range(1, 10):
        which = np.flatnonzero(swarm.swims)
        swarm.advance(which, 0.5)
        swarm.record(which, np.array([move, min(move, 2)], float)[which])
    assert np.linalg.norm(swarm.position, axis=1) == approx([2.5, 1.5])
    assert np.linalg.norm(swarm.best_position, axis=1) == approx([2.5, 1])
    assert (swarm.leader.tolist(), swarm.leader_fitness[0]) == (swarm.position[0].tolist(), 5)


def test_moves_stay_in_the_box():
    swarm = scored([[9, 9]] * 20, [0] * 20)
    swarm.tumble(np.arange(20), 1, np.random.default_rng(0))
    swarm.advance(np.arange(20), 100)
    assert np.abs(swarm.position).max() == 10


def test_the_first_half_replaces_the_second_and_the_leader_is_remembered():
    swarm = scored([[0, 0], [1, 1], [2, 2], [3, 3]], [9, 1, 2, 3])
    swarm.reproduce(np.array([0.1, 0.7, 0.2, 0.9]), 4)
    assert swarm.position[:, 0].tolist() == swarm.origin.tolist() == [3, 1, 3, 1]
    assert (swarm.leader.tolist(), swarm.leader_fitness[0]) == ([0, 0], 9)


def test_a_quarter_disperse_and_keep_their_bests():
    swarm = scored(np.zeros((4000, 2)), np.ones(4000))
    moved = swarm.disperse(np.random.default_rng(0))
    assert len(moved) == approx(1000, abs=80)
    assert np.array_equal(np.flatnonzero(swarm.position.any(axis=1)), moved)
    assert swarm.position[moved].std() == approx(20 / 12**0.5, rel=0.05)
    assert not swarm.best_position.any()


def test_near_twins_and_unscored_bacteria_rank_last():
    positions = np.array([[0.0], [0.5], [3], [9]])
    health = distinct_health(positions, np.array([4, 5, 1, -np.inf]), apart=1)
    assert np.argsort(-health).tolist() == [1, 2, 0, 3]
