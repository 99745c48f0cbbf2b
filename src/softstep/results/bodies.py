"""What was a capture's body, without its Content-Encoding?"""

from collections.abc import Iterator
from pathlib import Path

from softstep.parse.codings import Decoding
from softstep.store import reading, replay
from softstep.store.database import Database


def decoded_body(db: Database, folder: Path, capture: reading.CaptureRow) -> Iterator[bytes]:
    """As many bytes as the crawl decoded, so that a limit that held then holds now."""
    with replay.exchange(db, folder, capture.id) as (head, payload):
        yield from Decoding(payload, head.joined("content-encoding"), capture.size)
