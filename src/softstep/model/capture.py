"""A capture is one request and what came of it.

Its links are packed as little-endian signed 64-bit numbers: fingerprints alone for its own host, and (host,
fingerprint) pairs for other hosts.
"""

import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from softstep.model.http import Cut, Payload
from softstep.model.recrawl import Change
from softstep.model.states import Kind, Problem

GONE = (404, 410)


class Finding(NamedTuple):
    problem: Problem
    cause: str
    """One of a few, by which findings are counted."""
    detail: str | None = None


class Records(NamedTuple):
    """One exchange, ready for the archive."""

    response: Payload
    request: bytes
    record_id: str
    fields: str
    """The WARC fields that a revisit record would share with the response record."""
    http_head: bytes


class StoredAt(NamedTuple):
    """Where a record is that the archive has already."""

    file: int
    offset: int
    length: int
    original: int | None
    """For a revisit record, the capture that holds its payload."""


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
    stored: StoredAt | None = None
    """In place of `records`, when a repair reads it from the archive."""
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
    findings: tuple[Finding, ...] = ()
    """What its content gives cause to warn of."""
    usage: int | None = 0
    """The site's terms, as parse/usage.py packs them. None if only the archive can tell."""
    served: int | None = None
    """Only of a rendering: the capture that it was drawn from."""
    awaits_rendering: bool = False
    last_rendering: int | None = None
    """While it awaits its own: the one that stands for its page until then."""

    @property
    def supersedes(self) -> bool:
        """It is the first rendering of its own page's latest answer."""
        return self.served is not None and self.served == self.previous

    @property
    def is_download(self) -> bool:
        """Whether its bytes count as fetched."""
        return self.kind not in (Kind.SITEMAP, Kind.ROBOTS) and not self.served

    @property
    def is_fetch_of_page(self) -> bool:
        """A hash route's rendering counts, as it has no other."""
        return self.kind.is_page and not self.retried and (not self.served or "#" in self.url)

    @property
    def is_telling(self) -> bool:
        return is_telling(self.status, self.truncated)


class Reread(NamedTuple):
    """What has been learned of a stored capture that stays its page, with no rendering."""

    id: int
    capture: Capture
    is_read: bool
    """If not, only its note and its findings are news."""


def is_telling(status: int | None, truncated: str | None) -> bool:
    """Whether a capture says what its page is like. An error does not, nor does a body that the network cut short."""
    return status is not None and (status < 400 or status in GONE) and truncated not in (Cut.TIME, Cut.DISCONNECT)


def pack(numbers: Collection[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}q", *numbers)


def unpack_links(host: int, inner: bytes | None, outer: bytes | None) -> Iterator[tuple[int, int]]:
    for (fp,) in struct.iter_unpack("<q", inner or b""):
        yield host, fp
    yield from struct.iter_unpack("<qq", outer or b"")
