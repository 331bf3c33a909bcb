"""What the user asked to have read, in a form that can be stored. The command line imports this at its start."""

import codecs
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from margrave.errors import InputError

EXAMPLE = "example:"
EXAMPLE_HOLDOUT = 0.2
SCALES = ("standard", "minmax", "none")
FORMATS = ("csv", "parquet", "libsvm")
DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy")


@dataclass(frozen=True)
class ReadOptions:
    """How files are written. What is None is worked out from each file."""

    format: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    header: bool | None = None
    skip: int | None = None
    """The number of lines above the table."""
    decimal: str | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        for name, choices in ("format", FORMATS), ("decimal", DECIMAL_MARKS), ("dates", DATE_ORDERS):
            _require(getattr(self, name) in (None, *choices), f"--{name} must be one of {' '.join(choices)}")
        mark = self.separator
        _require(
            mark is None or (len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0'),
            "--separator must be one ASCII character other than a quote, or the word tab or space",
        )
        _require(self.skip is None or self.skip >= 0, "--skip must be 0 or more")
        try:
            "".encode(self.encoding)
        except (LookupError, UnicodeError):
            raise InputError(f"--encoding {self.encoding!r} is no text encoding that Python knows") from None

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")


@dataclass(frozen=True)
class DataSpec:
    """The files to train on, and what to make of them. A column is given by its name or its position from 1."""

    paths: tuple[str, ...]
    label: str | None = None
    drop: tuple[str, ...] = ()
    scale: str = "standard"
    weight: str | None = None
    holdout: float | None = None
    test: tuple[str, ...] = ()
    chunks: int | None = None
    seed: int = 0
    text: tuple[str, ...] = ()
    """Columns whose cells are categories exactly as typed, whatever they look like."""
    number: tuple[str, ...] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        for name in "paths", "drop", "test", "text", "number":
            given = getattr(self, name)
            items = [given] if isinstance(given, str | Path | int) else given or ()
            object.__setattr__(self, name, tuple(map(str, items)))
        _require(bool(self.paths), "name at least one file to read")
        _require(self.scale in SCALES, f"--scale must be one of {', '.join(SCALES)}")
        _require(self.holdout is None or 0 <= self.holdout < 1, "--holdout must be a share from 0 to below 1")
        _require(not (self.holdout and self.test), "give --test or --holdout, not both")
        _require(self.chunks is None or self.chunks >= 1, "--chunks must be 1 or more")
        _require(self.seed >= 0, "--seed must be 0 or more")

    @property
    def held_share(self) -> float:
        if self.holdout is None and not self.test and self.paths[0].startswith(EXAMPLE):
            return EXAMPLE_HOLDOUT
        return self.holdout or 0.0

    def absolute(self) -> Self:
        """The same request, for a process in another working folder."""
        return replace(self, paths=tuple(map(absolute, self.paths)), test=tuple(map(absolute, self.test)))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return replace(cls(**fields), reading=ReadOptions(**fields["reading"]))


@dataclass(frozen=True)
class PredictSpec:
    """The files to predict for, and the file to write."""

    paths: tuple[str, ...]
    output: str
    proba: bool = False
    keep: tuple[str, ...] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)

    def absolute(self) -> Self:
        return replace(self, paths=tuple(map(absolute, self.paths)), output=absolute(self.output))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        paths, keep = tuple(fields["paths"]), tuple(fields["keep"])
        return cls(paths, fields["output"], fields["proba"], keep, ReadOptions(**fields["reading"]))


def is_remote(path: str) -> bool:
    return "://" in path and not path.startswith("file://")


def absolute(path: str) -> str:
    if is_remote(path) or path.startswith(EXAMPLE):
        return path
    return str(Path(path.removeprefix("file://")).expanduser().absolute())


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise InputError(message)
