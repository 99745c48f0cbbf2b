"""Is this folder a crawl, and is anyone running it?

A run holds a lock on the folder itself. The system drops it when the process dies, however it dies, so whoever
gets the lock knows that every earlier worker is dead.
"""

import fcntl
import os
import time
from pathlib import Path

from softstep.model.errors import UsageError, storage_failure
from softstep.store.database import Database
from softstep.store.sqlite import Sqlite

_LITTER = frozenset({"lost+found", ".DS_Store"})


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.database = self.path / "crawl.db"
        self.archive = self.path / "warc"
        self._lock: int | None = None

    def open_to_read(self) -> Database:
        if not os.path.exists(self.path):
            raise UsageError(f"{self.path} does not exist; give the folder that softstep crawl wrote")
        if not os.path.isfile(self.database):
            raise UsageError(f"{self.path} is not a crawl: it holds no {self.database.name}")
        return Sqlite(self.database, writable=False)

    def open_to_write(self, *, beside: str | None = None) -> Database:
        """Take the lock, and make the crawl if the folder is new, or empty but for the file `beside`."""
        try:
            if self.path.exists() and not self.path.is_dir():
                raise UsageError(f"{self.path} is a file, not a crawl's folder; choose another with -o")
            self.path.mkdir(parents=True, exist_ok=True)
            if not self.database.is_file() and any(
                entry.name not in _LITTER and str(entry.absolute()) != beside for entry in self.path.iterdir()
            ):
                raise UsageError(f"{self.path} is not a crawl, and is not empty; choose another folder with -o")
            self._take_lock()
            try:
                db = Sqlite(self.database, writable=True)
                self.archive.mkdir(exist_ok=True)
                sync_folder(self.path)
            except BaseException:
                self.unlock()
                raise
        except OSError as error:
            raise storage_failure(self.path, error) from error
        return db

    def _take_lock(self) -> None:
        handle = os.open(self.path, os.O_RDONLY)
        for _ in range(10):  # `in_use` holds it for an instant, and a killed run takes one to die
            if _try_lock(handle, fcntl.LOCK_EX):
                self._lock = handle
                return
            time.sleep(0.03)
        os.close(handle)
        raise UsageError(f"{self.path} is in use by another softstep; watch it with: softstep status {self.path}")

    def unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def in_use(self) -> bool:
        handle = os.open(self.path, os.O_RDONLY)
        try:
            return not _try_lock(handle, fcntl.LOCK_SH)
        finally:
            os.close(handle)


def _try_lock(handle: int, mode: int) -> bool:
    try:
        fcntl.flock(handle, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def sync_folder(path: Path) -> None:
    """Make the names in a folder durable."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
