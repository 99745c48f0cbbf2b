"""The database as one SQLite file, in WAL mode so that readers never hold up the crawl.

The log is copied into the database only while nobody can write. Before 3.51.3, SQLite can lose a commit that restarts
the log just as another connection begins such a checkpoint (sqlite.org/wal.html, "The WAL-Reset Bug").
"""

import errno
import json
import os
import re
import shlex
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path

from softstep.model.errors import (
    DamagedDatabaseError,
    NoCrawlError,
    OutageError,
    StorageError,
    UsageError,
    storage_failure,
)
from softstep.store.db import schema
from softstep.store.db.protocol import Row, Rows, value

APPLICATION_ID = 0x53535450  # "SSTP"
LEAST_VERSION = (3, 34)
CACHE_KIB = 65536
MAX_LOG_BYTES = 40 << 20
BUSY_TIMEOUT_S = 60.0
# A batch is padded to one of these sizes, so that few statements need compiling.
_PART_ROWS = (1, 8, 64, 256)
_SIGNS_OF_DAMAGE = ("no such table", "Could not decode", "unsupported file format")
_WRITE = re.compile(r"\s*(BEGIN IMMEDIATE|INSERT|UPDATE|DELETE)\b")
# On macOS a plain fsync leaves the data in the drive's cache. Elsewhere the last two change nothing.
_DURABLE = ("PRAGMA synchronous = FULL", "PRAGMA fullfsync = ON", "PRAGMA checkpoint_fullfsync = ON")


class Sqlite:
    shared = concurrent = False
    stall_s = float("inf")

    def __init__(self, path: Path, *, writable: bool) -> None:
        if sqlite3.sqlite_version_info < LEAST_VERSION:
            raise StorageError(
                f"softstep needs SQLite {'.'.join(map(str, LEAST_VERSION))} or later, and this Python has "
                f"{sqlite3.sqlite_version}. Use a Python with a newer one, such as uv's or conda's"
            )
        self._path = path
        self._log: str | None = None
        """The path of the write-ahead log, if this connection may add to one."""
        self._gathering: dict[str, str] = {}
        self._frozen = False
        if not writable:
            # Where the folder is read-only, SQLite cannot make the index that WAL mode needs, nor is there a writer.
            self._frozen = not (os.access(path.parent, os.W_OK) and os.access(path, os.W_OK))
            settled = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
            mode = "immutable=1" if settled else "mode=rw"
        else:
            mode = "mode=rwc"
        try:
            self._connection = _connect(path, mode)
        except sqlite3.Error as error:
            raise self._failure(error) from error
        try:
            self._prepare(writable)
        except BaseException:
            self.close()
            raise

    def _prepare(self, writable: bool) -> None:
        # SQLite 3.34 cannot parse some triggers of formats 1 and 2. This has it pass over them.
        if lenient := sqlite3.sqlite_version_info < (3, 35):
            self.run("PRAGMA writable_schema = ON")
        empty = not self.one("SELECT 1 FROM sqlite_master")
        if not empty and self.one("PRAGMA application_id") != (APPLICATION_ID,):
            raise self._not_ours()
        if empty and not writable:
            raise NoCrawlError(f"{self._path.parent} holds no crawl yet; start one with softstep crawl URL")
        version = 0 if empty else schema.version_of(self, self._path.parent)
        for pragma in _DURABLE:
            self.run(pragma)
        self.run("PRAGMA temp_store = MEMORY")
        # Readers write too, as when they upgrade the format. The checkpoint that SQLite makes on closing is safe:
        # only the last connection makes one, and it locks the whole file.
        self.run("PRAGMA wal_autocheckpoint = 0")
        self.run(f"PRAGMA journal_size_limit = {MAX_LOG_BYTES}")
        self._log = None if self._frozen else f"{os.path.realpath(self._path)}-wal"
        if writable:
            self.run("PRAGMA journal_mode = WAL")
            self.run(f"PRAGMA cache_size = -{CACHE_KIB}")
        if version < (schema.OLDEST_READ_AS_IT_IS if self._frozen else schema.VERSION):
            with self.transaction():
                self.run(f"PRAGMA application_id = {APPLICATION_ID}")
                version = version and schema.version_of(self, self._path.parent)
                if lenient and version in (1, 2):
                    self._respell_triggers()
                schema.upgrade(self, version, schema.STEPS)
        else:
            for statement in schema.stand_ins(version):
                self.run(statement)
        if lenient and not self._frozen:
            self.run("PRAGMA writable_schema = OFF")

    def _respell_triggers(self) -> None:
        for statement in schema.STEPS[0]:
            if trigger := re.match(r"CREATE TRIGGER (\w+)", statement):
                self.run(f"DROP TRIGGER IF EXISTS {trigger[1]}")
                self.run("DELETE FROM sqlite_master WHERE name = ?", trigger[1])  # DROP misses what was not parsed
                self.run(statement)

    def now(self) -> float:
        return time.time()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.run("BEGIN IMMEDIATE")
        try:
            yield
            self.run("COMMIT")
        except BaseException:
            with suppress(sqlite3.Error):
                self._connection.rollback()
            raise

    def concurrent_transaction(self) -> AbstractContextManager[None]:
        return self.transaction()

    def serialize(self) -> None:
        pass

    def defer(self, sql: str, *parameters: object, batch: Rows | None = None) -> None:
        self.run(sql, *parameters, batch=batch)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        self.run("BEGIN")
        try:
            yield
        finally:
            self._connection.rollback()

    def run(self, sql: str, *parameters: object, batch: Rows | None = None) -> None:
        if not self._connection.in_transaction and _WRITE.match(sql) and self._log_is_long():
            self._checkpoint()
        if batch is None:
            self._execute(sql, parameters).close()
            return
        for table, values in _parts(batch):
            self._execute(f"WITH {table} {sql}", (*values, *parameters))

    def all(self, sql: str, *parameters: object, batch: Rows | None = None) -> list[Row]:
        # The sqlite3 module gives up the interpreter's lock for every row, and waits to get it back from a busy
        # event loop. So SQLite packs the result into one.
        rows: list[Row] = []
        for table, values in _parts(batch) if batch else [("", [])]:
            arguments = (*values, *parameters)
            start = f"WITH {table}, " if table else "WITH "
            if sql not in self._gathering:
                width = len(self._execute(f"{start}q AS ({sql}) SELECT * FROM q LIMIT 0", arguments).description)
                names = ", ".join(f"c{column}" for column in range(width))
                self._gathering[sql] = f"q({names}) AS ({sql}) SELECT json_group_array(json_array({names})) FROM q"
            rows += json.loads(self._execute(start + self._gathering[sql], arguments).fetchall()[0][0])
        return rows

    def one(self, sql: str, *parameters: object) -> Row | None:
        return next(self.stream(sql, *parameters), None)

    def stream(self, sql: str, *parameters: object) -> Iterator[Row]:
        try:
            yield from iter(self._execute(sql, parameters).fetchone, None)
        except sqlite3.DatabaseError as error:
            raise self._failure(error) from error

    def problems(self) -> list[str]:
        return [f"{self._path.name}: {line}" for (line,) in self.stream("PRAGMA quick_check(20)") if line != "ok"]

    def size(self) -> int:
        empty = value(self, "SELECT count(*) FROM sqlite_master WHERE rootpage > 0")
        pages = value(self, "PRAGMA page_count") - value(self, "PRAGMA freelist_count") - empty
        return int(max(pages, 0) * value(self, "PRAGMA page_size"))

    def exclude_others(self) -> bool:
        return True  # the folder's lock does it

    def admit_others(self) -> None:
        pass

    def is_open_to_us(self) -> bool:
        return True

    def close(self) -> None:
        self._connection.close()

    def _log_is_long(self) -> bool:
        # The first commit after a whole checkpoint restarts the log, and cuts its file back to the limit.
        try:
            return self._log is not None and os.stat(self._log).st_size > MAX_LOG_BYTES
        except OSError:
            return False

    def _checkpoint(self) -> None:
        """This connection holds the writers' lock while another copies, since none can checkpoint in a transaction.

        A FULL checkpoint would not do: when it cannot get that lock, it goes on without it.
        """
        self._execute("BEGIN IMMEDIATE", ())
        try:
            # A checkpoint that fails loses nothing, and the next write tries again.
            with suppress(sqlite3.Error), closing(_connect(self._path, "mode=rw")) as other:
                for pragma in (*_DURABLE, "PRAGMA wal_checkpoint(PASSIVE)"):
                    other.execute(pragma).fetchall()
        finally:
            self._connection.rollback()

    def _execute(self, sql: str, parameters: tuple[object, ...]) -> sqlite3.Cursor:
        try:
            return self._connection.execute(_spelled(sql), parameters)
        except sqlite3.DatabaseError as error:
            raise self._failure(error) from error

    def _failure(self, error: sqlite3.Error) -> Exception:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            return OutageError(f"another process keeps {self._path} locked; end that process, then try again")
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT) or str(error).startswith(_SIGNS_OF_DAMAGE):
            repair = f"softstep repair {shlex.quote(str(self._path.parent))}"
            if code == sqlite3.SQLITE_NOTADB and not any(self._path.parent.glob("*/*.warc.gz*")):
                return UsageError(f"{self._not_ours()}. If it is one that was damaged, rebuild it with: {repair}")
            return DamagedDatabaseError(f"{self._path} is damaged ({error}). Rebuild it with: {repair}")
        if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
            return storage_failure(self._path, PermissionError(errno.EACCES, str(error)))
        if code not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN):
            return StorageError(f"cannot use {self._path} with SQLite {sqlite3.sqlite_version}: {error}")
        with suppress(OSError):
            disk = os.statvfs(self._path.parent)
            if disk.f_bavail * disk.f_frsize < 1 << 20:
                return storage_failure(self._path, "no space")
        return storage_failure(self._path, error)

    def _not_ours(self) -> UsageError:
        return UsageError(f"{self._path.parent} is not a crawl: its {self._path.name} was not written by softstep")


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.absolute().as_uri()}?{mode}",
        uri=True,
        timeout=BUSY_TIMEOUT_S,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=512,
    )


@lru_cache(maxsize=512)
def _spelled(sql: str) -> str:
    # Any error ends our transaction anyway. Told so, SQLite keeps no copy of each page that a statement changes.
    sql = re.sub(r"(^|\)\s+)(INSERT(?= INTO)|UPDATE)\b", r"\1\2 OR ROLLBACK", sql, count=1)
    return sql.replace("least(", "min(").replace("greatest(", "max(").removesuffix(" FOR UPDATE")


def _parts(batch: Rows) -> Iterator[tuple[str, list[object]]]:
    at = 0
    while left := len(batch.rows) - at:
        size = next((size for size in _PART_ROWS if size >= left), _PART_ROWS[-1])
        rows = batch.rows[at : at + size]
        at += len(rows)
        values = list(chain.from_iterable(rows))
        yield _table(batch.columns, size), [*values, *[0] * (len(rows[0]) * (size - len(rows))), len(rows)]


@lru_cache(maxsize=256)
def _table(columns: str, size: int) -> str:
    row = f"({','.join('?' * (columns.count(',') + 1))})"
    return f"batch({columns}) AS (SELECT * FROM (VALUES {','.join([row] * size)}) LIMIT ?)"
