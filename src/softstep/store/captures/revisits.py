"""Which pages are due for another visit?

The schedule is worked out from the captures, and only by a recrawl, so a first crawl pays nothing for it. A
resource has none: it is asked for again when a new rendering needs it. Nor has an asset that is a copy under a
cache-buster, such as a counter's pixel: each visit to its page adds another.
"""

from collections.abc import Sequence
from typing import NamedTuple

from softstep.model.cache_busters import has_cache_buster
from softstep.model.capture import is_telling
from softstep.model.frontier import LAST_BAND, URGENT_BAND, Modified, PageKey
from softstep.model.recrawl import History, Planner
from softstep.model.states import Flag, Kind, State
from softstep.store.db import meta
from softstep.store.db.protocol import Database, Rows, batch_of, value
from softstep.store.db.schema import STAYS_STORED

_STEP_ROWS = 5000
_CLOCK_SLACK_S = 86400.0
_HISTORY = "visits, changes, changed_s, unchanged_s"
_DONE = f"state IN ({State.FETCHED}, {State.FAILED}, {State.ROBOTS})"


class _Visit(NamedTuple):
    due: float
    last_at: float
    history: History


def catch_up(db: Database, plan: Planner) -> bool:
    """Take some more captures into account. Returns whether there may be more."""
    after = meta.tally(db, "scheduled")
    until = min(after + _STEP_ROWS, meta.tally(db, "captures"))
    if until == after:
        return False
    rows = db.all(
        f"""SELECT capture.id, page, at, status, truncated, basis, change, band & {LAST_BAND}, depth,
            CASE WHEN url.kind = {Kind.ASSET} AND duplicate_of IS NOT NULL THEN capture.url END, last_at, {_HISTORY}
        FROM capture CROSS JOIN url LEFT JOIN visit ON visit.url = url.id
        WHERE capture.id > ? AND capture.id <= ? AND retried = 0 AND url.id = capture.page
        AND url.kind <> {Kind.RESOURCE}""",
        after,
        until,
    )
    known: dict[int, _Visit] = {}
    for _, page, at, status, cut, basis, change, band, depth, copy, last_at, *fields in sorted(rows):
        if copy and last_at is None and has_cache_buster(copy):
            continue
        _, last_at, history = known.get(page) or (0, last_at, History() if last_at is None else History(*fields))
        if at == last_at:  # a rendering of the visit that has just been counted
            continue
        tells = is_telling(status, cut) and basis is None
        if last_at is not None and tells:
            history = history.after(max(at - last_at, 0), changed=change is not None)
        known[page] = _Visit(
            at + plan(history, band, depth),
            at if last_at is None or tells else last_at,
            history,
        )
    db.run(
        f"""INSERT INTO visit SELECT * FROM batch WHERE true ON CONFLICT (url) DO UPDATE SET (due, last_at, {_HISTORY})
        = (excluded.due, excluded.last_at, excluded.{_HISTORY.replace(", ", ", excluded.")})""",
        batch=Rows(
            f"url, due, last_at, {_HISTORY}",
            [(page, each.due, each.last_at, *each.history) for page, each in sorted(known.items())],
        ),
    )
    meta.add(db, {"scheduled": until - after})
    return True


def replan(db: Database, plan: Planner) -> None:
    """The bounds on intervals have changed."""
    after = 0
    while rows := db.all(
        f"""SELECT visit.url, last_at, band & {LAST_BAND}, depth, {_HISTORY} FROM visit CROSS JOIN url
        WHERE visit.url > ? AND url.id = visit.url ORDER BY visit.url LIMIT {_STEP_ROWS}""",
        after,
    ):
        dues = [(page, last_at + plan(History(*fields), band, depth)) for page, last_at, band, depth, *fields in rows]
        with db.transaction():
            db.run(
                "UPDATE visit SET due = batch.due FROM batch WHERE visit.url = batch.url", batch=Rows("url, due", dues)
            )
        after = max(page for page, _ in dues)


def make_due(db: Database, *, everything: bool) -> None:
    """Sitemaps always are: they are how a site tells us what else is."""
    sitemaps = f"WHERE url IN (SELECT page FROM capture WHERE kind = {Kind.SITEMAP})"
    db.run(f"UPDATE visit SET due = 0 {'' if everything else sitemaps}")


def bring_forward(db: Database, modified: Sequence[Modified], by: float) -> None:
    """A sitemap says that these pages changed. Those last seen before then, and before `by`, are due."""
    db.run(
        """UPDATE visit SET due = 0 FROM batch CROSS JOIN url
        WHERE url.host = batch.host AND url.fp = batch.fp AND visit.url = url.id AND last_at < batch.at""",
        batch=Rows("host, fp, at", [(host, fp, min(at, by)) for host, fp, at in modified if at <= by + _CLOCK_SLACK_S]),
    )


def take_due(db: Database, by: float, *, again_at: float) -> tuple[list[PageKey], bool]:
    """Some of the pages due `by` then, for `queue`, and whether there may be more.

    One that then gets no answer is due `again_at`. One that waits to be rendered stays due.
    """
    due = db.all(
        f"""SELECT url, (SELECT state = {State.QUEUED} AND flags & {Flag.RENDER} <> 0 FROM url WHERE id = visit.url)
        FROM visit WHERE due <= ? ORDER BY due LIMIT ?""",
        *(by, _STEP_ROWS),
    )
    pages = batch_of("id", [url for url, is_waiting in due if not is_waiting])
    db.run("UPDATE visit SET due = ? WHERE url IN (SELECT id FROM batch)", again_at, batch=pages)
    rows = db.all(f"SELECT host, id FROM url WHERE id IN (SELECT id FROM batch) AND {_DONE}", batch=pages)
    return list(map(PageKey._make, rows)), len(pages.rows) == _STEP_ROWS


def queue(db: Database, due: Sequence[PageKey], *, urgent: bool) -> None:
    """Each keeps its band, so important pages go first."""
    pages = batch_of("id", {page.id for page in due})
    if urgent:
        _put_ahead_of_new(db, pages)
    db.run(
        f"""UPDATE url SET state = {State.QUEUED}, tries = 0,
            flags = flags & ~{Flag.REVIVED | Flag.PROBE | Flag.GUESSED_SCHEME} | {Flag.COUNTED} | {STAYS_STORED}
        WHERE id IN (SELECT id FROM batch) AND {_DONE}""",
        batch=pages,
    )


def _put_ahead_of_new(db: Database, pages: Rows) -> None:
    """A band is also a page's importance, so it is raised no further than it must be."""
    db.run(
        f"""UPDATE url SET band = greatest(best.band - 1, {URGENT_BAND}) FROM (
            SELECT host, (
                SELECT band FROM url AS new WHERE new.host = hosts.host AND new.state = {State.QUEUED}
                AND new.flags & {Flag.COUNTED} = 0 ORDER BY band LIMIT 1
            ) AS band
            FROM (SELECT DISTINCT host FROM batch CROSS JOIN url WHERE url.id = batch.id) AS hosts
            LIMIT {1 << 30}
        ) AS best
        WHERE url.id IN (SELECT id FROM batch) AND url.host = best.host AND url.band >= best.band""",
        batch=pages,
    )


def next_due(db: Database) -> float | None:
    due: float | None = value(db, "SELECT min(due) FROM visit")
    return due
