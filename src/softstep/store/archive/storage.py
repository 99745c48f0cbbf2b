"""What does the archive need from the place that holds its files? And the simplest such place, a folder.

Methods raise OSError, or OutageError if another try may help.
"""

import errno
import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from softstep.model.http import CHUNK_BYTES
from softstep.store.db.protocol import Database


class Size(NamedTuple):
    length: int
    is_final: bool = False
    """The file is known to have been finished, so all of it was committed."""


class OpenFile(Protocol):
    """A file that is being written."""

    def write(self, data: bytes) -> None: ...

    def sync(self) -> None:
        """Make all that was written durable, and readable from other machines. It may be tried again."""

    def prepare_commit(self) -> None:
        """Like `sync`, but it may leave the last bytes to `join_commit`."""

    def join_commit(self, db: Database) -> None:
        """Inside the transaction that records its length: store what is not durable yet. It may be tried again."""

    def committed(self) -> None:
        """After that transaction, and before anything more is written."""

    def close(self) -> None: ...


class Storage(Protocol):
    def open(self, name: str) -> IO[bytes]: ...

    def create(self, name: str) -> OpenFile: ...

    def sizes(self) -> dict[str, Size]:
        """Of every file, by name."""

    def unfinished(self) -> list[str]:
        """At least the names of the files that `finish` has not seen."""

    def finish(self, name: str, length: int) -> None:
        """Leave the file whole, with this many bytes, for any tool to read. It may be slow, and done twice."""

    def put(self, name: str, file: IO[bytes], length: int) -> None:
        """Store a finished file."""

    def delete(self, name: str) -> None:
        """Durably, and whether or not it exists."""


class _File:
    def __init__(self, path: Path) -> None:
        self._handle: int | None = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        self._buffer = bytearray()
        sync_folder(path.parent)

    def write(self, data: bytes) -> None:
        self._buffer += data
        if len(self._buffer) >= 4 * CHUNK_BYTES:
            self._flush()

    def _flush(self) -> int:
        assert self._handle is not None
        while self._buffer:
            del self._buffer[: os.write(self._handle, self._buffer)]
        return self._handle

    def sync(self) -> None:
        _sync(self._flush())

    def prepare_commit(self) -> None:
        self.sync()

    def join_commit(self, db: Database) -> None:
        pass

    def committed(self) -> None:
        pass

    def close(self) -> None:
        if self._handle is not None:
            handle, self._handle = self._handle, None
            os.close(handle)


class Directory:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __str__(self) -> str:
        return str(self.path)

    def open(self, name: str) -> IO[bytes]:
        return open(self.path / name, "rb")

    def create(self, name: str) -> OpenFile:
        return _File(self.path / name)

    def sizes(self) -> dict[str, Size]:
        sizes = {}
        for path in self.path.glob("*"):
            with suppress(FileNotFoundError):
                sizes[path.name] = Size(path.stat().st_size)
        return sizes

    def unfinished(self) -> list[str]:
        return os.listdir(self.path)

    def finish(self, name: str, length: int) -> None:
        if os.path.getsize(self.path / name) > length:
            with open(self.path / name, "r+b") as file:
                file.truncate(length)
                _sync(file.fileno())

    def put(self, name: str, file: IO[bytes], length: int) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        write_durably(self.path / name, f".{name}.part", first_bytes(file, length))

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            (self.path / name).unlink()
            sync_folder(self.path)


def first_bytes(file: IO[bytes], length: int) -> Iterator[bytes]:
    while length:
        if not (chunk := file.read(min(length, 1 << 20))):
            raise OSError(errno.EIO, "it is shorter than the crawl recorded")
        length -= len(chunk)
        yield chunk


@contextmanager
def replacing(path: Path, part_name: str) -> Iterator[IO[bytes]]:
    """What is written takes the place of `path` only once it is whole. The next try overwrites what a kill left."""
    part = path.with_name(part_name)
    try:
        with open(part, "wb") as file:
            yield file
        part.replace(path)
    except BaseException:
        with suppress(OSError):
            part.unlink()
        raise


def write_durably(path: Path, part_name: str, chunks: Iterable[bytes]) -> None:
    with replacing(path, part_name) as file:
        file.writelines(chunks)
        file.flush()
        _sync(file.fileno())
    sync_folder(path.parent)


def _sync(handle: int) -> None:
    """On macOS a plain fsync leaves the data in the drive's cache. Some file systems there can do no better."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(handle, full_sync)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):
                raise
        else:
            return
    os.fsync(handle)


def sync_folder(path: Path) -> None:
    """Make the names in a folder durable."""
    handle = os.open(path, os.O_RDONLY)
    try:
        _sync(handle)
    finally:
        os.close(handle)
