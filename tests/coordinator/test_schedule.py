import math

import pytest

from margrave.algorithms.clock import clock
from margrave.coordinator.run import MemoryRun
from margrave.coordinator.schedule import Schedule
from margrave.errors import InputError


@pytest.fixture
def still():
    clock.pause()
    yield
    clock.go_on()


@pytest.mark.parametrize("limit", [0, -1, math.nan, math.inf, "3"])
def test_a_limit_is_a_positive_number(limit):
    with pytest.raises(InputError, match="time limit"):
        MemoryRun(0, limit)


def test_shares_are_of_the_time_left_and_only_timed_blocks_are_cut(still):
    schedule = Schedule(100)
    schedule.skip(20)
    with schedule.span(0.5, cuts=False):
        assert schedule.allowance() == math.inf
        with schedule.span(0.25, cuts=True) as timed:
            assert schedule.allowance() == 10
            schedule.skip(11)
            with schedule.cutting():
                pytest.fail("the round began too late")
        assert timed.cut
        with schedule.span(1, cuts=True) as timed:
            assert schedule.allowance() == 29
        assert not timed.cut
    assert schedule.shortened


def test_the_time_left_scales_a_block_by_its_shares_and_stays_within_the_limit(still):
    for limit, left in (None, 70), (1000, 70), (50, 40):
        schedule = Schedule(limit)
        with schedule.span(0.5, cuts=False), schedule.span(1, cuts=True) as timed:
            assert schedule.seconds_left() == limit
            schedule.skip(10)
            timed.progress(0.25)
            assert schedule.seconds_left() == left


def test_a_long_first_round_is_judged_by_its_tasks_and_not_by_a_brief_block_before_it(still):
    schedule = Schedule()
    with schedule.span(1, cuts=False):
        with schedule.span(0.5, cuts=True):
            schedule.skip(1)
        with schedule.span(1, cuts=True) as timed:
            timed.leg = 0, 0.5
            schedule.skip(10)
            assert schedule.seconds_left() is None
            schedule.partway(0.25)
            assert schedule.seconds_left() == 70
            schedule.notice([])
            schedule.partway(1)
            assert schedule.seconds_left() == 70


def test_the_clock_stands_still_while_a_kernel_compiles():
    import time

    import numba

    import margrave.algorithms.compiled  # noqa: F401

    wall, own = time.monotonic(), clock.now()
    with numba.core.event.trigger_event("numba:compile"):
        inside = clock.now()
        time.sleep(0.05)
        assert clock.now() == inside
    assert clock.now() - own <= time.monotonic() - wall - 0.05
