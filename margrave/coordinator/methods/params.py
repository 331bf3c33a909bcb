"""Each method's parameters: their defaults, checks, command-line options and stored form."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from margrave.errors import InputError

KERNELS = ("rbf", "linear", "poly", "sigmoid")


def option(default: Any, flag: str, help: str, parse: Callable[[str], Any] | tuple[str, ...]) -> Any:
    """A parameter that the command line offers. ``parse`` converts its text, or lists the choices."""
    return field(default=default, metadata={"flag": flag, "help": help, "parse": parse})


def gamma(text: str) -> float | str:
    return text if text in ("scale", "auto") else float(text)


def _finite(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


@dataclass(frozen=True)
class SvmParams:
    """The parameters of scikit-learn's SVC, with its defaults."""

    kernel: str = option("rbf", "--kernel", "The kernel function.", KERNELS)
    C: float = option(1.0, "-C", "The cost of a row on the wrong side of the margin.", float)
    gamma: float | str = option("scale", "--gamma", "The kernel's coefficient: a number, scale or auto.", gamma)
    degree: int = option(3, "--degree", "The degree of the poly kernel.", int)
    coef0: float = option(0.0, "--coef0", "The constant term of the poly and sigmoid kernels.", float)
    tol: float = option(1e-3, "--tol", "Stop when the KKT gap over all rows is this small.", float)
    max_iter: int = option(-1, "--max-iter", "The most SMO steps in one solve; -1 sets it from the rows.", int)
    class_weight: str | None = option(None, "--class-weight", "Give every class the same total weight.", ("balanced",))

    def __post_init__(self) -> None:
        named = self.gamma in ("scale", "auto")
        rules = {
            "kernel": (self.kernel in KERNELS, f"one of {', '.join(KERNELS)}"),
            "C": (_finite(self.C) and self.C > 0, "a finite number above 0"),
            "gamma": (named or (_finite(self.gamma) and float(self.gamma) >= 0), "scale, auto or a number from 0 up"),
            "degree": (isinstance(self.degree, Integral) and 0 <= self.degree <= 1000, "a whole number to 1,000"),
            "coef0": (_finite(self.coef0), "a finite number"),
            "tol": (_finite(self.tol) and self.tol > 0, "a finite number above 0"),
            "max_iter": (isinstance(self.max_iter, Integral) and self.max_iter >= -1, "a whole number from -1 up"),
            "class_weight": (self.class_weight in (None, "balanced"), "balanced, or left out"),
        }
        for name, (holds, wanted) in rules.items():
            if not holds:
                raise InputError(f"{name} must be {wanted}, not {getattr(self, name)!r}")
