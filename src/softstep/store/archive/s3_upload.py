"""When do the bytes of a growing file go to S3, which charges for each request?

A commit leaves them to the database. Once enough have gathered there, a thread uploads them as one part, and a later
commit deletes their rows. The worker waits only if that upload has failed, or is still under way when the next is due.
"""

import errno
import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO

from softstep.store.archive import pending
from softstep.store.db.protocol import Database

PART_EVERY_S = 10.0
_PART_DUE_BYTES = 112 << 20
LARGE_COMMIT_BYTES = 16 << 20
"""So much is worth a request of its own, and is kept out of the database."""
_MAX_PART_BYTES = _PART_DUE_BYTES + LARGE_COMMIT_BYTES


class Upload:
    """For one thread at a time. All of the file is also in `spool`, which `closed` is given at the end."""

    def __init__(
        self, name: str, spool: IO[bytes], add_part: Callable[[int, bytes], None], closed: Callable[[IO[bytes]], None]
    ) -> None:
        self._name, self._spool, self._add_part, self._closed = name, spool, add_part, closed
        self._length = self._committed = self._uploaded = 0
        self._rows_from = 0
        """The database has rows from here to `_committed`."""
        self._part_end = 0
        """A part that is sent again ends where it did, since the try that seemed to fail may still arrive."""
        self._part_due_at = time.monotonic() + PART_EVERY_S
        self._thread = ThreadPoolExecutor(1, "softstep-upload")
        self._sending: Future[None] | None = None
        self._is_open = True

    def write(self, data: bytes) -> None:
        self._spool.write(data)
        self._length += len(data)

    def sync(self) -> None:
        self._spool.flush()
        self._complete_part()
        while self._uploaded < self._length:
            self._plan_part(min(self._length, self._uploaded + _MAX_PART_BYTES))
            self._complete_part()

    def prepare_commit(self) -> None:
        self._spool.flush()
        if self._length - self._committed >= LARGE_COMMIT_BYTES:
            self.sync()
        elif self._sending is None or self._sending.done() or self._is_part_due():
            self._complete_part()

    def join_commit(self, db: Database) -> None:
        if self._rows_from < min(self._uploaded, self._committed):
            pending.drop(db, self._name, self._rows_from, self._uploaded)
        for start in range(max(self._committed, self._uploaded), self._length, pending.ROW_BYTES):
            pending.add(db, self._name, start, self._read(start, min(start + pending.ROW_BYTES, self._length)))

    def committed(self) -> None:
        self._committed, self._rows_from = self._length, self._uploaded
        if self._sending and self._sending.done():
            self._collect()
        if self._sending is None and self._uploaded < self._committed and self._is_part_due():
            self._plan_part(self._part_end if self._uploaded < self._part_end else self._committed)
            self._sending = self._thread.submit(self._send, self._uploaded, self._part_end)

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._thread.shutdown()  # or a part could arrive after the file is finished
            self._closed(self._spool)

    def _is_part_due(self) -> bool:
        return time.monotonic() >= self._part_due_at or self._committed - self._part_end >= _PART_DUE_BYTES

    def _plan_part(self, end: int) -> None:
        self._part_end, self._part_due_at = end, time.monotonic() + PART_EVERY_S

    def _collect(self) -> None:
        if self._sending and not self._sending.exception():
            self._uploaded = self._part_end
        self._sending = None

    def _complete_part(self) -> None:
        """If the thread has failed, the part is sent from here, where the caller hears of the trouble."""
        self._collect()
        if self._uploaded < self._part_end:
            self._send(self._uploaded, self._part_end)
            self._uploaded = self._part_end

    def _send(self, start: int, end: int) -> None:
        self._add_part(start, self._read(start, end))

    def _read(self, start: int, end: int) -> bytes:
        data = os.pread(self._spool.fileno(), end - start, start)
        if len(data) < end - start:
            raise OSError(errno.EIO, "its copy on this machine is shorter than what was written")
        return data
