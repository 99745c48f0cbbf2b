"""What was a capture's body, without its Content-Encoding?"""

from collections.abc import Iterator

from softstep.parse.content_encoding import Decoding
from softstep.store.archive.storage import Storage
from softstep.store.captures import replay
from softstep.store.db.protocol import Database
from softstep.store.queries import lookup


def decoded_body(db: Database, storage: Storage, capture: lookup.CaptureRow) -> Iterator[bytes]:
    """As many bytes as the crawl decoded, so that a limit that held then holds now."""
    with replay.exchange(db, storage, capture.id) as (head, payload):
        yield from Decoding(payload, head.joined("content-encoding"), capture.size)
