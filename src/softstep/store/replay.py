"""What did a capture's server send? Read back from the archive, through a revisit record to its original."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from softstep.model.errors import StorageError
from softstep.model.reasons import Kind
from softstep.model.reply import Head
from softstep.model.work import Task
from softstep.store import reading, warc
from softstep.store.database import Database
from softstep.store.frontier import TASK_COLUMNS


class Answered(NamedTuple):
    task: Task
    capture: int
    media_type: str
    size: int


def answered_pages(db: Database) -> Iterator[Answered]:
    """Pages whose latest answer is a 2xx in the archive. Read in steps, so the caller may write in between."""
    after = 0
    while rows := db.all(
        f"""SELECT {TASK_COLUMNS}, capture.id, coalesce(content_type, ''), size
        FROM capture CROSS JOIN url LEFT JOIN url AS parent ON parent.id = url.source
        WHERE capture.id > ? AND url.id = capture.page AND +url.capture = capture.id AND url.kind < {Kind.CHECK}
        AND status >= 200 AND status < 300 AND warc IS NOT NULL ORDER BY capture.id LIMIT 1000""",
        after,
    ):
        for *task, after, media_type, size in sorted(rows, key=lambda row: row[-3]):
            yield Answered(Task(*task), after, media_type, size)


@contextmanager
def exchange(db: Database, folder: Path, capture: int) -> Iterator[tuple[Head, Iterator[bytes]]]:
    stored = reading.stored(db, capture)
    if stored is None:
        raise StorageError(f"a record is missing from {folder}; softstep verify lists all damage")
    try:
        with open(folder / stored.file, "rb") as file:
            file.seek(stored.offset)
            head, payload = warc.read_http(warc.read_record(file))
            if stored.original is None:
                yield head, payload
            else:
                with exchange(db, folder, stored.original) as (_, payload):
                    yield head, payload
    except (OSError, warc.DamagedRecordError) as error:
        reason = getattr(error, "strerror", error)
        raise StorageError(
            f"cannot read {stored.url} from {folder / stored.file}: {reason}; softstep verify lists all damage"
        ) from error
