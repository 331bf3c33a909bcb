import signal
import threading

import pytest

from margrave.algorithms.threads import Stopped, checkpoint, spread, stop_when, use_threads


def test_nested_calls_return_in_order():
    with use_threads(3):
        result = spread(lambda a: spread(lambda b: (a, b), range(20)), range(20))
    assert result == [[(a, b) for b in range(20)] for a in range(20)]


def test_a_caller_that_has_run_out_of_items_frees_its_core_for_the_others():
    both_started, meeting = threading.Barrier(2, timeout=30), threading.Barrier(2, timeout=30)
    caller = threading.current_thread()

    def outer(_):
        both_started.wait()
        if threading.current_thread() is not caller:
            return spread(lambda _: meeting.wait(), range(2))
        return []

    with use_threads(2):
        assert sorted(sum(spread(outer, range(2)), [])) == [0, 1]  # noqa: RUF017


def test_the_first_error_stops_the_other_items():
    started = threading.Barrier(2, timeout=30)

    def work(item):
        started.wait()
        while item:
            checkpoint()
        raise KeyError("the cause")

    with use_threads(2), pytest.raises(KeyError, match="the cause"):
        spread(work, range(2))


def test_helpers_see_that_the_work_is_called_off():
    done = []
    with use_threads(2), stop_when(lambda: len(done) >= 5), pytest.raises(Stopped):
        spread(done.append, range(1000))
    assert len(done) <= 7


def test_an_interrupted_caller_waits_for_its_helpers_and_can_go_on():
    both_started, ended, caller = threading.Barrier(2, timeout=30), [], threading.current_thread()

    def work(_):
        both_started.wait()
        if threading.current_thread() is not caller:
            signal.pthread_kill(caller.ident, signal.SIGINT)
            with pytest.raises(Stopped):
                while True:
                    checkpoint()
            ended.append(True)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with use_threads(2):
            with pytest.raises(KeyboardInterrupt):
                spread(work, range(2))
            assert ended
            assert spread(str, range(3)) == ["0", "1", "2"]
    finally:
        signal.signal(signal.SIGINT, previous)
