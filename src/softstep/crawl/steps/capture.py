"""Makes a reply a capture: its decoded body, its digests, its WARC records, and whether it is as it was last time."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import closing
from hashlib import sha256

from softstep.crawl.steps.exchange import Body, Exchange, Selection
from softstep.model import media
from softstep.model.capture import Capture
from softstep.model.errors import storage_failure
from softstep.model.http import MAX_PARSED_BYTES, Cut, Reply
from softstep.model.recrawl import Earlier
from softstep.model.states import Flag, Kind
from softstep.model.units import show_size
from softstep.parse.content_encoding import Decoding
from softstep.store.archive import warc

_SLOW_TO_READ_BYTES = 16_000_000
_CUTS = {Cut.TIME: "cut at the time limit (--timeout)", Cut.DISCONNECT: "the connection dropped before its end"}


def bare_capture(reply: Reply, selection: Selection) -> Capture:
    """What can be said without reading the body."""
    request, kind, task = reply.request, selection.kind, selection.task
    capture = Capture(
        None,
        request.url.host_id,
        request.url.href,
        kind,
        round(reply.at, 3),
        reply.elapsed_s,
        reply.sent,
        request.address or None,
        error=reply.error,
    )
    if task and kind is not Kind.ROBOTS:
        capture.page, capture.previous = task.id, task.previous
        capture.basis = task.earlier.standing if task.earlier else None
    if head := reply.head:
        capture.status = head.status
        capture.server = tidy(head.first("server"))
        capture.etag, capture.last_modified = head.first("etag"), head.first("last-modified")
        capture.sets_cookie = "set-cookie" in head.headers
    return capture


def is_large(reply: Reply) -> bool:
    """Reading it would hold up the event loop."""
    return reply.payload.size > _SLOW_TO_READ_BYTES


class BodyReader:
    def __init__(self, spool: str, *, keep_all: bool) -> None:
        """Only bodies of the types that we parse are kept in memory, unless `keep_all`."""
        self._spool, self._keep_all = spool, keep_all

    async def read(self, exchange: Exchange) -> None:
        """Sets the exchange's body and fills in its capture. It waits only if the reply `is_large`."""
        if exchange.capture.stored or not is_large(exchange.reply):
            self._read(exchange)
            return
        done: Future[None] = Future()
        done.set_running_or_notify_cancel()

        def read() -> None:
            try:
                self._read(exchange)
            except Exception as error:
                done.set_exception(error)
            else:
                done.set_result(None)

        threading.Thread(target=read, daemon=True).start()  # not an executor, whose threads a stop would wait for
        await asyncio.wrap_future(done)

    def _read(self, exchange: Exchange) -> None:
        try:
            with closing(exchange.reply.payload):
                if exchange.reply.head:
                    exchange.body = self._body(exchange)
        except OSError as error:
            raise storage_failure(self._spool, error) from error

    def _body(self, exchange: Exchange) -> Body:
        reply, capture, task = exchange.reply, exchange.capture, exchange.selection.task
        if capture.kind is Kind.CHECK:  # an answer without its body would replay as an empty page
            capture.note = "only checked, so it is not in the archive"
            return Body(b"", "", None)
        keep = self._keep_all or not capture.kind.is_page or bool(task and task.flags & Flag.SEED)
        body = _decode(reply, capture, self._spool, keep=keep)
        if task and task.earlier:
            _compare(task.earlier, reply, capture, body)
        return body


def _decode(reply: Reply, capture: Capture, spool: str, *, keep: bool) -> Body:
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
    if reply.request.insecure:
        capture.note = capture.note or "its certificate was not checked (--insecure)"
    reply.at = capture.at
    if not capture.stored:
        capture.records = warc.exchange(
            reply,
            capture.payload_digest,
            spool,
            is_repeat=bool(capture.previous),
            is_resource=capture.kind is Kind.RESOURCE,
        )
    return Body(b"".join(kept), media_type, charset)


def _compare(earlier: Earlier, reply: Reply, capture: Capture, body: Body) -> None:
    if capture.status == 304 and reply.request.validators:
        capture.status, capture.digest, capture.revalidated = earlier.status, earlier.digest, True
        capture.etag, capture.last_modified = (
            capture.etag or earlier.etag,
            capture.last_modified or earlier.last_modified,
        )
    whole = capture.status == earlier.status == 200 and not (capture.truncated or capture.error)
    capture.same = whole and capture.digest == earlier.digest
    if capture.same or capture.revalidated:
        capture.basis = earlier.capture
    elif whole and len(body.data) == capture.size and capture.kind is not Kind.RESOURCE:
        note_gist(capture, body)


def note_gist(capture: Capture, body: Body) -> None:
    from softstep.parse.change_digest import gist_of

    capture.gist = gist_of(body.data, body.media_type, body.charset, capture.url, capture.at)


def tidy(header: str | None) -> str | None:
    if header and not header.isascii():
        header = header.encode("latin-1").decode("utf-8", "replace")
    return header[:200] if header else None
