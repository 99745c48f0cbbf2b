"""A capture is one request and what came of it.

Its links are packed as little-endian signed 64-bit numbers: fingerprints alone for its own host, and (host,
fingerprint) pairs for other hosts.
"""

import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from softstep.model.http import Payload
from softstep.model.recrawl import Change
from softstep.model.states import Kind


class Records(NamedTuple):
    """One exchange, ready for the archive."""

    response: Payload
    request: bytes
    record_id: str
    fields: str
    """The WARC fields that a revisit record would share with the response record."""
    http_head: bytes


@dataclass(slots=True)
class Capture:
    """One request and what came of it."""

    page: int | None
    host: int
    url: str
    kind: Kind
    at: float
    elapsed_s: float = 0.0
    sent: bool = False
    address: str | None = None
    retried: bool = False
    """Not the last word on its URL, and so not archived."""
    status: int | None = None
    error: str | None = None
    note: str | None = None
    """What a limit cut or why the body was not parsed."""
    content_type: str | None = None
    server: str | None = None
    title: str | None = None
    size: int = 0
    digest: str | None = None
    payload_digest: str | None = None
    truncated: str | None = None
    redirect_to: str | None = None
    sets_cookie: bool = False
    canonical: str | None = None
    noindex: bool = False
    noise: str | None = None
    links: int = 0
    crawlable: int = 0
    inner_links: bytes = b""
    """The fingerprints of its targets on the same host, packed."""
    outer_links: bytes = b""
    """The host and fingerprint of each other target, packed."""
    records: Records | None = None
    etag: str | None = None
    last_modified: str | None = None
    previous: int | None = None
    basis: int | None = None
    """The capture that it is to be compared with."""
    same: bool = False
    """Its body is its basis's, so it is not parsed."""
    revalidated: bool = False
    """The server said so with a 304. `status` is the basis's."""
    gist: str | None = None
    change: Change | None = None


def pack(numbers: Collection[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}q", *numbers)


def unpack_links(host: int, inner: bytes | None, outer: bytes | None) -> Iterator[tuple[int, int]]:
    for (fp,) in struct.iter_unpack("<q", inner or b""):
        yield host, fp
    yield from struct.iter_unpack("<qq", outer or b"")
