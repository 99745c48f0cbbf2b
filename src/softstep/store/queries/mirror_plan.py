"""Which names has a mirror given out, and which files has it yet to write? Kept on disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from softstep.store.db.protocol import Database, value
from softstep.store.db.scratch import open_scratch

_STEP = 500
_TABLES = (
    "name (folded TEXT PRIMARY KEY, path TEXT NOT NULL, owner TEXT UNIQUE) WITHOUT ROWID",
    "page (url TEXT UNIQUE, is_seed)",
    "file (capture INTEGER UNIQUE, path TEXT NOT NULL)",
)


class File(NamedTuple):
    capture: int
    path: str


@contextmanager
def open_plan() -> Iterator["Plan"]:
    with open_scratch(_TABLES) as db:
        yield Plan(db)


class Plan:
    def __init__(self, db: Database) -> None:
        self._db = db

    def name_of(self, owner: str) -> str | None:
        path: str | None = value(self._db, "SELECT path FROM name WHERE owner = ?", owner)
        return path

    def spelling(self, folded: str) -> str | None:
        """Of the name that was given out, if one was."""
        path: str | None = value(self._db, "SELECT path FROM name WHERE folded = ?", folded)
        return path

    def give(self, folded: str, path: str, owner: str | None = None) -> None:
        self._db.run("INSERT INTO name VALUES (?, ?, ?)", folded, path, owner)

    def add_page(self, url: str, is_seed: bool) -> None:
        self._db.run("INSERT OR IGNORE INTO page VALUES (?, ?)", url, is_seed)

    def count_pages(self) -> int:
        return value(self._db, "SELECT max(rowid) FROM page") or 0

    def pages(self) -> Iterator[tuple[str, bool]]:
        """Each with whether it is a seed."""
        return ((url, bool(is_seed)) for _, url, is_seed in self._growing("page"))

    def path_of(self, capture: int) -> str | None:
        path: str | None = value(self._db, "SELECT path FROM file WHERE capture = ?", capture)
        return path

    def add_file(self, file: File) -> None:
        self._db.run("INSERT INTO file VALUES (?, ?)", *file)

    def count_files(self) -> int:
        return value(self._db, "SELECT max(rowid) FROM file") or 0

    def files(self) -> Iterator[File]:
        """With those that are added meanwhile."""
        return (File(capture, path) for _, capture, path in self._growing("file"))

    def _growing(self, table: str) -> Iterator[tuple[Any, ...]]:
        after = 0
        while rows := self._db.all(f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT {_STEP}", after):
            yield from rows
            after = rows[-1][0]
