"""What does a reply become? A capture with its digests and archive records, and a body that can be parsed."""

from hashlib import sha256
from typing import NamedTuple

from softstep.model import media
from softstep.model.capture import Capture
from softstep.model.http import Cut, Reply
from softstep.model.states import Kind
from softstep.model.units import show_size
from softstep.parse.content_encoding import Decoding
from softstep.store.archive import warc

MAX_PARSED_BYTES = 52_428_800
"""As much as a sitemap may hold."""

_CUTS = {Cut.TIME: "cut at the time limit (--timeout)", Cut.DISCONNECT: "the connection dropped before its end"}


class Body(NamedTuple):
    data: bytes
    """Decoded. Empty if it was not kept."""
    media_type: str
    charset: str | None


def bare_capture(reply: Reply, page: int | None, kind: Kind) -> Capture:
    request = reply.request
    capture = Capture(
        page,
        request.url.host_id,
        request.url.href,
        kind,
        round(reply.at, 3),
        reply.elapsed_s,
        reply.sent,
        request.address or None,
        error=reply.error,
    )
    if head := reply.head:
        capture.status = head.status
        capture.server = _tidy(head.first("server"))
        capture.etag, capture.last_modified = head.first("etag"), head.first("last-modified")
        capture.sets_cookie = "set-cookie" in head.headers
    return capture


def read_body(reply: Reply, capture: Capture, spool: str, *, keep: bool = False) -> Body:
    """Fill in the rest of an answered request's capture. Raises OSError if a large body cannot be spooled.

    The body is kept if its type can be parsed, or if `keep` says so.
    """
    assert reply.head is not None
    head, payload, max_bytes = reply.head, reply.payload, reply.request.max_bytes
    media_type, charset = media.declared_type(head.joined("content-type"))
    decoding = Decoding(payload.chunks(), head.joined("content-encoding"), max_bytes)
    digest, kept, size = sha256(), [], 0
    for chunk in decoding:
        if not size:
            media_type = media.sniff(media_type, chunk)
            keep = keep or media_type.startswith("text/") or media_type.endswith(("xml", "gzip"))
        if keep and size < MAX_PARSED_BYTES:
            kept.append(chunk)
        digest.update(chunk)
        size += len(chunk)
    capture.size, capture.content_type = size, media_type or None
    capture.digest = capture.payload_digest = digest.hexdigest()
    if decoding.encoded:
        digest = sha256()
        for chunk in payload.chunks():
            digest.update(chunk)
        capture.payload_digest = digest.hexdigest()
    if cut := reply.cut or (Cut.LENGTH if decoding.cut else None):
        capture.truncated = cut.value
        capture.note = f"cut at the size limit of {show_size(max_bytes)}" if cut is Cut.LENGTH else _CUTS.get(cut)
    elif decoding.error:
        capture.error = decoding.error
    reply.at = capture.at
    capture.records = warc.exchange(reply, capture.payload_digest, spool)
    return Body(b"".join(kept), media_type, charset)


def _tidy(header: str | None) -> str | None:
    if header and not header.isascii():
        header = header.encode("latin-1").decode("utf-8", "replace")
    return header[:200] if header else None
