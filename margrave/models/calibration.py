"""Fitted curves that turn decision values into class probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from margrave.algorithms.calibration import couple, sharpen, sigmoid
from margrave.algorithms.pairs import class_pairs, pair_count
from margrave.algorithms.rows import Array, Arrays
from margrave.errors import InputError


@dataclass(frozen=True, eq=False)
class Calibration:
    slope: Array
    """One for each pair of classes, as is ``intercept``."""
    intercept: Array
    present: Array
    """For each class, whether training gave it any weight. The others have the probability 0."""
    power: float = 1.0

    def __post_init__(self) -> None:
        pairs = (pair_count(self.classes),)
        shaped = self.slope.shape == self.intercept.shape == pairs and self.present.ndim == 1
        sound = shaped and np.isfinite([self.slope, self.intercept]).all() and 0 < self.power <= 16
        if not (sound and self.present.dtype == bool and self.present.sum() >= 2):
            raise InputError("the calibration's arrays do not fit together")

    @property
    def classes(self) -> int:
        return len(self.present)

    def probabilities(self, decision: Array) -> Array:
        """Shape (rows, classes), from decision values of shape (rows, pairs)."""
        first, second = class_pairs(self.classes).T
        pairwise = sigmoid(decision * self.slope + self.intercept)[:, self.present[first] & self.present[second]]
        probabilities = np.zeros((len(decision), self.classes))
        probabilities[:, self.present] = sharpen(couple(pairwise, int(self.present.sum())), self.power)
        return probabilities

    def to_arrays(self) -> Arrays:
        return vars(self) | {"power": np.array([self.power])}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays["slope"], arrays["intercept"], arrays["present"], arrays["power"].item())
