"""Which WARC file do records go to, and what of it counts?

A file counts up to the length that the database holds for it, and that length is committed only after the bytes are
durable, or together with them. Each worker writes its own files and no file is ever reopened, so recovery only has to
cut.
"""

import re
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from softstep.model.errors import OutageError, storage_failure
from softstep.store.archive import warc
from softstep.store.archive.storage import OpenFile, Storage
from softstep.store.db.protocol import Database, Rows, batch_of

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


class FileName(NamedTuple):
    """What the name of one of our files says."""

    began: str
    worker: int
    serial: int
    rewrite: int
    """Which prune wrote it, or 0."""

    @classmethod
    def read(cls, name: str) -> "FileName | None":
        match = re.fullmatch(r"softstep-(\d+)-(\d{1,9})-(\d{1,9})(?:-p(\d{1,15}))?\.warc\.gz", name, re.ASCII)
        return match and cls(match[1], int(match[2]), int(match[3]), int(match[4] or 0))

    @classmethod
    def spell(cls, file_id: int, began: float) -> str:
        worker, serial = divmod(file_id, FILES_PER_WORKER)
        return f"softstep-{time.strftime('%Y%m%d%H%M%S', time.gmtime(began))}-{worker:05}-{serial:05}.warc.gz"

    @property
    def id(self) -> int:
        return self.worker * FILES_PER_WORKER + self.serial


class ArchiveWriter:
    """Raises OSError when the disk fails."""

    def __init__(
        self,
        storage: Storage,
        worker: int,
        max_bytes: int,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.storage = storage
        self.about: list[tuple[str, str]] = []
        """The fields of each new file's warcinfo."""
        self._max_bytes, self._clock = max_bytes, clock
        self._committed: dict[str, int] = {}
        """The length of each file that this writer made, as of the last commit that is known to have succeeded."""
        self._open_file: OpenFile | None = None
        self._id, self._name, self._length = worker * FILES_PER_WORKER, "", 0
        self._began = 0.0
        self._grown: dict[int, WarcFile] = {}
        self._unsynced: list[OpenFile] = []
        self._ended: list[tuple[WarcFile, OpenFile]] = []

    def append(self, record: Iterable[bytes], request: bytes) -> Place:
        """Write a response or revisit record with its request, in one file. Gives the place of the first."""
        if self._open_file is None or self._length >= self._max_bytes:
            self._rotate()
        offset = self._length
        for chunk in record:
            self._write(chunk)
        place = Place(self._id, offset, self._length - offset)
        self._write(request)
        self._grown[self._id] = WarcFile(self._id, self._name, self._length)
        return place

    def make_durable(self) -> None:
        """All but what `commit_lengths` will store in the database. It may be tried again."""
        while self._unsynced:
            open_file = self._unsynced[0]
            if open_file is self._open_file:
                open_file.prepare_commit()
            else:
                open_file.sync()
                open_file.close()
            del self._unsynced[0]

    def commit_lengths(self, db: Database) -> None:
        """Inside a transaction, after `make_durable`. It writes only rows of this worker's own files."""
        db.run(
            "INSERT INTO warc SELECT * FROM batch WHERE true ON CONFLICT (id) DO UPDATE SET length = excluded.length",
            batch=Rows("id, name, length", list(self._grown.values())),
        )
        try:
            for _, open_file in self._ended:
                open_file.join_commit(db)
            if self._open_file:
                self._open_file.join_commit(db)
        except OSError as error:
            raise storage_failure(self.storage, error) from error

    def committed(self) -> list[WarcFile]:
        """Gives the files that have ended since the last call."""
        self._committed.update((file.name, file.length) for file in self._grown.values())
        self._grown.clear()
        if self._open_file:
            self._open_file.committed()
        ended, self._ended = self._ended, []
        return [file for file, _ in ended]

    @property
    def first_open(self) -> int:
        """No file before this one will grow, or has yet to be given out by `committed`."""
        return next((file.id for file, _ in self._ended), self._id + (self._open_file is None))

    def end_file(self, *, older_than_s: float = 0.0) -> None:
        if self._open_file and self._clock() - self._began >= older_than_s:
            open_file, self._open_file = self._open_file, None
            self._ended.append((WarcFile(self._id, self._name, self._length), open_file))
            if open_file not in self._unsynced:  # its last bytes may be in the database alone
                self._unsynced.append(open_file)

    def close(self) -> None:
        self.end_file(older_than_s=float("-inf"))
        for _, open_file in self._ended:
            open_file.close()

    def finish_all(self, lengths: Mapping[str, int]) -> None:
        """After `close`: cut its own files, and no others, to the `lengths` that the database has for them."""
        # What it knows to be committed stays, even if the database has been put back to an earlier state.
        kept = {name: max(length, lengths.get(name, 0)) for name, length in self._committed.items()}
        _finish_files(self.storage, kept.__contains__, kept)

    def _rotate(self) -> None:
        self.end_file(older_than_s=float("-inf"))
        with suppress(OutageError):  # only to keep few files open: the commit's own call waits for it
            if len(self._unsynced) > _OPEN_FILES:
                self.make_durable()
        self._id += 1
        self._began = self._clock()
        self._name = FileName.spell(self._id, self._began)
        self._open_file, self._length = self.storage.create(self._name), 0
        self._committed[self._name] = 0
        self._write(warc.warcinfo(self._name, self._began, self.about))

    def _write(self, data: bytes) -> None:
        assert self._open_file is not None
        if not self._unsynced or self._unsynced[-1] is not self._open_file:
            self._unsynced.append(self._open_file)
        self._open_file.write(data)
        self._length += len(data)


def sweep(db: Database, storage: Storage) -> None:
    """Delete what a prune left behind. Only whoever may prune calls it, and not while a file is being rewritten."""
    with db.transaction():
        names = [name for (name,) in db.all("SELECT name FROM litter")]
        db.run("DELETE FROM fate")
    if names:
        try:
            for name in names:
                storage.delete(name)
        except OSError as error:
            raise storage_failure(storage, error) from error
        with db.transaction():
            db.run("DELETE FROM litter WHERE name IN (SELECT name FROM batch)", batch=batch_of("name", names))


def lengths_of(db: Database, worker: int) -> dict[str, int]:
    first = worker * FILES_PER_WORKER
    return dict(db.all("SELECT name, length FROM warc WHERE id > ? AND id < ?", first, first + FILES_PER_WORKER))


def recover(storage: Storage, worker: int, lengths: Mapping[str, int]) -> None:
    """Finish an evicted worker's files at what it committed. store/survey.py has checked that the database knows."""

    def is_its_own(name: str) -> bool:
        parts = FileName.read(name)
        return parts is not None and parts.worker == worker and not parts.rewrite

    _finish_files(storage, is_its_own, lengths)


def _finish_files(storage: Storage, is_meant: Callable[[str], bool], lengths: Mapping[str, int]) -> None:
    try:
        for name in filter(is_meant, storage.unfinished()):
            if length := lengths.get(name):
                with suppress(FileNotFoundError):  # somebody else got there first
                    storage.finish(name, length)
            else:
                storage.delete(name)
    except OSError as error:
        raise storage_failure(storage, error) from error
