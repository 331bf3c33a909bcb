"""Small tasks whose answers are plain to see."""

import time

import numpy as np

from margrave.algorithms.threads import checkpoint, hurried
from margrave.errors import InputError
from margrave.storage.values import SUPPORT, Output


def nothing(**_: object) -> Output:
    return Output()


def echo(**arguments: object) -> Output:
    return Output(facts=arguments)


def count_to(size: int) -> Output:
    return Output({"numbers": {"x": np.arange(1.0, size + 1)}}, {"size": np.int64(size)})


def add_up(parts: list) -> Output:
    total = sum(part["x"].sum() for part in parts)
    return Output({"numbers": {"x": np.array([total])}}, {"total": total})


def draw(rng: np.random.Generator) -> Output:
    return Output(facts={"number": rng.random()})


def make_support(pair: list, row_id: list, coefficient: list) -> Output:
    arrays = {"pair": np.array(pair, np.int32), "row_id": np.array(row_id, np.int64)}
    return Output({SUPPORT: {**arrays, "coefficient": np.array(coefficient, np.float64)}})


def complain(message: str, bad_input: bool) -> Output:
    raise (InputError if bad_input else ZeroDivisionError)(message)


def helper() -> None:
    """Not a task, since it does not return Output."""


def dawdle(hurries: bool) -> Output:
    """Works until it is hurried, if it heeds that, or else until it is called off."""
    while not (hurries and hurried()):
        checkpoint()
        time.sleep(0.01)
    return Output()


def is_hurried() -> Output:
    return Output(facts={"late": hurried()})


def make_part(part: str, arrays: dict) -> Output:
    return Output({part: {name: np.array(values) for name, values in arrays.items()}})
