"""The classes, named as their labels were typed."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np

from margrave.algorithms.rows import Array
from margrave.errors import InputError
from margrave.models.encoding.cells import fold, is_missing, shown, tidy
from margrave.models.encoding.limits import MAX_CLASSES

NO_LABEL = -1
_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9][0-9]{0,40})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")  # 007 is a code
_TYPES: dict[str, Any] = {"text": str, "int": int, "float": float, "bool": lambda name: name == "true"}


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]
    type: str = "text"
    """What the names are in Python and in Parquet: text, int, float or bool."""
    exact: bool = False
    """Whether other spellings of a name are other classes."""

    def __post_init__(self) -> None:
        if not all(isinstance(name, str) for name in self.names) or not 2 <= len(set(self.names)) == len(self.names):
            raise InputError("a model needs two or more classes with different names")
        if len(self.values) != len(self.names):  # converts every name
            raise InputError("the classes are not single values")

    @classmethod
    def of(cls, classes: Sequence[Any] | Array) -> Self:
        """The labels for these Python values."""
        values = np.asarray(np.asarray(classes).tolist())
        kind = {"b": "bool", "i": "int", "u": "int", "f": "float"}.get(values.dtype.kind, "text")
        names = [str(value).lower() if kind == "bool" else str(value) for value in values.tolist()]
        return cls(tuple(names), kind)

    @classmethod
    def learn(cls, rows: Mapping[str, int], column: str, declared: str | None, exact: bool) -> Self:
        """The classes of a column with this many ``rows`` for each spelling, and a type if its file declares one."""
        rows = {text: count for text, count in rows.items() if text and count}
        numeric = not exact and _are_numbers(list(rows))
        spellings = defaultdict(list)
        for text in sorted(rows, key=lambda text: (-rows[text], len(text), text)):
            if not (numeric and is_missing(text, among_labels=True)):
                spellings[Decimal(text) if numeric else text if exact else _key(text)].append(text)
        sizes = [sum(rows[text] for text in texts) for texts in spellings.values()]
        names = sorted((texts[0] for texts in spellings.values()), key=Decimal if numeric else str)
        if not names:
            raise InputError(f"the label column {shown(column)} is empty")
        if len(names) == 1:
            raise InputError(f"the label column {shown(column)} holds one class only, {shown(names[0])}")
        fractions = numeric and any(Decimal(name) != Decimal(name).to_integral_value() for name in names)
        if len(names) > MAX_CLASSES or (not exact and _are_measurements(sizes, fractions)):
            raise too_many_classes(column, f"{len(names):,} in {sum(sizes):,} rows", len(names) <= MAX_CLASSES)
        for texts in spellings.values():
            if len(texts) > 1 and not numeric:
                raise InputError(
                    f"the label column {shown(column)} holds {shown(texts[0])} and {shown(texts[1])}. If they are one "
                    f"class, spell them alike; if they are two, add --text {shown(column)}"
                )
        whole = all(re.fullmatch("0|-?[1-9][0-9]{0,17}", name) for name in names)
        kind = declared or ("int" if whole and not exact else "text")
        fits = {"int": whole, "float": numeric, "bool": set(names) == {"true", "false"}}.get(kind, True)
        return cls(tuple(names), kind if fits else "text", exact)

    @cached_property
    def values(self) -> Array:
        return np.array([_TYPES[self.type](name) for name in self.names], object if self.type == "text" else None)

    def index(self, text: str) -> int | None:
        """The class of a cell, NO_LABEL if it is missing, or None if it names no class."""
        exact, loose, numeric = self._lookup
        text = tidy(text)
        if text in exact:
            return exact[text]
        if not text or (numeric and is_missing(text, among_labels=True)):
            return NO_LABEL
        return loose.get(_key(text))

    @cached_property
    def _lookup(self) -> tuple[dict[str, int], dict[Any, int], bool]:
        exact = {tidy(name): index for index, name in enumerate(self.names)}
        loose = {} if self.exact else {_key(name): index for name, index in exact.items()}
        return exact, loose, not self.exact and _are_numbers(self.names)


def too_many_classes(column: str, how_many: str, allowed: bool = False) -> InputError:
    way_out = f"If they are classes, add --text {shown(column)}" if allowed else f"The limit is {MAX_CLASSES:,}"
    return InputError(
        f"the label column {shown(column)} has too many distinct values to be classes ({how_many}): "
        f"it seems to hold measurements or ids. {way_out}"
    )


def _key(text: str) -> Any:
    return Decimal(text) if _NUMBER.fullmatch(text) else fold(text)


def _are_numbers(texts: Sequence[str]) -> bool:
    present = [text for text in texts if not is_missing(text, among_labels=True)]
    return bool(present) and all(_NUMBER.fullmatch(text) for text in present)


def _are_measurements(sizes: Sequence[int], fractions: bool) -> bool:
    classes, rows = len(sizes), sum(sizes)
    mostly_single = classes >= 8 and classes > rows / 2
    return mostly_single or (classes > 20 and fractions) or (classes > 50 and sizes.count(1) > classes / 4)
