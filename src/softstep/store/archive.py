"""Which WARC file do records go to, and what of it counts?

A file counts up to the length that the database holds for it, and that length is committed only after the bytes are
on disk. Each worker writes its own files and no file is ever reopened, so recovery only has to cut.
"""

import os
import re
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from softstep.model.errors import storage_failure
from softstep.model.reply import CHUNK_BYTES
from softstep.store import warc
from softstep.store.database import Batch, Database, value
from softstep.store.folder import sync_folder

_FILES_PER_WORKER = 10**9


class Place(NamedTuple):
    warc: int
    offset: int
    length: int


class ArchiveWriter:
    """Raises OSError when the disk fails."""

    def __init__(self, folder: Path, worker: int, max_bytes: int, about: Mapping[str, str]) -> None:
        self.folder = folder
        self._worker, self._max_bytes, self._about = worker, max_bytes, about
        self._handle: int | None = None
        self._id = worker * _FILES_PER_WORKER
        self._name = ""
        self._length = 0
        self._buffer = bytearray()
        self._grown: dict[int, tuple[int, str, int]] = {}

    def append(self, record: Iterable[bytes], request: bytes) -> Place:
        """Write a response or revisit record with its request, in one file. Gives the place of the first."""
        if self._handle is None or self._length >= self._max_bytes:
            self._rotate()
        offset = self._length
        for chunk in record:
            self._write(chunk)
        place = Place(self._id, offset, self._length - offset)
        self._write(request)
        self._grown[self._id] = (self._id, self._name, self._length)
        return place

    def make_durable(self) -> None:
        if self._handle is not None and self._grown:
            self._flush()
            os.fsync(self._handle)

    def commit_lengths(self, db: Database) -> None:
        db.run(
            "INSERT INTO warc SELECT * FROM batch WHERE true ON CONFLICT (id) DO UPDATE SET length = excluded.length",
            batch=Batch("id, name, length", list(self._grown.values())),
        )
        self._grown.clear()

    @property
    def open_file(self) -> int | None:
        return None if self._handle is None else self._id

    def close(self) -> None:
        if self._handle is not None:
            handle, self._handle = self._handle, None
            os.close(handle)

    def _rotate(self) -> None:
        self.make_durable()
        self.close()
        self._id += 1
        now = time.time()
        stamp = time.strftime("%Y%m%d%H%M%S", time.gmtime(now))
        self._name = f"softstep-{stamp}-{self._worker:05}-{self._id % _FILES_PER_WORKER:05}.warc.gz"
        self._handle = os.open(self.folder / self._name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        sync_folder(self.folder)
        self._length = 0
        self._write(warc.warcinfo(self._name, now, self._about))

    def _write(self, data: bytes) -> None:
        self._buffer += data
        self._length += len(data)
        if len(self._buffer) >= 4 * CHUNK_BYTES:
            self._flush()

    def _flush(self) -> None:
        assert self._handle is not None
        while self._buffer:
            del self._buffer[: os.write(self._handle, self._buffer)]


def sweep(db: Database, folder: Path) -> None:
    """Delete what a prune left behind. Call it only while no file is being rewritten."""
    if names := db.all("SELECT name FROM litter"):
        try:
            for (name,) in names:
                (folder / name).unlink(missing_ok=True)
            sync_folder(folder)
        except OSError as error:
            raise storage_failure(folder, error) from error
        with db.transaction():
            db.run("DELETE FROM litter")
            db.run("DELETE FROM fate")


def recover(db: Database, folder: Path, worker: int) -> None:
    """Cut a dead worker's files back to what it committed. A file that a prune wrote has another kind of name."""
    try:
        for name in os.listdir(folder):
            match = re.fullmatch(r"softstep-\d+-(\d+)-(\d+)\.warc\.gz", name)
            if not match or int(match[1]) != worker:
                continue
            length = value(db, "SELECT length FROM warc WHERE id = ?", worker * _FILES_PER_WORKER + int(match[2]))
            if length is None:
                os.unlink(folder / name)
            elif os.path.getsize(folder / name) > length:
                with open(folder / name, "r+b") as file:
                    file.truncate(length)
                    os.fsync(file.fileno())
    except OSError as error:
        raise storage_failure(folder, error) from error
