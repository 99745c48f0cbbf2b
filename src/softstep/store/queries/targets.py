"""What does each stored page link to, and what is known of each target? Read in short steps."""

from collections.abc import Iterator
from typing import NamedTuple

from softstep.model.capture import unpack_links
from softstep.model.states import Kind, State
from softstep.store.db.protocol import Database, value
from softstep.store.queries import last_good
from softstep.store.queries.lookup import CAPTURE, CaptureRow, last_capture, steps

_URLS_AT_ONCE = 10_000
_TARGET = """SELECT url.url, state, url.kind, detail, capture.id, status, error, redirect_to
    FROM url LEFT JOIN capture ON capture.id = url.capture AND retried = 0"""


class Source(NamedTuple):
    """The capture that stands for a page, a stylesheet or a sitemap that answered well."""

    capture: CaptureRow
    kind: int
    flags: int
    """Its URL's."""
    noindex: bool
    links: list[tuple[int, int]] | None
    """The host and the fingerprint of each target, once. None if the crawl may have left its links alone."""


class Target(NamedTuple):
    url: str
    state: int
    kind: int
    detail: str | None
    capture: int | None
    """Its latest, which the other fields are of."""
    status: int | None
    error: str | None
    redirect_to: str | None


def sources(db: Database, since: float = 0.0) -> Iterator[Source]:
    """In the order of fetching."""
    chosen = f"""c.id > ? AND c.id <= ? AND c.kind IN ({Kind.PAGE}, {Kind.ASSET}, {Kind.SITEMAP}) AND c.at >= ?
        AND c.status < 300 AND {last_good.stands("c", "page.capture")}"""
    for step in steps(last_capture(db)):
        more = {
            number: fields
            for number, *fields in db.all(
                f"""SELECT c.id, c.kind, page.flags, c.noindex, page.host, hex(c.inner_links), hex(c.outer_links)
                FROM capture AS c CROSS JOIN url AS page WHERE page.id = c.page AND {chosen}""",
                *step,
                since,
            )
        }
        for capture in list(map(CaptureRow._make, db.stream(f"{CAPTURE} WHERE {chosen} ORDER BY c.id", *step, since))):
            if capture.id in more:
                kind, flags, noindex, host, inner, outer = more[capture.id]
                links = list(unpack_links(host, bytes.fromhex(inner or ""), bytes.fromhex(outer or "")))
                yield Source(capture, kind, flags, bool(noindex), None if capture.note and not links else links)


def target(db: Database, host: int, fp: int) -> Target | None:
    row = db.one(f"{_TARGET} WHERE url.host = ? AND fp = ?", host, fp)
    return Target(*row) if row else None


def doubtful(db: Database) -> Iterator[Target]:
    """The URLs that pages link or redirect to, and that have not answered below 400."""
    sql = f"""{_TARGET} WHERE url.id > ? AND url.id <= ? AND url.kind < {Kind.SITEMAP} AND coalesce(status, 400) >= 400
        AND (SELECT parent.kind FROM url AS parent WHERE parent.id = url.source) < {Kind.SITEMAP}"""
    for step in _url_steps(db):
        yield from map(Target._make, db.all(sql, *step))


def may_have_dead_assets(db: Database) -> bool:
    sql = f"""{_TARGET} WHERE url.id > ? AND url.id <= ? AND url.kind IN ({Kind.ASSET}, {Kind.CHECK}, {Kind.RESOURCE})
        AND (status >= 300 OR state IN ({State.FAILED}, {State.DEFERRED}, {State.ALIAS})) LIMIT 1"""
    return any(db.one(sql, *step) for step in _url_steps(db))


def _url_steps(db: Database) -> Iterator[tuple[int, int]]:
    return steps(value(db, "SELECT max(id) FROM url") or 0, _URLS_AT_ONCE)
