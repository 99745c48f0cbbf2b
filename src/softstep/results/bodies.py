"""What was a capture's body, without its Content-Encoding? Every reader gets it here.

A record that is missing or damaged is a loss, which is noted so that the reader can go on. Any other failure of the
storage, such as an outage, is raised: the bytes may well be there.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from softstep.model import media
from softstep.model.errors import StorageError
from softstep.model.http import Head
from softstep.parse.content_encoding import Decoding
from softstep.results.losses import Loss, Losses, advice
from softstep.store.captures import replay
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import lookup
from softstep.store.queries.lookup import CaptureRow, Stored


class Body(NamedTuple):
    head: Head
    data: bytes

    @property
    def charset(self) -> str | None:
        return media.declared_type(self.head.joined("content-type"))[1]


class _End(NamedTuple):
    """A file has no bytes from this offset on."""

    offset: int
    reason: str


class Bodies:
    """For one pass of one reader, since a damaged file may be restored later."""

    def __init__(self, db: Database, folder: Folder) -> None:
        self._db, self._crawl, self._archive = db, folder.path, folder.storage
        self._ends: dict[str, _End] = {}
        self.losses = Losses(folder.path)

    def read(self, capture: CaptureRow, max_bytes: int | None = None) -> Body | None:
        """None if it is lost, or was pruned meanwhile."""
        if loss := self._beyond_an_end(capture):
            self.losses.add(loss)
            return None
        try:
            with replay.exchange(self._db, self._archive, capture.id) as (head, payload):
                size = capture.size if max_bytes is None else min(capture.size, max_bytes)
                return Body(head, b"".join(_decoded(head, payload, size)))
        except replay.LostRecordError as error:
            if error.stored:
                self._look_for_the_end(error.stored, error.reason)
            if lookup.stored(self._db, capture.id):
                self.losses.add(self._loss(capture, error.stored, error.reason))
            return None

    def stream(self, capture: CaptureRow) -> Iterator[bytes]:
        """For a reader of just this body, to which a loss is a StorageError."""
        try:
            with replay.exchange(self._db, self._archive, capture.id) as (head, payload):
                yield from _decoded(head, payload, capture.size)
        except replay.LostRecordError as error:
            raise StorageError(f"{self._loss(capture, error.stored, error.reason)}. {advice(self._crawl)}") from error

    def _loss(self, capture: CaptureRow, stored: Stored | None, reason: str) -> Loss:
        return Loss(capture.url, f"{self._archive}/{stored.file}" if stored else str(self._archive), reason)

    def _look_for_the_end(self, stored: Stored, reason: str) -> None:
        """Or each of the thousands of pages in a deleted or cut file would cost several requests to S3."""
        try:
            with self._archive.open(stored.file) as file:
                file.seek(stored.offset)
                if not file.read(1):
                    self._ends[stored.file] = _End(stored.offset, reason)
        except FileNotFoundError:
            self._ends[stored.file] = _End(0, reason)
        except OSError:
            pass  # the file's other records will tell for themselves

    def _beyond_an_end(self, capture: CaptureRow) -> Loss | None:
        number = capture.id if self._ends else None
        while number and (stored := lookup.stored(self._db, number)):
            if (end := self._ends.get(stored.file)) and stored.offset >= end.offset:
                return self._loss(capture, stored, end.reason)
            number = stored.original
        return None


def _decoded(head: Head, payload: Iterator[bytes], size: int) -> Iterator[bytes]:
    """`size` is at most what the crawl decoded, so that a limit that held then holds now."""
    yield from Decoding(payload, head.joined("content-encoding"), size)
    deque(payload, 0)  # damage can end the decoding early, and shows only in the checksum at the record's end
