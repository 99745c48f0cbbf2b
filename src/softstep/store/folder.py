"""Is this folder a crawl, where are its database and its archive, and is anyone running it?

A run holds a lock on the folder itself. The system drops it when the run's last process dies, however it dies, so
whoever gets the lock knows that the folder's earlier workers are dead.
"""

import fcntl
import json
import os
import re
import time
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from softstep.model.errors import NoCrawlError, StorageError, UsageError, missing_extra, storage_failure
from softstep.settings.locations import database, is_bucket, without_password
from softstep.store.archive import receipt
from softstep.store.archive.pending import Pending
from softstep.store.archive.storage import Directory, Storage, sync_folder, write_durably
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.db.sqlite import Sqlite
from softstep.store.leases import workers
from softstep.store.survey import repair_command

_POINTER_PART = "crawl.json.part"
_LITTER = frozenset({"lost+found", ".DS_Store", _POINTER_PART, receipt.NAME})
_logins: dict[str, str] = {}
"""Database URLs as they were given to this process, by their form without a password."""


@dataclass
class Location:
    """What `crawl.json` holds. Nothing in it is secret."""

    db: str | None = None
    mark: str | None = None
    """Of the crawl that the database held when this folder joined it."""
    mounts: dict[str, str] = field(default_factory=dict)
    """This machine's own name for the archive, by the crawl's name for it."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Those that are each machine's own."""
    archive: str | None = None
    """Where the archive is, if not in this folder. Only a repair goes by this: otherwise the database says."""


def note_login(url: str) -> str:
    """Gives the URL without its password, which this process keeps in memory."""
    if (plain := without_password(url)) != url:
        _logins[plain] = url
    return plain


def crawl_of(mark: str | None) -> str:
    """The part of a mark that stays the same when the archive is moved."""
    return (mark or "").partition(" ")[0]


def with_login(url: str) -> str:
    return _logins.get(url, url)


def connect(url: str, *, writable: bool) -> Database:
    try:
        from softstep.store.db.postgres.connection import Postgres
    except ImportError:
        raise missing_extra("postgres", "a crawl in PostgreSQL") from None
    return Postgres(with_login(url), writable=writable)


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        if re.match(r"(postgres(ql)?|s3):/", os.fspath(path)):
            raise UsageError(
                "give the crawl's folder, not a URL. For a crawl in PostgreSQL, this makes one: "
                "softstep crawl -o FOLDER --db URL"
            )
        self.path = Path(path).expanduser()
        self.database = self.path / "crawl.db"
        self.archive = self.path / "warc"
        """Unless the crawl has been given another place; `storage` knows."""
        self.pointer = self.path / "crawl.json"
        self.lock: int | None = None
        self._place: str | None = None
        self._storage: Storage | None = None

    def holds_crawl(self) -> bool:
        return os.path.isfile(self.database) or os.path.isfile(self.pointer)

    def check_not_orphaned(self) -> None:
        """An archive whose SQLite database is missing or empty must not pass for a new crawl."""
        is_empty = not os.path.isfile(self.database) or not os.path.getsize(self.database)
        if is_empty and not self.location().db:
            self.refuse_orphan()

    def refuse_orphan(self) -> None:
        """Call it if the database holds no crawl."""
        where = self.location()
        names = sorted(path.name for path in self.archive.glob("softstep-*.warc.gz"))
        if names or where.archive:
            files = f" ({names[0]}{f' and {len(names) - 1:,} more' * (len(names) > 1)})" if names else ""
            raise StorageError(
                f"{where.db or self.database} is missing or empty, but its archive is in "
                f"{(where.archive or str(self.archive)).partition('?')[0]}{files}. Nothing was changed. "
                f"To rebuild the database from it: {repair_command(self.path)}"
            )

    def location(self) -> Location:
        try:
            found = Location(**json.loads(self.pointer.read_bytes()))
            found.db = found.db and database(found.db)
        except (FileNotFoundError, NotADirectoryError):
            return Location()
        except OSError as error:
            raise storage_failure(self.pointer, error) from error
        except (ValueError, TypeError):
            raise UsageError(f"{self.pointer} is damaged; restore it, or join the crawl from a new folder") from None
        return found

    def save(self, location: Location) -> None:
        try:
            write_durably(self.pointer, _POINTER_PART, [json.dumps(asdict(location), indent=2).encode()])
        except OSError as error:
            raise storage_failure(self.pointer, error) from error

    def put_back(self, location: Location, *, unmake: bool) -> None:
        """After a refusal, with the lock held and the database closed."""
        with suppress(OSError, StorageError):
            if unmake:
                for path in (self.pointer, *self.database_files):
                    path.unlink(missing_ok=True)
                self.archive.rmdir()
            elif self.location() != location:
                self.save(location)

    @property
    def database_files(self) -> list[Path]:
        return [Path(f"{self.database}{ending}") for ending in ("-wal", "-shm", "")]

    @property
    def storage(self) -> Storage:
        """Where the archive was when the database was last opened."""
        if self._storage is None:
            self.open_to_read().close()
        assert self._storage is not None
        return self._storage

    def find_storage(self, db: Database, *, afresh: bool = False) -> Storage:
        place = meta.recall(db, "archive")
        place = place and self.location().mounts.get(place, place)
        if afresh or self._storage is None or place != self._place:
            pending = Pending(lambda: self.connect_to_read(self.location().db))
            self._storage = storage_at(place, self.path, pending) if place else Directory(self.archive)
            self._place = place
        return self._storage

    def connect_to_read(self, url: str | None) -> Database:
        """With none of the checks of `open_to_read`."""
        return connect(url, writable=False) if url else Sqlite(self.database, writable=False)

    def open_to_read(self) -> Database:
        if not os.path.exists(self.path):
            raise UsageError(f"{self.path} does not exist; give the folder that softstep crawl wrote")
        self.check_not_orphaned()
        if not (url := self.location().db) and not os.path.isfile(self.database):
            raise UsageError(f"{self.path} is not a crawl: it holds no {self.database.name}")
        try:
            db = self.connect_to_read(url)
        except NoCrawlError:
            self.refuse_orphan()
            raise
        return self._with_storage(db)

    def open_to_work(self) -> Database:
        """For a worker of the run that has the lock."""
        url = self.location().db
        db = connect(url, writable=True) if url else Sqlite(self.database, writable=True)
        return self._with_storage(db)

    def open_to_write(self, *, beside: str | None = None, url: str | None = None) -> Database:
        """Take the lock, and make the crawl if the folder is new, or empty but for the file `beside`."""
        try:
            if self.path.exists() and not self.path.is_dir():
                raise UsageError(f"{self.path} is a file, not a crawl's folder; choose another with -o")
            self.path.mkdir(parents=True, exist_ok=True)
            if not self.holds_crawl() and any(
                entry.name not in _LITTER and str(entry.absolute()) != beside for entry in self.path.iterdir()
            ):
                raise UsageError(f"{self.path} is not a crawl, and is not empty; choose another folder with -o")
            self.take_lock()
            try:
                return self._with_storage(self._open_locked(url))
            except BaseException:
                self.unlock()
                raise
        except OSError as error:
            raise storage_failure(self.path, error) from error

    def _open_locked(self, url: str | None) -> Database:
        known = self.location().db
        if url and not known and self.database.exists():
            raise UsageError(
                f"{self.path} keeps its crawl in {self.database.name}; to carry it over: "
                f"softstep move {self.path} --db {url}"
            )
        if url := url or known:
            return connect(url, writable=True)
        db = Sqlite(self.database, writable=True)
        if not meta.recall(db, "archive"):
            self.archive.mkdir(exist_ok=True)
        sync_folder(self.path)
        return db

    def _with_storage(self, db: Database) -> Database:
        try:
            mark = self.location().mark
            if mark and db.shared and crawl_of(meta.recall(db, "mark")) != mark:
                if not meta.recall(db, "first_seed"):
                    self.refuse_orphan()
                raise UsageError(
                    f"{self.path} belongs to another crawl than the one in that database. "
                    "Give --db with the right one, or -o with a new folder"
                )
            self.find_storage(db)
        except BaseException:
            db.close()
            raise
        return db

    def take_lock(self) -> None:
        handle = os.open(self.path, os.O_RDONLY)
        for _ in range(10):  # `in_use` holds it for an instant, and a killed run takes one to die
            if try_lock(handle, fcntl.LOCK_EX):
                self.lock = handle
                return
            time.sleep(0.03)
        os.close(handle)
        raise UsageError(f"{self.path} is in use by another softstep; watch it with: softstep status {self.path}")

    def unlock(self) -> None:
        if self.lock is not None:
            os.close(self.lock)
            self.lock = None

    @property
    def home(self) -> str:
        """Names this folder's lock, among those of all machines."""
        boot, stat = "", self.path.stat()
        with suppress(OSError):
            boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{os.uname().nodename} {boot} {stat.st_dev}:{stat.st_ino}"

    def in_use(self) -> bool:
        """Here or on any other machine."""
        handle = os.open(self.path, os.O_RDONLY)
        try:
            if not try_lock(handle, fcntl.LOCK_SH):
                return True
        finally:
            os.close(handle)
        if not self.location().db:
            return False
        with closing(self.open_to_read()) as db:
            return workers.others_at_work(db, self.home) > 0


def try_lock(handle: int, mode: int) -> bool:
    try:
        fcntl.flock(handle, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def storage_at(place: str, spool: Path, pending: Pending | None = None) -> Storage:
    """To read a crawl's own WARC files there, give `pending`."""
    if not is_bucket(place):
        return Directory(Path(place))
    try:
        from softstep.store.archive.s3 import S3Storage
    except ModuleNotFoundError:
        raise missing_extra("s3", "an archive in S3") from None
    return S3Storage(place, spool, pending)
