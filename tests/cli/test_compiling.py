import numba

from margrave.cli.compiling import announcing_compilation


def test_compiling_is_announced_once_and_only_when_it_happens(caplog):
    ready, first, second = (numba.njit(lambda x: x + 1) for _ in range(3))
    ready(1)
    with announcing_compilation():
        ready(2)
        assert caplog.messages == []
        first(1)
        with announcing_compilation():
            second(1)
    assert [message[:9] for message in caplog.messages] == ["Compiling"]
