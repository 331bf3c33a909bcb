"""Column names: making them unique, and finding columns by them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from margrave.errors import InputError
from margrave.models.encoding.cells import counted, listed, name_key, shown, tidy
from margrave.models.encoding.limits import MAX_COLUMNS

LABEL_NAMES = ("label", "target", "class")


@dataclass(frozen=True)
class Header:
    """A table's column names. Without a header row they are the positions, from 1."""

    names: tuple[str, ...]
    named: bool
    ends_blank: bool = False
    """Whether the last column may be no more than a separator at the end of each line."""

    @classmethod
    def of(cls, cells: Iterable[str]) -> Self:
        """Name blank cells after their position, and number repeated names: x, x (2)."""
        names: dict[str, None] = {}
        repeats: dict[str, int] = {}
        for position, cell in enumerate(cells, 1):
            name = stem = tidy(cell) or f"(column {position})"
            while name in names:
                repeats[stem] = repeats.get(stem, 1) + 1
                name = f"{stem} ({repeats[stem]})"
            names[name] = None
        check_width(len(names))
        return cls(tuple(names), True)

    @classmethod
    def numbered(cls, width: int, ends_blank: bool = False) -> Self:
        check_width(width)
        return cls(tuple(str(position + 1) for position in range(width)), False, ends_blank)

    def position(self, name: str) -> int | None:
        """The column of this name; failing that, the only one that differs from it just in letter case or spaces."""
        exact, loose = self._positions
        return exact[name] if name in exact else loose.get(name_key(name))

    def choose(self, given: str, option: str) -> str:
        """The name of the column that the user gave by name or by position."""
        position = self.position(given)
        if position is None and given.isdecimal() and len(given) < 10 and 1 <= int(given) <= len(self.names):
            position = int(given) - 1
        if position is None:
            raise InputError(f"{option}: there is no column {shown(given)}. {self.describe()}")
        return self.names[position]

    def describe(self) -> str:
        if self.named:
            return f"The columns are {listed(self.names, 30)}"
        return f"No header row was found (see --header), so the columns are numbered from 1 to {len(self.names)}"

    def locate(self, wanted: Sequence[str], training: "Header", layouts: Sequence[Sequence[str]]) -> dict[str, int]:
        """Where the training table's columns ``wanted`` are in this table.

        They are found by name if both tables have names. If not, this table must be as wide as one of ``layouts``.
        """
        if self.named and training.named:
            found = {name: self.position(name) for name in wanted}
            taken = {self.names[position]: name for name, position in found.items() if position is not None}
            taken |= {name: name for name in wanted if name in taken}
            if missing := [name for name, at in found.items() if at is None or taken[self.names[at]] != name]:
                which = f"column {shown(missing[0])} is" if len(missing) == 1 else f"columns {listed(missing)} are"
                raise InputError(f"the {which} missing. {self.describe()}")
            return {name: position for name, position in found.items() if position is not None}
        possible = {len(layout): layout for layout in reversed(layouts) if set(wanted) <= set(layout)}
        width = len(self.names)
        if layout := possible.get(width) or possible.get(width - self.ends_blank):
            positions = {name: position for position, name in enumerate(layout)}
            return {name: positions[name] for name in wanted}
        expected = " or ".join(map(str, sorted(possible, reverse=True)))
        raise InputError(
            f"without names to go by, columns are matched by position, but there are "
            f"{counted(len(self.names), 'column')} where {expected} are needed"
        )

    @cached_property
    def _positions(self) -> tuple[dict[str, int], dict[str, int | None]]:
        loose: dict[str, int | None] = {}
        for position, name in enumerate(self.names):
            loose[name_key(name)] = None if name_key(name) in loose else position
        return {name: position for position, name in enumerate(self.names)}, loose


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"there are {columns:,} columns, and the limit is {MAX_COLUMNS:,}. LIBSVM files may be wider")
