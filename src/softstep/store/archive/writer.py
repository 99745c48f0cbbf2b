"""Which WARC file do records go to, and what of it counts?

A file counts up to the length that the database holds for it, and that length is committed only after the bytes are
durable. Each worker writes its own files and no file is ever reopened, so recovery only has to cut.
"""

import re
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from softstep.model.errors import OutageError, storage_failure
from softstep.store.archive import warc
from softstep.store.archive.storage import Draft, Shelf
from softstep.store.db.protocol import Batch, Database, batch_of

FILES_PER_WORKER = 10**9
_OPEN_FILES = 8


class Place(NamedTuple):
    warc: int
    offset: int
    length: int


class WarcFile(NamedTuple):
    id: int
    name: str
    length: int


class ArchiveWriter:
    """Raises OSError when the disk fails."""

    def __init__(
        self,
        shelf: Shelf,
        worker: int,
        max_bytes: int,
        about: Mapping[str, str],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.shelf = shelf
        self._worker, self._max_bytes, self._about, self._clock = worker, max_bytes, about, clock
        self._draft: Draft | None = None
        self._id, self._name, self._length = worker * FILES_PER_WORKER, "", 0
        self._began = 0.0
        self._grown: dict[int, WarcFile] = {}
        self._unsynced: list[Draft] = []
        self._ended: list[tuple[WarcFile, Draft]] = []

    def append(self, record: Iterable[bytes], request: bytes) -> Place:
        """Write a response or revisit record with its request, in one file. Gives the place of the first."""
        if self._draft is None or self._length >= self._max_bytes or self._draft.is_full:
            self._rotate()
        offset = self._length
        for chunk in record:
            self._write(chunk)
        place = Place(self._id, offset, self._length - offset)
        self._write(request)
        self._grown[self._id] = WarcFile(self._id, self._name, self._length)
        return place

    def make_durable(self) -> None:
        """It may be tried again."""
        while self._unsynced:
            draft = self._unsynced[0]
            draft.sync()
            if draft is not self._draft:
                draft.close()
            del self._unsynced[0]

    def commit_lengths(self, db: Database) -> None:
        db.run(
            "INSERT INTO warc SELECT * FROM batch WHERE true ON CONFLICT (id) DO UPDATE SET length = excluded.length",
            batch=Batch("id, name, length", list(self._grown.values())),
        )

    def committed(self) -> list[WarcFile]:
        """Gives the files that have ended since the last call."""
        self._grown.clear()
        ended, self._ended = self._ended, []
        return [file for file, _ in ended]

    @property
    def first_open(self) -> int:
        """No file before this one will grow, or has yet to be given out by `committed`."""
        return self._ended[0][0].id if self._ended else self._id + (self._draft is None)

    def end_file(self, *, older_than_s: float = 0.0) -> None:
        if self._draft and self._clock() - self._began >= older_than_s:
            draft, self._draft = self._draft, None
            self._ended.append((WarcFile(self._id, self._name, self._length), draft))
            if draft not in self._unsynced:
                draft.close()

    def close(self) -> None:
        self.end_file(older_than_s=float("-inf"))
        for _, draft in self._ended:
            draft.close()

    def _rotate(self) -> None:
        self.end_file(older_than_s=float("-inf"))
        with suppress(OutageError):  # only to keep few files open: the commit's own call waits for it
            if len(self._unsynced) > _OPEN_FILES:
                self.make_durable()
        self._id += 1
        self._began = self._clock()
        stamp = time.strftime("%Y%m%d%H%M%S", time.gmtime(self._began))
        self._name = f"softstep-{stamp}-{self._worker:05}-{self._id % FILES_PER_WORKER:05}.warc.gz"
        self._draft, self._length = self.shelf.create(self._name), 0
        self._write(warc.warcinfo(self._name, self._began, self._about))

    def _write(self, data: bytes) -> None:
        assert self._draft is not None
        if not self._unsynced or self._unsynced[-1] is not self._draft:
            self._unsynced.append(self._draft)
        self._draft.write(data)
        self._length += len(data)


def sweep(db: Database, shelf: Shelf) -> None:
    """Delete what a prune left behind. Only whoever may prune calls it, and not while a file is being rewritten."""
    with db.transaction():
        names = [name for (name,) in db.all("SELECT name FROM litter")]
        db.run("DELETE FROM fate")
    if names:
        try:
            for name in names:
                shelf.delete(name)
        except OSError as error:
            raise storage_failure(shelf, error) from error
        with db.transaction():
            db.run("DELETE FROM litter WHERE name IN (SELECT name FROM batch)", batch=batch_of("name", names))


def lengths_of(db: Database, worker: int) -> dict[str, int]:
    first = worker * FILES_PER_WORKER
    return dict(db.all("SELECT name, length FROM warc WHERE id > ? AND id < ?", first, first + FILES_PER_WORKER))


def recover(shelf: Shelf, worker: int, lengths: Mapping[str, int]) -> None:
    """Finish an evicted worker's files at what it committed. A file that a prune wrote has another kind of name."""
    try:
        for name in shelf.unfinished():
            match = re.fullmatch(r"softstep-\d+-(\d+)-\d+\.warc\.gz", name)
            if not match or int(match[1]) != worker:
                continue
            if name in lengths:
                with suppress(FileNotFoundError):  # somebody else got there first
                    shelf.finish(name, lengths[name])
            else:
                shelf.delete(name)
    except OSError as error:
        raise storage_failure(shelf, error) from error
