"""Users' files, local or in S3: finding them, noticing changes, and writing them safely."""

import glob
import os
import re
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from margrave.errors import InputError, MargraveError, printable, redact
from margrave.storage.spec import EXAMPLE, absolute, is_remote

STREAM = "stream-"
"""Starts the version of a pipe, whose content is new each time."""


@dataclass(frozen=True)
class File:
    path: str
    version: str
    """Differs whenever the content may differ."""

    @property
    def name(self) -> str:
        """The path for a message: relative where that is shorter, with no password or control character."""
        return printable(redact(self.path).removeprefix(f"{Path.cwd()}{os.sep}"))


def find_files(paths: Iterable[str]) -> list[File]:
    """The files that these paths, globs and folders name. Each one's files come in the order of their names."""
    files = []
    for path in map(absolute, paths):
        with _explained("read", path):
            found = [File(path, "")] if path.startswith(EXAMPLE) else _remote(path) if is_remote(path) else _local(path)
        if not found:
            raise InputError(f"there is no file at {File(path, '').name}")
        files += found
    return files


@contextmanager
def local_copy(file: File) -> Iterator[Path]:
    """A regular file with the content. An object or a pipe is first copied to the temporary folder."""
    if not is_remote(file.path) and Path(file.path).is_file():
        with _explained("read", file.path):
            Path(file.path).open("rb").close()
        yield Path(file.path)
        return
    with tempfile.TemporaryDirectory(prefix="margrave-") as folder:
        copy = Path(folder, "copy")
        with _explained("read", file.path), copy.open("wb") as target, _open(file.path) as source:
            shutil.copyfileobj(source, target, 2**23)
        yield copy


def check_output(path: str | os.PathLike[str], inputs: Iterable[str] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or that would replace an input."""
    path = absolute(os.fspath(path))
    name = File(path, "").name
    sources = [file.path for file in find_files(inputs) if not file.path.startswith(EXAMPLE)]
    if is_remote(path):
        with _explained("write", path):
            _system(path)
        clash = path in sources
    else:
        target = Path(path)
        if target.is_dir():
            raise InputError(f"cannot write {name}: it is a folder")
        if not _is_stream(target) and not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
            raise InputError(f"cannot write {name}: its folder is missing or read-only")
        clash = target.exists() and any(not is_remote(source) and target.samefile(source) for source in sources)
    if clash:
        raise InputError(f"{name} is one of the inputs; choose another name for the output")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary file that takes the name ``path`` if the block ends well. Otherwise ``path`` stays as it was."""
    path = absolute(os.fspath(path))
    check_output(path)
    in_place = not is_remote(path) and not _is_stream(Path(path))
    target = Path(path).resolve() if in_place else Path(tempfile.gettempdir(), "margrave")
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
    try:
        with _explained("write", path, MargraveError, (OSError,)):
            draft.touch(0o666 if in_place else 0o600, exist_ok=False)
            if in_place and target.exists():
                shutil.copymode(target, draft)
            yield draft
        with _explained("write", path, MargraveError), draft.open("r+b") as written:
            if in_place:
                os.fsync(written.fileno())
                draft.replace(target)
            elif is_remote(path):  # an object appears whole or not at all
                files, key = _system(path)
                files.put_file(str(draft), key)
            else:
                with Path(path).open("ab") as stream:
                    shutil.copyfileobj(written, stream)
    finally:
        draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    return str(path) == "/dev/stdout" or (path.exists() and not path.is_file())


def _local(pattern: str) -> list[File]:
    matches = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
    paths: dict[Path, None] = {}
    for match in map(Path, matches):
        if match.is_dir():
            below = {str(path): path.stat().st_size for path in sorted(match.rglob("*")) if path.is_file()}
            paths |= dict.fromkeys(map(Path, _data_files(str(match), below)))
        elif matches == [pattern] or match.name != "_SUCCESS":
            paths[match] = None
    return [File(str(path), _version(path.stat())) for path in paths]


def _version(status: os.stat_result) -> str:
    if not stat.S_ISREG(status.st_mode):
        return f"{STREAM}{secrets.token_hex(8)}"
    # The time of the last change of status moves even when a copy keeps the old time of modification.
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_ino}"


def _remote(url: str) -> list[File]:
    files, root = _system(url)
    if files.isfile(root):
        entries = {root: files.info(root)}
    elif glob.has_magic(root):
        entries = files.glob(root, detail=True)
    else:
        below = files.find(root, detail=True)
        entries = {key: below[key] for key in _data_files(root, {key: below[key]["size"] for key in below})}
    return [
        File(f"s3://{key}", f"{entry['size']}-{entry['ETag']}")
        for key, entry in sorted(entries.items())
        if entry["type"] == "file"
    ]


def _data_files(folder: str, sizes: Mapping[str, int]) -> list[str]:
    """Of the files below a folder, those of its table: not hidden ones, Spark's _SUCCESS, or its empty parts."""
    parts = {path: PurePath(path).relative_to(folder).parts for path in sizes}
    if any("_delta_log" in own for own in parts.values()):
        raise InputError(
            f"{File(folder, '').name} holds a Delta table, whose files include rows that were since changed or "
            "deleted. Export it as plain Parquet"
        )
    return [path for path in sizes if sizes[path] and not any(part.startswith((".", "_")) for part in parts[path])]


def _system(url: str) -> tuple[Any, str]:
    import fsspec

    if not re.match("s3://[^/@]+(/|$)", url):
        raise InputError(f"{redact(url)} is neither a local path nor of the form s3://bucket/key")
    return fsspec.url_to_fs(url, use_listings_cache=False)


def _open(path: str) -> Any:
    if not is_remote(path):
        return Path(path).open("rb")
    files, key = _system(path)
    return files.open(key, "rb")


@contextmanager
def _explained(
    action: str, path: str, kind: type[MargraveError] = InputError, causes: tuple[type[Exception], ...] = (Exception,)
) -> Iterator[None]:
    try:
        yield
    except MargraveError:
        raise
    except causes as error:  # object stores raise their client library's own types
        cause = getattr(error, "strerror", None) or error
        hint = " (for S3, install margrave[s3])" if isinstance(error, ImportError) else ""
        raise kind(redact(f"cannot {action} {File(path, '').name}: {cause}{hint}")) from error
