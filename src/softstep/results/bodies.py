"""What did a capture's server send? Read back from the archive, through a revisit record to its original."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from softstep.model.errors import StorageError
from softstep.model.reply import Head
from softstep.parse.codings import Decoding
from softstep.store import reading, warc
from softstep.store.database import Database


def decoded_body(db: Database, folder: Path, capture: reading.CaptureRow) -> Iterator[bytes]:
    """As many bytes as the crawl decoded, so that a limit that held then holds now."""
    with exchange(db, folder, capture.id) as (head, payload):
        yield from Decoding(payload, head.joined("content-encoding"), capture.size)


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
