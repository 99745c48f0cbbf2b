"""How is a stored page shown as it looked? From the archive alone, in the sandbox that guard.py puts it in.

A policy cannot stop a link, or a hint to connect ahead. So only HTML that was rewritten here is sent as a document.
Any other file is a download to a browser that opens it, and still a picture or a font to a page that loads it.
"""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO
from urllib.parse import urlencode

from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse

from softstep.model import media
from softstep.model.errors import StorageError, UsageError
from softstep.model.url import Url, parse_link, stored_url
from softstep.parse.html import decode
from softstep.parse.rewriting import Mode, Use, rewrite_page, rewrite_sheet
from softstep.results import snapshot
from softstep.results.bodies import Bodies, Body
from softstep.results.crawl import Crawl
from softstep.results.dashboard.guard import VIEW
from softstep.results.dashboard.parameters import LARGEST_ID, number
from softstep.results.dashboard.stored_page import is_text, version_of
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import history
from softstep.store.queries.lookup import CaptureRow

_MAX_BYTES = 20_000_000
_PART_BYTES = 1 << 20
_LOADED = ("image/", "font/", "audio/", "video/")
_PICTURE = Markup('<!doctype html><meta charset="utf-8"><img src="{}" alt="" style="max-width: 100%">')


class Replay:
    def __init__(self, crawl: Crawl, opening: str) -> None:
        """`opening` is the path, with the secret, under which a sandbox may ask."""
        self._folder, self._opening = Folder(crawl.folder), opening

    def view(self, request: Request) -> Response:
        with closing(self._folder.open_to_read()) as db:
            capture = _wanted(db, request)
            url, kind = stored_url(capture.url), capture.content_type or ""
            # In the dashboard's frame, a link leads to the dashboard's page for its target.
            is_framed = request.headers.get("sec-fetch-dest") in ("iframe", "frame")
            if kind.startswith("image/"):
                source = f"{self._opening}/file?{urlencode({'url': url.href, 'version': capture.id})}"
                return HTMLResponse(_PICTURE.format(source))
            if not is_text(kind):
                return PlainTextResponse("This is no page, picture or text. softstep cat writes it to a file.")
            body = self._body(db, capture)
            if kind not in media.HTML:
                return PlainTextResponse(decode(body.data, body.charset)[0].encode(errors="replace"))
            place = partial(self._place, capture.id, is_framed)
            sprites = snapshot.sprites(db, Bodies(db, self._folder), snapshot.beside(history.visit(db, capture.id)))
            page = rewrite_page(body.data, body.charset, url, place, Mode.SEALED, target="_top", sprites=sprites)
        return HTMLResponse(page) if page else PlainTextResponse("This page is nested too deeply to be shown.")

    def file(self, request: Request) -> Response:
        with closing(self._folder.open_to_read()) as db:
            capture = _wanted(db, request)
            kind, headers = capture.content_type or "", {"Content-Disposition": "attachment"}
            if kind == "text/css":
                body = self._body(db, capture)
                place = partial(self._place, number(request, "beside", capture.id, LARGEST_ID), False)
                return Response(
                    rewrite_sheet(body.data, body.charset, stored_url(capture.url), place), 200, headers, kind
                )
            # Read whole first, so that a slow browser holds no database open, and damage is an error.
            spool = SpooledTemporaryFile(_PART_BYTES)  # noqa: SIM115
            for part in Bodies(db, self._folder).stream(capture):
                spool.write(part)
        kind = kind if kind.startswith(_LOADED) else "application/octet-stream"
        return StreamingResponse(_parts(spool), 200, headers, kind)

    def _body(self, db: Database, capture: CaptureRow) -> Body:
        bodies = Bodies(db, self._folder)
        if (body := bodies.read(capture, _MAX_BYTES)) is None:
            raise StorageError(bodies.losses.message("{} cannot be shown") or "It was pruned just now")
        return body

    def _place(self, page: int, is_framed: bool, url: Url, fragment: str, use: Use) -> str:
        query = {"url": url.href, "beside": page}
        if use is Use.LINK and is_framed:
            part = {"part": fragment[1:]} if fragment and not url.route else {}
            return f"/page?{urlencode(query | {'show': 'look'} | part)}"
        path = {Use.LINK: VIEW, Use.FRAME: f"{self._opening}/frame", Use.FILE: f"{self._opening}/file"}.get(use)
        return f"{path}?{urlencode(query)}{fragment}" if path else ""


def _wanted(db: Database, request: Request) -> CaptureRow:
    """The version that is named, or the one that went with the page `beside`, or the latest."""
    text = request.query_params.get("url", "")
    if (url := parse_link(text)) is None:
        raise UsageError(f"url={text}: expected an http or https URL")
    version, beside = (number(request, name, 0, LARGEST_ID) for name in ("version", "beside"))
    choose = snapshot.beside(history.visit(db, beside))
    capture = version_of(db, url, version) if version else snapshot.find(db, url, choose)
    if not (capture and capture.archived):
        raise HTTPException(404, f"{url.href} is not in the archive; softstep why tells what became of it")
    return capture


def _parts(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, _PART_BYTES), b"")
