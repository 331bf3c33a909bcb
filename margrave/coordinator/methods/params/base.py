"""What the parameter classes are built from."""

import math
from collections.abc import Callable, Mapping
from dataclasses import field, fields
from numbers import Integral, Real
from typing import Any

from margrave.errors import InputError


def option(default: Any, flag: str, help: str, parse: Callable[[str], Any] | tuple[str, ...]) -> Any:
    """A parameter that the command line offers. ``parse`` converts its text, or lists the choices; bool is a switch."""
    return field(default=default, metadata={"flag": flag, "help": help, "parse": parse})


def as_published() -> Any:
    return option(False, "--as-published", "Run the paper's steps and constants, with no repair.", bool)


def class_weight() -> Any:
    return option(None, "--class-weight", "Give every class the same total weight.", ("balanced",))


def finite(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def whole(value: Any, least: int, most: float = math.inf) -> bool:
    return isinstance(value, Integral) and least <= int(value) <= most


def switch_rules(params: Any) -> dict[str, tuple[bool, str]]:
    """For ``require``. Without them, the text "no" would turn a switch on."""
    names = [own.name for own in fields(params) if own.metadata.get("parse") is bool]
    return {name: (getattr(params, name) in (True, False), "True or False") for name in names}


def require(rules: Mapping[str, tuple[bool, str]], params: Any) -> None:
    """``rules`` has, by field, whether its value will do and what is wanted of it."""
    for name, (holds, wanted) in rules.items():
        if not holds:
            raise InputError(f"{name} must be {wanted}, not {getattr(params, name)!r}")
