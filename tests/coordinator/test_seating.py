from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from margrave import __version__
from margrave.algorithms.sine_cosine import balance
from margrave.coordinator.pace import Pace
from margrave.coordinator.seating import Seating
from margrave.storage import codec
from margrave.storage.blobs import BlobRef
from margrave.storage.ledger.rounds import Plan
from margrave.storage.ledger.tasks import Seat
from tests.support.servers import wait_until

WORKERS = [{"name": name, "threads": 1, "busy": 0, "fault": None} for name in ("fast", "slow")]


def test_the_search_comes_near_the_best_split():
    rng, splits, ratios = np.random.default_rng(0), np.array([*product(range(3), repeat=7)]), []
    for _ in range(20):
        costs, capacities, loads = rng.uniform(1, 4, 7), rng.uniform(1, 3, 3), rng.uniform(0, 2, 3)
        plans = np.vstack([balance(costs, capacities, loads, np.full(7, -1), rng), splits])
        ends = (np.stack([(plans == worker) @ costs for worker in range(3)], 1) + loads) / capacities
        ratios.append(ends[0].max() / ends[1:].max(1).min())
    assert np.mean(ratios) < 1.04 and max(ratios) < 1.15


def test_tasks_stay_with_their_inputs_as_far_as_the_balance_allows():
    rng, holders = np.random.default_rng(0), np.array([1, 1, 0, 0, 1, 0])
    assert list(balance(np.ones(6), np.ones(2), np.zeros(2), holders, rng)) == list(holders)
    assert list(np.bincount(balance(np.ones(6), np.ones(2), np.zeros(2), np.zeros(6, int), rng))) == [3, 3]


def test_speeds_and_costs_are_told_apart():
    rng, speeds, costs, timings = np.random.default_rng(0), {"a": 3, "b": 1, "c": 2}, np.tile([1, 1, 4], 3), []
    for round_id, (position, cost) in product(range(5, 0, -1), enumerate(costs)):
        worker = rng.choice(list(speeds))
        place = {"job_id": "j", "function": "f", "tasks": 9, "round_id": round_id, "position": position}
        timings.append(SimpleNamespace(**place, worker=worker, seconds=round_id * cost / speeds[worker]))
    pace = Pace(timings)
    assert [pace.speed(name) / pace.speed("b") for name in "ac"] == pytest.approx([3, 2], rel=0.15)
    assert pace.costs("j", "f", [0] * 9) / pace.speed("b") == pytest.approx(5 * costs, rel=0.2)
    assert pace.costs("j", "other", [0]) is None and Pace([]).speed("a") == 1


@pytest.fixture
def start(site):
    """Opens a round of a job with the given placement, whose tasks have inputs of the given sizes."""

    def start(placement, sizes, path="layer"):
        job = {"kind": "train", "method": "svm", "params": {}, "seed": 0, "rows": 1, "seconds": 0}
        site.ledger.jobs.add("job", "holder", 60, inputs={}, **job)
        job = replace(site.ledger.jobs.take("job", "holder", 60, "celery"), inputs={"placement": placement})
        calls = codec.encode([{"chunk": BlobRef("key", 0, size, "")} for size in sizes])
        round_id = site.ledger.rounds.open(Plan("job", "holder", 1, path, "", "f", {}, calls), [None] * len(sizes), {})
        Seating(site.ledger.tasks, job, round_id).arrange(site.ledger.tasks.unfinished(round_id), WORKERS)
        return round_id

    return start


def claims(site, worker):
    return list(iter(lambda: site.ledger.tasks.claim_next(worker, __version__, 60), None))


@pytest.mark.parametrize(("placement", "order"), [("queue", [0, 1, 2]), ("longest", [1, 2, 0])])
def test_the_order_in_which_tasks_are_served(site, start, placement, order):
    start(placement, [10, 30, 20])
    assert [claim.position for claim in claims(site, "slow")] == order


def test_sca_deals_by_the_speeds_that_were_measured(site, start):
    start("queue", [1] * 8, "first")
    for worker, seconds in [("fast", 10), ("slow", 30)] * 4:
        site.ledger.tasks.finish(site.ledger.tasks.claim_next(worker, __version__, 60), {}, {}, seconds)
    start("sca", [1] * 12)
    assert (len(claims(site, "newcomer")), len(claims(site, "slow")), len(claims(site, "fast"))) == (0, 3, 9)


def test_a_task_that_its_worker_does_not_come_for_goes_to_another(site, start):
    first, second = site.ledger.tasks.unfinished(start("queue", [1, 1]))
    site.ledger.tasks.seat([Seat(first.id, 0, "fast", 60), Seat(second.id, 1, "fast", 0.1)])
    [claim] = wait_until(lambda: claims(site, "slow"), lambda: "the task that is no longer kept")
    assert claim.id == second.id
