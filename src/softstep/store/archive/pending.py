"""Committed bytes that S3 does not have yet. The database holds them, in rows that a commit adds with its captures.

A row is deleted only after S3 has its bytes. So whoever looks here first, and in S3 afterwards, misses none.
"""

import errno
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from softstep.store.db.protocol import Database, value

ROW_BYTES = 1 << 20


class PendingRow(NamedTuple):
    name: str
    start: int
    size: int


def add(db: Database, name: str, start: int, data: bytes) -> None:
    db.run("INSERT INTO pending_part VALUES (?, ?, ?)", name, start, data)


def drop(db: Database, name: str, start: int, end: int) -> None:
    """The rows that start in this stretch of the file."""
    db.run("DELETE FROM pending_part WHERE name = ? AND start >= ? AND start < ?", name, start, end)


def drop_files(db: Database, first_id: int, last_id: int) -> None:
    db.run(
        "DELETE FROM pending_part WHERE name IN (SELECT name FROM warc WHERE id >= ? AND id <= ?)", first_id, last_id
    )


class Pending:
    """Reads the rows, from any thread.

    Each look has a connection of its own. Looks are rare, and the caller's may be busy or in an old snapshot.
    """

    def __init__(self, connect: Callable[[], Database]) -> None:
        self._connect = connect

    def rows(self, name: str | None = None) -> list[PendingRow]:
        """Of one file or of all, in order."""
        sql = "SELECT name, start, length(bytes) FROM pending_part"
        with closing(self._connect()) as db:
            return sorted(map(PendingRow._make, db.all(f"{sql} WHERE name = ?", name) if name else db.all(sql)))

    def read(self, row: PendingRow) -> bytes:
        with closing(self._connect()) as db:
            data = value(db, "SELECT bytes FROM pending_part WHERE name = ? AND start = ?", row.name, row.start)
        if data is None:
            raise FileNotFoundError(errno.ENOENT, "there is no such object")
        return bytes(data)
