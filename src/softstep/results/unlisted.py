"""Why has the frontier never heard of a URL? A stored page may name it in a way that the crawl does not follow."""

import time
from urllib.parse import unquote

from softstep.model import media
from softstep.model.results import Why
from softstep.model.states import Kind, State
from softstep.model.units import show_time
from softstep.model.url import Url
from softstep.results.bodies import Bodies
from softstep.results.check.references import References
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import lookup, targets

_SEARCH_S = 3.0
_PAGE_BYTES = 10_000_000
_ASSET = "it is a picture, a script or a style, which only --assets fetches"
_NOFOLLOW = "the page that links to it says nofollow; on a site of your own, --ignore-nofollow follows its links"


def why_unlisted(db: Database, url: Url, folder: Folder | None) -> Why | None:
    """With the crawl's folder, its pages are searched for a few seconds. None if nothing names the URL."""
    if url.path == "/robots.txt":
        return _of_robots(db, url)
    finds_assets, give_up_at = meta.recall(db, "has_assets"), time.monotonic() + _SEARCH_S
    bodies, name = folder and Bodies(db, folder), unquote(url.path.partition("?")[0].rstrip("/").rpartition("/")[2])
    sign = name.encode() if name.isascii() and " " not in name else b""
    for source in targets.sources(db) if bodies else ():
        capture, has_no_links = source.capture, source.links is None and source.kind == Kind.PAGE
        if time.monotonic() > give_up_at:
            detail = "no link that the crawl followed leads to it. It may be a picture, or on a page that says nofollow"
            return Why(url.href, "unknown", None, detail, None)
        if capture.content_type not in media.HTML or not capture.archived or (finds_assets and not has_no_links):
            continue
        if bodies and (body := bodies.read(capture, _PAGE_BYTES)) and sign in body.data:
            references = References(capture, body)
            if has_no_links and url.fp in (each.fp for each in references.links()):
                return Why(url.href, "skipped", "nofollow", _NOFOLLOW, capture.url)
            if not finds_assets and url.fp in (each.fp for each in references.assets):
                return Why(url.href, "skipped", State.SETTING.label, _ASSET, capture.url)
    return None


def _of_robots(db: Database, url: Url) -> Why:
    file, number = lookup.robots_file(db, url.href), lookup.robots_capture(db, url)
    if file is None:
        return Why(
            url.href, "unknown", None, "no page of its site has been asked for, so its rules were not needed", None
        )
    if file.error:
        return Why(url.href, "failed", "error", f"asked for its rules, before any page: {file.error}", None)
    capture = lookup.capture_row(db, number) if number else None
    answer = f": answered {capture.status} at {show_time(capture.at)}" if capture else ""
    onward = f"; redirects to {file.redirect_to}" if file.redirect_to else ""
    return Why(url.href, "fetched", "robots", f"fetched for its rules, and not as a page{answer}{onward}", None)
