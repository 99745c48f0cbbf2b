"""A redirect leads back to a URL that redirected. Is that a loop?

Not yet, if it asks for another spelling of the page, or if a cookie was set on the way: then the page is requested
once more. Otherwise the loop is recorded.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from softstep.model.capture import Capture
from softstep.model.frontier import URGENT_BAND
from softstep.model.states import Flag, State
from softstep.model.url import stored_url
from softstep.store.db import meta
from softstep.store.db.protocol import Database, Rows, batch_of

LOOP = "redirect loop"
_LONGEST_LOOP = 20


class _Hop(NamedTuple):
    """A fetched URL that redirected."""

    host: int
    page: int
    capture: int
    flags: int
    requested: str
    sets_cookie: int
    redirect_to: str


class SecondTry(NamedTuple):
    host: int
    page: int
    url: str


class Looping(NamedTuple):
    host: int
    page: int
    capture: int


def closed_by(db: Database, captures: list[Capture]) -> Iterator[SecondTry | list[Looping]]:
    """What to do about each circle that these close. Do it before taking the next."""
    redirects = [(capture, stored_url(capture.redirect_to)) for capture in captures if capture.redirect_to]
    suspects = db.all(
        """SELECT batch.at FROM batch CROSS JOIN url CROSS JOIN capture
        WHERE url.host = batch.host AND url.fp = batch.fp AND capture.id = url.capture AND redirect_to IS NOT NULL""",
        batch=Rows("at, host, fp", [(at, url.host_id, url.fp) for at, (c, url) in enumerate(redirects) if c.page]),
    )
    return filter(None, (_follow(db, redirects[at][0]) for (at,) in suspects))


def _follow(db: Database, start: Capture) -> SecondTry | list[Looping]:
    assert start.redirect_to is not None
    href, hops = start.redirect_to, list[_Hop]()
    for _ in range(_LONGEST_LOOP):
        url = stored_url(href)
        row = db.one(
            f"""SELECT url.host, url.id, capture.id, flags, capture.url, sets_cookie, redirect_to
            FROM url JOIN capture ON capture.id = url.capture
            WHERE url.host = ? AND url.fp = ? AND state = {State.FETCHED} AND redirect_to IS NOT NULL""",
            url.host_id,
            url.fp,
        )
        if row is None:
            return []
        hops.append(hop := _Hop(*row))
        if hop.page == start.page:
            break
        href = hop.redirect_to
    else:
        return []
    first = hops[0]
    may_differ = first.requested != start.redirect_to or any(hop.sets_cookie for hop in hops)
    if may_differ and not first.flags & Flag.REVIVED:
        return SecondTry(first.host, first.page, start.redirect_to)
    if first.flags & Flag.SEED:
        meta.add_notices(db, [f"the seed {first.requested} ends in a redirect loop"])
    return [Looping(hop.host, hop.page, hop.capture) for hop in hops]


def try_again(db: Database, tries: Sequence[SecondTry]) -> None:
    db.run(
        f"""UPDATE url SET state = {State.QUEUED}, band = {URGENT_BAND}, tries = 0, flags = flags | {Flag.REVIVED},
            url = batch.url FROM batch WHERE url.id = batch.page AND flags & {Flag.REVIVED} = 0""",
        batch=Rows.of("page, url", tries),
    )


def mark(db: Database, pages: Sequence[Looping]) -> None:
    captures = batch_of("id", {page.capture for page in pages})
    db.run("UPDATE capture SET error = ? WHERE id IN (SELECT id FROM batch)", LOOP, batch=captures)
