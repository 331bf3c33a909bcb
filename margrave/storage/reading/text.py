"""Text files, plain or compressed, line by line."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from margrave.errors import InputError
from margrave.models.encoding.limits import MAX_LINE

_COMPRESSIONS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh[1-9]1AY", "zstd": rb"\x28\xb5\x2f\xfd"}
_HEAD_LINES, _HEAD_CHARACTERS, _FEWEST_HEAD_LINES = 200, 2**18, 4


@dataclass(frozen=True)
class Text:
    path: Path
    name: str
    encoding: str = "utf-8-sig"

    def open(self) -> pa.NativeFile:
        with self.path.open("rb") as file:
            start = file.read(8)
        compression = next((name for name, magic in _COMPRESSIONS.items() if re.match(magic, start)), None)
        return pa.input_stream(pa.OSFile(bytes(self.path)), compression=compression)

    def lines(self) -> Iterator[str]:
        """Each line with its end. Bytes that are no text, and lines past the limit, are refused by their number."""
        number = 1
        try:
            with io.TextIOWrapper(self.open(), self.encoding, "surrogateescape", newline="") as file:
                while line := file.readline(MAX_LINE + 1):
                    if len(line) > MAX_LINE:
                        raise InputError(f"{self.name}, line {number}: longer than the limit of {MAX_LINE >> 20} MiB")
                    if not line.isascii():
                        line.encode()
                    yield line
                    number += 1
        except UnicodeError:
            raise InputError(
                f"{self.name}, line {number}: this is not {self.encoding.removesuffix('-sig')} text. "
                "Name the file's encoding, as in --encoding cp1252 or --encoding utf-16"
            ) from None
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"cannot read {self.name}, which may be cut short or damaged: {error}") from None

    def head(self, skip: int = 0) -> list[str]:
        """The first lines after ``skip``: enough to see how the file is written."""
        lines, size, filled = [], 0, 0
        for number, line in enumerate(self.lines()):
            if number >= skip:
                lines.append(line)
                size, filled = size + len(line), filled + (not line.isspace())
                if filled >= _HEAD_LINES or (size > _HEAD_CHARACTERS and filled >= _FEWEST_HEAD_LINES):
                    break
        if not filled:
            raise InputError(f"{self.name} is empty" + (f" after its first {skip} lines" if skip else ""))
        return lines
