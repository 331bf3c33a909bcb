"""The parameters of the cascade SVM."""

from dataclasses import dataclass

from margrave.coordinator.methods.params.base import as_published, option, require, whole
from margrave.coordinator.methods.params.svm import SvmParams


@dataclass(frozen=True)
class CascadeParams(SvmParams):
    as_published: bool = as_published()
    leaves: int | None = option(None, "--leaves", "The cascade's first sets; else one a chunk, or 4 if more.", int)
    fan_in: int | None = option(None, "--fan-in", "The support sets in a merge; else 4, or 2 as published.", int)

    def __post_init__(self) -> None:
        super().__post_init__()
        rules = {
            "leaves": (self.leaves is None or whole(self.leaves, 1, 4096), "a whole number from 1 to 4,096"),
            "fan_in": (self.fan_in is None or whole(self.fan_in, 2), "a whole number from 2 up"),
        }
        require(rules, self)
