import numpy as np
import pytest

from margrave.errors import MargraveError
from margrave.storage.values import Held
from margrave.workers import toy
from margrave.workers.calling import Place, call_task, find_task, name_of


def test_a_task_is_found_by_its_name():
    assert find_task(name_of(toy.add_up)) is toy.add_up


@pytest.mark.parametrize(
    "name",
    [
        "os:getcwd",
        "margrave.workers.toy:helper",
        "margrave.workers.toy:InputError",
        "margrave.workers.toy:absent",
        "margrave.workers.absent:task",
        "margrave.workers.execute:call_task",
        "margrave.workers.calling:call_task",
    ],
)
def test_nothing_but_a_task_is_found(name):
    with pytest.raises(MargraveError, match="is not a task"):
        find_task(name)


def test_references_in_lists_are_loaded_only_when_asked_for():
    loaded = []

    def load(ref):
        loaded.append(ref)
        return ref.arrays

    refs = [Held({"x": np.array(number)}) for number in range(3)]
    arguments = {"groups": [refs[:1], [None, *refs[1:]]], "plain": [1, [2]]}
    facts = call_task(toy.echo, arguments, load, Place(0, "round", 0)).facts
    assert (len(facts["groups"]), facts["plain"], loaded) == (2, [1, [2]], [])
    assert facts["groups"][1][-1]["x"] == 2
    assert loaded == [refs[2]]
    assert [part and part["x"] for part in facts["groups"][1][:2]] == [None, 1]
