"""What has the crawl for a URL that a rendering needs, and how is it put ahead of its host's other URLs?"""

from collections.abc import Sequence
from typing import NamedTuple

from softstep.model.capture import is_telling
from softstep.model.frontier import BANDS, NEEDED_AHEAD, USUAL_BAND, Found, Need
from softstep.model.http import Cut
from softstep.model.states import FIRST_LATE_SKIP, FIRST_SKIP, Flag, Kind, State
from softstep.store.db.protocol import Database, Rows
from softstep.store.frontier import urls
from softstep.store.queries import last_good


class Held(NamedTuple):
    """A URL's row, with its latest capture."""

    host: int
    fp: int
    id: int
    state: int
    kind: int
    flags: int
    band: int
    detail: str | None
    latest: int | None
    at: float | None
    truncated: str | None

    @property
    def is_done(self) -> bool:
        return self.state in (State.FETCHED, State.FAILED)

    @property
    def is_new_page(self) -> bool:
        """It waits for a place within the page limits."""
        return self.state == State.QUEUED and self.kind < Kind.CHECK and not self.flags & Flag.COUNTED

    @property
    def lacks_body(self) -> bool:
        """It was left out or only glanced at as a link, which says nothing against it as a script's."""
        if self.state >= FIRST_SKIP:
            return self.state < FIRST_LATE_SKIP and self.state not in (State.HOOK, State.NO_HTTPS)
        is_glance = self.kind == Kind.CHECK or (self.is_done and self.truncated == Cut.UNWANTED)
        return is_glance and self.kind != Kind.RESOURCE and self.state != State.DEFERRED


class Served(NamedTuple):
    """A capture of what a server sent."""

    id: int
    url: str
    at: float
    elapsed_s: float
    address: str | None
    status: int | None
    size: int
    content_type: str | None
    digest: str | None
    truncated: str | None
    error: str | None
    note: str | None
    redirect_to: str | None
    previous: int | None
    archived: int


def held(db: Database, keys: Sequence[tuple[int, int]]) -> dict[tuple[int, int], Held]:
    """By host and fingerprint."""
    rows = db.all(
        """SELECT url.host, url.fp, url.id, state, url.kind, flags, band, detail, url.capture, at, truncated
        FROM batch CROSS JOIN url LEFT JOIN capture ON capture.id = url.capture
        WHERE url.host = batch.host AND url.fp = batch.fp""",
        batch=Rows("host, fp", sorted(set(keys))),
    )
    return {(each.host, each.fp): each for each in map(Held._make, rows)}


def served(db: Database, latest: int) -> Served | None:
    """The last answer that told anything of its URL, or else the latest."""
    sql = f"""SELECT {", ".join(Served._fields[:-1])}, warc IS NOT NULL FROM capture
        WHERE id = (SELECT coalesce(served, id) FROM capture WHERE id = ?)"""
    found = Served(*row) if (row := db.one(sql, latest)) else None
    if found and not is_telling(found.status, found.truncated) and (row := db.one(sql, last_good.as_of(db, latest))):
        return Served(*row)
    return found


def queue(db: Database, needs: Sequence[Need]) -> None:
    """A page stays a page, and counts as one. A need that was met meanwhile changes nothing."""
    by_key = {(need.host, need.fp): need for need in reversed(needs)}
    known = held(db, list(by_key))
    urls.insert(db, [_found(need) for key, need in by_key.items() if key not in known])
    rows = []
    for key, row in held(db, list(by_key)).items():
        # A URL that this very commit has settled does not point to its new capture yet.
        is_stale = row.is_done and row.latest is not None and row.latest == by_key[key].stale
        if row.lacks_body or is_stale or row.state == State.QUEUED:
            kind = +Kind.RESOURCE if row.lacks_body else row.kind
            flags = Flag.COUNTED * (is_stale or kind == Kind.RESOURCE)
            headers = by_key[key].headers if kind == Kind.RESOURCE else None
            rows.append((row.id, kind, flags, row.band % BANDS - NEEDED_AHEAD, headers))
    db.run(
        f"""UPDATE url SET kind = batch.kind, flags = url.flags | batch.flags, band = batch.band,
            headers = batch.headers, tries = CASE WHEN state = {State.QUEUED} THEN tries ELSE 0 END,
            state = {State.QUEUED}, detail = CASE WHEN state = {State.QUEUED} THEN detail END
        FROM batch WHERE url.id = batch.id""",
        batch=Rows("id, kind, flags, band, headers", sorted(rows)),
    )


def _found(need: Need) -> Found:
    host, fp, url, name, depth, source, *_ = need
    return Found(host, fp, url, +Kind.RESOURCE, 0, +State.QUEUED, USUAL_BAND, depth, 0, source, None, name)
