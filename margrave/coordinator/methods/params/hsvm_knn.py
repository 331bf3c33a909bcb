"""The parameters of hSVM_KNN."""

from dataclasses import dataclass

from margrave.coordinator.methods.params.base import finite, option, require, whole
from margrave.coordinator.methods.params.cascade import CascadeParams

DISTANCES, WEIGHTINGS = ("cosine", "euclidean"), ("share", "none")
"""The paper's come first."""


@dataclass(frozen=True)
class HsvmKnnParams(CascadeParams):
    """What is None is chosen on validation rows; if xi is given, or as published, it is the paper's."""

    xi: float | None = option(None, "--xi", "Neighbours decide where |f(x)| is below this; else validated.", float)
    knn_neighbours: int = option(5, "--knn-neighbours", "The support vectors that vote near the boundary.", int)
    knn_distance: str | None = option(None, "--knn-distance", "How the voters are found; else validated.", DISTANCES)
    knn_weighting: str | None = option(
        None, "--knn-weighting", "Multiply distances by the class's share of the rows; else validated.", WEIGHTINGS
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        rules = {
            "xi": (self.xi is None or (finite(self.xi) and self.xi >= 0), "a finite number from 0 up"),
            "knn_neighbours": (whole(self.knn_neighbours, 1, 1000), "a whole number from 1 to 1,000"),
            "knn_distance": (self.knn_distance in (None, *DISTANCES), " or ".join(DISTANCES)),
            "knn_weighting": (self.knn_weighting in (None, *WEIGHTINGS), " or ".join(WEIGHTINGS)),
        }
        require(rules, self)
