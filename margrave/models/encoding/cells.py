"""Cells as text: when two spellings are the same, and how to quote one in a message."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from margrave.algorithms.rows import Array
from margrave.errors import printable

_PADDING = " \t\r\n\0\xa0\u200b\u3000\ufeff"
_TEXT_TYPES = {kind().id for kind in (pa.string, pa.large_string, pa.string_view, pa.binary, pa.large_binary)}
_WHOLE = re.compile(r"-?\d+\.0+")
_MISSING = {"", "?", "na", "n/a", "n.a.", "nan", "null", "\\n", "<na>", "nat", "#n/a", "#na", "#nv"}
_MISSING |= {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
_MISSING_NUMBER = _MISSING | {"none", "-", "--", "\u2013", "\u2014", "."}


class BadCell(Exception):
    """A cell that cannot be read. Whoever knows the batch's place in its file makes an InputError of it."""

    def __init__(self, row: int, problem: str, column: str | None = None) -> None:
        super().__init__(problem)
        self.row, self.problem, self.column = row, problem, column


def tidy(text: str) -> str:
    """The text without padding, and with its accents composed."""
    return unicodedata.normalize("NFC", text.strip(_PADDING).strip())


def fold(text: str) -> str:
    """What spellings of one value share: Paris, PARIS and ``Paris.``; 3 and 3.0.

    Codes of one or two letters keep their case, since AA and Aa, or m and M, are different things.
    """
    text = unicodedata.normalize("NFKC", tidy(text))
    if _WHOLE.fullmatch(text):
        return text.partition(".")[0]
    text = text.removesuffix(".") if len(text) > 2 else text
    return text.casefold() if len(text) > 2 or text.casefold() == "no" else text


def name_key(name: str) -> str:
    """What spellings of one column name share. numpy writes a # before the first."""
    return " ".join(unicodedata.normalize("NFKC", tidy(name)).casefold().split()).removeprefix("# ")


def is_missing(text: str, *, among_labels: bool = False) -> bool:
    """Whether a cell among numbers or dates says that there is no value."""
    return tidy(text).casefold() in (_MISSING if among_labels else _MISSING_NUMBER)


def shown(text: str) -> str:
    """The text in quotes and cut short, for a message."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listed(texts: Iterable[str], most: int = 12) -> str:
    """A list for a message."""
    items = list(texts)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(printable(item if len(item) <= 60 else f"{item[:57]}...") for item in items[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def is_text(kind: pa.DataType) -> bool:
    return kind.id in _TEXT_TYPES


def as_text(cells: pa.Array) -> pa.Array:
    """Cells of any plain type as strings."""
    if isinstance(cells, pa.StringArray):
        return cells
    if isinstance(cells.type, pa.UuidType):
        return pa.array([cell and str(cell) for cell in cells.to_pylist()], pa.string())
    try:
        return cells.cast(pa.string())
    except pa.ArrowException as error:
        raise BadCell(0, f"values of the type {cells.type} cannot be read as text ({error})") from None


def as_numpy(cells: pa.Array) -> Array:
    """Numbers as numpy's, with NaN for null. Without nulls this takes the way that does not import pandas."""
    return cells.to_numpy(zero_copy_only=False) if cells.null_count else np.from_dlpack(cells)


def raw_bytes(cells: pa.Array) -> bytes:
    """The characters of a string array, end to end, for a quick look at whether any cell holds a certain one."""
    data = cells.buffers()[2]
    return b"" if data is None else data.to_pybytes()


def distinct(cells: pa.Array) -> tuple[list[str], Array]:
    """The distinct cells as text, in the order of their first rows, and each row's index among them."""
    if isinstance(cells, pa.DictionaryArray | pa.NullArray | pa.ExtensionArray) or pa.types.is_nested(cells.type):
        cells = as_text(cells)
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    return [text or "" for text in as_text(encoded.dictionary).to_pylist()], as_numpy(encoded.indices)


def convert(cells: pa.Array, function: Callable[[str], Any], dtype: Any) -> Array:
    """Apply ``function`` once to each distinct cell. Its ValueError becomes a BadCell at the first such row."""
    texts, indices = distinct(cells)
    results = np.empty(len(texts), dtype)
    for index, text in enumerate(texts):
        try:
            results[index] = function(text)
        except ValueError as error:
            raise BadCell(int(np.argmax(indices == index)), str(error)) from None
    return results[indices]
