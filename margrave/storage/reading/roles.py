"""Which column is the label, which the weight, and which are features."""

import re
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from margrave.errors import InputError
from margrave.models.encoding.cells import is_text, listed, name_key, shown
from margrave.models.encoding.names import LABEL_NAMES, Header
from margrave.models.encoding.notation import NUMBER, TEXT
from margrave.storage.reading.table import Table
from margrave.storage.spec import DataSpec

_ROW_NAMES = re.compile(r"id|\(column 1\)|unnamed: 0(\.\d+)*|\.\.\.1|__index_level_\d+__|__null_dask_index__")


@dataclass(frozen=True)
class Roles:
    """The columns of the first training file."""

    header: Header
    indexed: bool
    label: str
    label_type: str | None
    weight: str | None
    dropped: tuple[str, ...]
    row_names: tuple[str, ...]
    """Columns that are left out because their names show them to number the rows."""
    features: tuple[str, ...]
    told: dict[str, str]
    """The kinds that the user gave."""

    @classmethod
    def assign(cls, table: Table, spec: DataSpec) -> Self:
        header = table.header
        if table.indexed and (spec.drop or spec.weight or spec.number):
            raise InputError("a LIBSVM file has no named columns for --drop, --weight or --number")
        dropped = [header.choose(name, "--drop") for name in spec.drop]
        weight = header.choose(spec.weight, "--weight") if spec.weight else None
        label = header.choose(spec.label, "--label") if spec.label else _label(header, dropped)
        if label in dropped or label == weight:
            raise InputError(f"the label column {shown(label)} cannot also be given to --drop or --weight")
        if (twin := f"{label} (2)") in header.names and twin not in dropped:
            raise InputError(f"two columns are called {shown(label)}. Leave one out, as with --drop {shown(twin)}")
        told = {header.choose(name, "--number"): NUMBER for name in spec.number}
        told |= {header.choose(name, "--text"): TEXT for name in spec.text}
        aside = {label, weight, *dropped}
        others = [name for name in header.names if name not in aside]
        row_names = [name for name in others if _ROW_NAMES.fullmatch(name_key(name)) and name not in told]
        features = tuple(name for name in others if name not in row_names)
        label_type = _label_type(table.declared_type(header.names.index(label)))
        return cls(header, table.indexed, label, label_type, weight, tuple(dropped), tuple(row_names), features, told)

    def locate(self, table: Table) -> dict[str, int]:
        """The position in ``table`` of each column to read."""
        if table.indexed != self.indexed:
            raise InputError("LIBSVM files and tables with columns cannot be read as one table")
        wanted = [self.label, *self.features, *filter(None, [self.weight])]
        return table.header.locate(wanted, self.header, [self.header.names])


def _label(header: Header, dropped: list[str]) -> str:
    found = [name for name in header.names if name_key(name) in LABEL_NAMES and name not in dropped]
    if len(found) == 1:
        return found[0]
    cause = f"it could be any of {listed(found)}" if found else f"none is called {', '.join(LABEL_NAMES)}"
    raise InputError(f"name the label column with --label: {cause}. {header.describe()}")


def _label_type(kind: pa.DataType | None) -> str | None:
    if kind is None:
        return None
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    checks = {"int": pa.types.is_integer, "float": pa.types.is_floating, "bool": pa.types.is_boolean, "text": is_text}
    return next((name for name, check in checks.items() if check(kind)), "text")
