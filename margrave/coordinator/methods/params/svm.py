"""The parameters that every SVM method has."""

from dataclasses import dataclass

from margrave.coordinator.methods.params.base import class_weight, finite, option, require, switch_rules, whole

KERNELS = ("rbf", "linear", "poly", "sigmoid")
TUNE = ("--tune/--no-tune", "Search for C and gamma with a bacterial swarm.", bool)
SELECT = ("--select-features/--no-select-features", "Keep the features that MI-Relief ranks best.", bool)


def gamma(text: str) -> float | str:
    return text if text in ("scale", "auto") else float(text)


@dataclass(frozen=True)
class SvmParams:
    """The parameters of scikit-learn's SVC, with its defaults, and the stages that may come before a fit."""

    kernel: str = option("rbf", "--kernel", "The kernel function.", KERNELS)
    C: float = option(1.0, "-C", "The cost of a row on the wrong side of the margin.", float)
    gamma: float | str = option("scale", "--gamma", "The kernel's coefficient: a number, scale or auto.", gamma)
    degree: int = option(3, "--degree", "The degree of the poly kernel.", int)
    coef0: float = option(0.0, "--coef0", "The constant term of the poly and sigmoid kernels.", float)
    tol: float = option(1e-3, "--tol", "Stop when the KKT gap over all rows is this small.", float)
    max_iter: int = option(-1, "--max-iter", "The most SMO steps in one solve; -1 sets it from the rows.", int)
    class_weight: str | None = class_weight()
    tune: bool = option(False, *TUNE)
    tune_fits: int = option(80, "--tune-fits", "The most settings that the swarm may fit and score.", int)
    select_features: bool = option(False, *SELECT)
    features_kept: int | None = option(None, "--features-kept", "Keep this many features; else it is chosen.", int)
    relief_rows: int | None = option(None, "--relief-rows", "The rows that Relief samples; else 2,000 or more.", int)
    relief_neighbours: int | None = option(None, "--relief-neighbours", "Relief's neighbours a class; else 10.", int)
    relief_penalty: float | None = option(None, "--relief-penalty", "Redundancy's weight; else it is chosen.", float)

    def __post_init__(self) -> None:
        named, neighbours, penalty = self.gamma in ("scale", "auto"), self.relief_neighbours, self.relief_penalty
        rules = {
            "kernel": (self.kernel in KERNELS, f"one of {', '.join(KERNELS)}"),
            "C": (finite(self.C) and self.C > 0, "a finite number above 0"),
            "gamma": (named or (finite(self.gamma) and float(self.gamma) >= 0), "scale, auto or a number from 0 up"),
            "degree": (whole(self.degree, 0, 1000), "a whole number to 1,000"),
            "coef0": (finite(self.coef0), "a finite number"),
            "tol": (finite(self.tol) and self.tol > 0, "a finite number above 0"),
            "max_iter": (whole(self.max_iter, -1), "a whole number from -1 up"),
            "class_weight": (self.class_weight in (None, "balanced"), "balanced, or left out"),
            "tune_fits": (whole(self.tune_fits, 1, 100_000), "a whole number from 1 to 100,000"),
            "features_kept": (self.features_kept is None or whole(self.features_kept, 1), "a whole number from 1 up"),
            "relief_rows": (self.relief_rows is None or whole(self.relief_rows, 1), "a whole number from 1 up"),
            "relief_neighbours": (neighbours is None or whole(neighbours, 1, 1000), "a whole number from 1 to 1,000"),
            "relief_penalty": (penalty is None or (finite(penalty) and penalty >= 0), "a finite number from 0 up"),
        }
        require(rules | switch_rules(self), self)

    def idle(self) -> dict[str, str]:
        """The parameters that have no effect beside the others, and when."""
        idle = {} if self.tune else {"tune_fits": "without --tune"}
        if not (self.select_features or self.features_kept):
            idle |= dict.fromkeys(("relief_rows", "relief_neighbours", "relief_penalty"), "without --select-features")
        return idle
