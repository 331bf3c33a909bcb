import pytest

from margrave.algorithms.threads import Stopped, stop_when
from margrave.errors import MargraveError, Unreachable
from margrave.storage.patience import patience, persist


def failing(*errors):
    """A call that raises each of the errors in turn, and then answers."""
    left = list(errors)

    def call():
        if left:
            raise left.pop(0)
        return "answer"

    return call


def test_only_an_outage_is_waited_for_and_only_on_request():
    with pytest.raises(Unreachable):
        persist(failing(Unreachable))
    with patience():
        assert persist(failing(Unreachable, Unreachable, Unreachable)) == "answer"
        with pytest.raises(MargraveError, match="lasting"):
            persist(failing(Unreachable, MargraveError("lasting")))


def test_waiting_ends_when_patience_does_or_the_work_is_called_off():
    with patience(0.01), pytest.raises(Unreachable):
        persist(failing(*[Unreachable] * 1000))
    with patience(), stop_when(lambda: True), pytest.raises(Stopped):
        persist(failing(Unreachable))
