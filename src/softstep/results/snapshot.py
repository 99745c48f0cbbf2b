"""Which stored body did a URL lead to at a certain time? Redirects and aliases are followed, each as it was then."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

from softstep.model import media
from softstep.model.http import Cut
from softstep.model.states import State
from softstep.model.url import Url, stored_url
from softstep.parse.sprites import MAX_SPRITE_BYTES, Sprite, read_sprite
from softstep.results.bodies import Bodies
from softstep.store.db.protocol import Database
from softstep.store.queries import history, lookup
from softstep.store.queries.history import Visit
from softstep.store.queries.lookup import CaptureRow

Choice = Callable[[Iterator[Visit]], Visit | None]
"""Picks one of a URL's visits, which come newest first."""

_MOST_HOPS = 20
_SPRITES_KEPT = 8


def as_of(at: float, *, or_later: bool = False) -> Choice:
    """With `or_later`, the first visit after that time will do if there was none before."""

    def choose(visits: Iterator[Visit]) -> Visit | None:
        before, after = _around(at, visits)
        return before or (after if or_later else None)

    return choose


def beside(page: Visit | None) -> Choice:
    """What went with that visit to a page. A stylesheet is fetched a little before or after its page."""
    return partial(_nearest, page) if page else as_of(math.inf)


def _nearest(page: Visit, visits: Iterator[Visit]) -> Visit | None:
    # Each run writes WARC files of its own, so the same file means the same run.
    candidates = filter(None, _around(page.at, visits))
    return min(candidates, key=lambda each: (each.warc != page.warc, abs(each.at - page.at)), default=None)


def _around(at: float, visits: Iterator[Visit]) -> tuple[Visit | None, Visit | None]:
    after = None
    for visit in visits:
        if visit.at <= at:
            return visit, after
        if after is None or visit.at < after.at:
            after = visit
    return None, after


def find(db: Database, url: Url, choose: Choice) -> CaptureRow | None:
    """None if it ends in an error, or at something that is not stored. A route without a page gets its document."""
    return _follow(db, url, choose) or (_follow(db, url.document, choose) if url.route else None)


def sprites(db: Database, bodies: Bodies, choose: Choice) -> Callable[[Url], Sprite]:
    """Gives the SVG sprite at a URL. It is empty if the archive has none."""

    @lru_cache(_SPRITES_KEPT)
    def sprite(url: Url) -> Sprite:
        capture = find(db, url, choose)
        is_drawing = capture is not None and capture.content_type == "image/svg+xml"
        body = bodies.read(capture, MAX_SPRITE_BYTES) if capture and is_drawing else None
        return read_sprite(body.data, body.charset) if body else {}

    return sprite


def _follow(db: Database, url: Url, choose: Choice) -> CaptureRow | None:
    for _ in range(_MOST_HOPS):
        if (row := lookup.url_row(db, url)) is None:
            return None
        visit = choose(history.visits(db, row.capture)) if row.capture else None
        capture = lookup.capture_row(db, visit.id) if visit else None
        onward = capture.redirect_to if capture else row.detail if row.state == State.ALIAS else None
        if not onward:
            return capture if capture and has_body(capture) and not history.is_glance(db, capture.id) else None
        url = stored_url(onward)
    return None


def has_body(capture: CaptureRow) -> bool:
    """The start of a page is still a page, but that of a picture or a file is of no use."""
    is_enough = not capture.truncated or (capture.truncated != Cut.UNWANTED and capture.content_type in media.HTML)
    return 200 <= (capture.status or 0) < 300 and bool(capture.archived) and is_enough
