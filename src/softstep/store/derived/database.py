"""Where is what can be worked out again from the archive? In `derived.db`, which only readers write.

Each kind of derived data has a *mark*: the last capture that it has taken in. Rows and mark move in one transaction,
so readers may catch up side by side, or be killed. A file that is damaged, of another version, of another crawl or
of pages that were pruned since is started afresh.
"""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from softstep.model.errors import StorageError
from softstep.store.db import meta
from softstep.store.db.protocol import Database, value
from softstep.store.db.sqlite import Sqlite

FILE_NAME = "derived.db"
VERSION = 7

_TABLES = """
CREATE TABLE mark (name TEXT PRIMARY KEY, capture BIGINT NOT NULL, stamp TEXT NOT NULL);
CREATE TABLE page (
    id INTEGER PRIMARY KEY,  -- its url's, in crawl.db
    capture BIGINT NOT NULL,
    host BIGINT NOT NULL,
    fp BIGINT NOT NULL,
    digest BIGINT NOT NULL,
    rank BIGINT NOT NULL,  -- of two copies, the one with the lower is the original
    canonical BIGINT,  -- the fingerprint of another URL
    heading BIGINT NOT NULL,
    gist BIGINT,
    noise TEXT,
    original BIGINT,  -- the page of which it is a near copy, which is itself none
    url TEXT NOT NULL,
    bands BLOB NOT NULL,
    shingles BLOB NOT NULL
);
CREATE INDEX page_host ON page (host, capture);
CREATE INDEX page_digest ON page (digest, rank);
CREATE INDEX page_fp ON page (fp);
CREATE INDEX page_canonical ON page (canonical) WHERE canonical IS NOT NULL;
CREATE INDEX page_original ON page (original) WHERE original IS NOT NULL;
CREATE TABLE band (key BIGINT, page BIGINT, PRIMARY KEY (key, page)) WITHOUT ROWID;
CREATE TABLE not_found (host BIGINT, gist BIGINT, page BIGINT, PRIMARY KEY (host, gist, page)) WITHOUT ROWID;
CREATE INDEX not_found_page ON not_found (page);
CREATE TABLE unread (capture INTEGER PRIMARY KEY);
CREATE TABLE stale (capture INTEGER PRIMARY KEY);
CREATE TABLE layout (key INTEGER PRIMARY KEY, samples TEXT NOT NULL, stage INTEGER NOT NULL, template TEXT NOT NULL);
CREATE TABLE content (
    digest INTEGER PRIMARY KEY,  -- the first 64 bits of the body's
    layout BIGINT NOT NULL,
    problem TEXT,
    url TEXT NOT NULL,
    language TEXT,
    noise TEXT,
    edition BIGINT NOT NULL,
    heading BIGINT NOT NULL,
    shingles BLOB NOT NULL,
    bands BLOB NOT NULL,
    gist BIGINT,
    text BLOB NOT NULL,  -- compressed, as is the next
    markdown BLOB NOT NULL
);
CREATE INDEX content_layout ON content (layout);
CREATE INDEX content_problem ON content (digest) WHERE problem IS NOT NULL
"""


class _DamagedError(StorageError):
    pass


class _Derived(Sqlite):
    def _prepare(self, writable: bool) -> None:
        # It keeps SQLite's rollback journal, so it has no checkpoints that could race with a commit.
        self.run("PRAGMA synchronous = NORMAL")
        self.run("PRAGMA fullfsync = ON")
        self.run("PRAGMA cache_size = -32768")

    def _failure(self, error: sqlite3.Error) -> Exception:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            return _DamagedError(f"{self._path} is damaged ({error}); delete it, and it is rebuilt from the archive")
        return super()._failure(error)


@contextmanager
def open_derived(folder: Path, crawl: Database) -> Iterator[Database]:
    """Where the folder cannot be written, a temporary file stands in."""
    try:
        db = _open(folder / FILE_NAME, crawl) if os.access(folder, os.W_OK) else None
    except (StorageError, OSError):
        db = None
    if db:
        with closing(db):
            yield db
    else:
        with (
            tempfile.TemporaryDirectory(prefix="softstep-") as spare,
            closing(_open(Path(spare, FILE_NAME), crawl)) as db,
        ):
            yield db


def _open(path: Path, crawl: Database) -> Database:
    try:
        return _checked(path, crawl)
    except _DamagedError:
        path.unlink(missing_ok=True)
        return _checked(path, crawl)


def _checked(path: Path, crawl: Database) -> Database:
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(path)
    db = _Derived(path, writable=True)
    try:
        if not _is_current(db, crawl):
            with db.transaction():
                if not _is_current(db, crawl):
                    for (table,) in list(db.stream("SELECT name FROM sqlite_master WHERE type = 'table'")):
                        db.run('DROP TABLE "{}"'.format(table.replace('"', '""')))
                    for statement in _TABLES.split(";\n"):
                        db.run(statement)
                    move_mark(db, crawl, "pruned", 0)
                    db.run(f"PRAGMA user_version = {VERSION}")
    except BaseException:
        db.close()
        raise
    return db


def _is_current(db: Database, crawl: Database) -> bool:
    return value(db, "PRAGMA user_version") == VERSION and all(
        _stamp(crawl, capture) == stamp for capture, stamp in list(db.stream("SELECT capture, stamp FROM mark"))
    )


def _stamp(crawl: Database, capture: int) -> str:
    if capture == 0:
        return str(meta.tally(crawl, "expired_pages"))
    return repr(crawl.one("SELECT at, url FROM capture WHERE id = ?", capture))


def mark(db: Database, name: str) -> int:
    return value(db, "SELECT capture FROM mark WHERE name = ?", name) or 0


def move_mark(db: Database, crawl: Database, name: str, capture: int) -> None:
    db.run("INSERT OR REPLACE INTO mark VALUES (?, ?, ?)", name, capture, _stamp(crawl, capture))
