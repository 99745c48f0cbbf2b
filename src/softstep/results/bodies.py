"""What was a capture's body, without its Content-Encoding?"""

from collections.abc import Iterator

from softstep.parse.codings import Decoding
from softstep.store import reading, replay
from softstep.store.database import Database
from softstep.store.shelf import Shelf


def decoded_body(db: Database, shelf: Shelf, capture: reading.CaptureRow) -> Iterator[bytes]:
    """As many bytes as the crawl decoded, so that a limit that held then holds now."""
    with replay.exchange(db, shelf, capture.id) as (head, payload):
        yield from Decoding(payload, head.joined("content-encoding"), capture.size)
