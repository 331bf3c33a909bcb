"""Bytes under keys: in a folder, or in S3 through fsspec."""

import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np

from margrave.algorithms.rows import Array
from margrave.errors import InputError


class Store(Protocol):
    def put(self, key: str, pieces: Sequence[memoryview]) -> None:
        """Store the pieces end to end. Readers see all of them or none."""

    def get(self, key: str, offset: int, size: int) -> Array:
        """Up to ``size`` bytes, as a writable array. Raises FileNotFoundError."""

    def delete(self, keys: Sequence[str]) -> None:
        """Delete those of the keys that exist."""

    def delete_below(self, prefix: str) -> None:
        """Delete every key that starts with ``prefix/``."""

    def list_below(self, prefix: str) -> Iterator[tuple[str, int, float]]:
        """The key, size and time of writing of everything that starts with ``prefix/``."""


def open_store(url: str) -> Store:
    path = url.removeprefix("file://")
    if "://" not in path:
        return Folder(Path(path).expanduser().absolute())
    if not re.fullmatch(r"s3://[\w.-]+(/[^@?*[]*)?", url):  # in deleting, fsspec takes ?, * and [ for a pattern
        raise InputError(
            "MARGRAVE_STORAGE_URL must be a folder, or s3://BUCKET/PREFIX without @, ?, * or [; keys go in the AWS_* "
            "variables"
        )
    return ObjectStore(url)


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def put(self, key: str, pieces: Sequence[memoryview]) -> None:
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
        try:
            with draft.open("wb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
        with suppress(OSError):  # not every file system can sync a folder
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def get(self, key: str, offset: int, size: int) -> Array:
        content = np.empty(size, np.uint8)
        with (self.root / key).open("rb") as file:
            file.seek(offset)
            return content[: file.readinto(content.data)]

    def delete(self, keys: Sequence[str]) -> None:
        for key in keys:
            (self.root / key).unlink(missing_ok=True)

    def delete_below(self, prefix: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.root / prefix)

    def list_below(self, prefix: str) -> Iterator[tuple[str, int, float]]:
        for path in (self.root / prefix).rglob("*"):
            with suppress(FileNotFoundError):
                if path.is_file():
                    status = path.stat()
                    yield path.relative_to(self.root).as_posix(), status.st_size, status.st_mtime


class ObjectStore:
    def __init__(self, url: str) -> None:
        import fsspec

        retries = {"retries": {"mode": "standard"}}  # three attempts, or AWS_MAX_ATTEMPTS
        try:
            # With cached listings, objects that other hosts wrote look missing.
            self.files, root = fsspec.url_to_fs(url, use_listings_cache=False, config_kwargs=retries)
        except ImportError as error:
            raise InputError(f"MARGRAVE_STORAGE_URL needs a package (for S3, the extra [s3]): {error}") from error
        self.files.retries = 1  # on top of botocore's, its own retries would hold one call for many minutes
        self.root = root.rstrip("/")

    def put(self, key: str, pieces: Sequence[memoryview]) -> None:
        self.files.pipe_file(f"{self.root}/{key}", b"".join(pieces))

    def get(self, key: str, offset: int, size: int) -> Array:
        try:
            content = self.files.cat_file(f"{self.root}/{key}", start=offset, end=offset + size)
        except OSError as error:
            if error.errno != errno.EINVAL or self.files.size(f"{self.root}/{key}") > offset:
                raise
            content = b""  # the object ends before the range begins
        return np.frombuffer(content, np.uint8).copy()

    def delete(self, keys: Sequence[str]) -> None:
        if keys:
            with suppress(FileNotFoundError):
                self.files.rm([f"{self.root}/{key}" for key in keys])

    def delete_below(self, prefix: str) -> None:
        self.delete([key for key, _, _ in self.list_below(prefix)])

    def list_below(self, prefix: str) -> Iterator[tuple[str, int, float]]:
        with suppress(FileNotFoundError):  # SeaweedFS makes the bucket at the first write
            for path, entry in self.files.find(f"{self.root}/{prefix}/", detail=True).items():
                if entry["type"] == "file":
                    yield path.removeprefix(f"{self.root}/"), entry["size"], entry["LastModified"].timestamp()
