"""What did a capture's server send? Read back from the archive, through a revisit record to its original."""

import errno
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import NamedTuple, TypeVar

from softstep.model.capture import Capture
from softstep.model.errors import StorageError
from softstep.model.frontier import Task
from softstep.model.http import Head, read_head
from softstep.model.states import Kind
from softstep.store.archive import warc
from softstep.store.archive.storage import Storage
from softstep.store.db.protocol import Database, batch_of, value
from softstep.store.frontier.urls import TASK_COLUMNS
from softstep.store.queries import last_good, lookup

_Opened = TypeVar("_Opened")

_NOTED_STEP = 5000


class LostRecordError(StorageError):
    """The archive is within reach, but a record is missing from it or damaged."""

    def __init__(self, message: str, stored: lookup.Stored | None = None, reason: str = "its record is missing"):
        super().__init__(message)
        self.stored, self.reason = stored, reason


def is_damage(error: OSError | warc.DamagedRecordError) -> bool:
    """Anything else, such as a refused key or too many open files, says nothing about the stored bytes."""
    return not isinstance(error, OSError) or error.errno in (errno.ENOENT, errno.EIO)


class Answered(NamedTuple):
    task: Task
    capture: int
    at: float
    media_type: str
    size: int
    digest: str
    truncated: str | None
    served: int | None


def answered_pages(db: Database, only: Sequence[int] | None = None) -> Iterator[Answered]:
    """Pages whose latest word is a 2xx in the archive. Read in steps, so the caller may write in between."""
    found = f"""SELECT c.id, c.at, coalesce(c.content_type, ''), c.size, c.digest, c.truncated, c.served,
            {TASK_COLUMNS}
        FROM batch CROSS JOIN url CROSS JOIN capture AS latest CROSS JOIN capture AS c
        LEFT JOIN url AS parent ON parent.id = url.source
        WHERE url.id = batch.id AND url.kind < {Kind.CHECK} AND latest.id = url.capture
        AND c.id = {last_good.standing("latest.id")}
        AND c.status >= 200 AND c.status < 300 AND c.warc IS NOT NULL"""
    for pages in _latest_pages(db) if only is None else [only]:
        for capture, at, media_type, size, digest, truncated, served, *task in sorted(
            db.all(found, batch=batch_of("id", pages))
        ):
            yield Answered(Task(*task), capture, at, media_type, size, digest, truncated, served)


def _latest_pages(db: Database) -> Iterator[list[int]]:
    after = 0
    while rows := db.all(
        """SELECT capture.id, page FROM capture CROSS JOIN url
        WHERE capture.id > ? AND url.id = capture.page AND +url.capture = capture.id ORDER BY capture.id LIMIT 500""",
        after,
    ):
        yield [page for _, page in rows]
        after = max(capture for capture, _ in rows)


def record_id(db: Database, storage: Storage, capture: int) -> str:
    with _twice(partial(_record, db, storage, capture)) as (record, _):
        return record.fields.first("warc-record-id") or ""


def exchange(db: Database, storage: Storage, capture: int) -> AbstractContextManager[tuple[Head, Iterator[bytes]]]:
    return _twice(partial(_exchange, db, storage, capture))


@contextmanager
def _twice(opening: Callable[[], AbstractContextManager[_Opened]]) -> Iterator[_Opened]:
    """A prune may replace a file between looking a record up and opening it. Once open, the file stays readable."""
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(opening())
        except StorageError:
            opened = stack.enter_context(opening())
        yield opened


@contextmanager
def _exchange(db: Database, storage: Storage, capture: int) -> Iterator[tuple[Head, Iterator[bytes]]]:
    with _record(db, storage, capture) as (record, original):
        if original is None:
            yield warc.read_http(record)
            return
        own = b"".join(record.block)  # to its end, so that it is checked. A 304 has no head
        with _exchange(db, storage, original) as (head, payload):
            yield read_head(own) if own else head, payload


@contextmanager
def _record(db: Database, storage: Storage, capture: int) -> Iterator[tuple[warc.Record, int | None]]:
    stored = lookup.stored(db, capture)
    if stored is None:
        raise LostRecordError(
            f"a record is missing from {storage}; unless it was just pruned, softstep verify lists all damage"
        )
    try:
        with storage.open(stored.file) as file:
            file.seek(stored.offset)
            yield warc.read_record(file), stored.original
    except (OSError, warc.DamagedRecordError) as error:
        reason = str(getattr(error, "strerror", error))
        problem = f"cannot read {stored.url} from {storage}/{stored.file}: {reason}"
        if is_damage(error):
            raise LostRecordError(f"{problem}; softstep verify lists all damage", stored, reason) from error
        raise StorageError(problem) from error


def pages_noted(db: Database, note: str) -> Iterator[list[int]]:
    """Those whose latest capture has this note, some at a time."""
    for after in range(0, value(db, "SELECT coalesce(max(id), 0) FROM url"), _NOTED_STEP):
        sql = """SELECT url.id FROM url CROSS JOIN capture
            WHERE url.id > ? AND url.id <= ? AND capture.id = url.capture AND note = ?"""
        if rows := db.all(sql, after, after + _NOTED_STEP, note):
            yield [page for (page,) in rows]


def save_links(db: Database, read: Capture) -> None:
    """Of a page that has been read again."""
    db.run(
        """UPDATE capture SET (links, crawlable, inner_links, outer_links, note) = (?, ?, ?, ?, ?)
        WHERE id = (SELECT capture FROM url WHERE id = ?)""",
        *(read.links, read.crawlable, read.inner_links, read.outer_links, read.note, read.page),
    )


def sources_of(db: Database, urls: Sequence[int]) -> list[int]:
    """The pages that they were found on."""
    sql = "SELECT source FROM batch CROSS JOIN url WHERE url.id = batch.id AND source IS NOT NULL"
    return [source for (source,) in db.all(sql, batch=batch_of("id", urls))]
