"""Which captures tell what a site's terms were, for a page whose own row does not? Reads only."""

from collections.abc import Iterator
from typing import NamedTuple

from softstep.model.states import Kind
from softstep.store.db.protocol import Database, value
from softstep.store.queries import last_good
from softstep.store.queries.lookup import last_capture, steps

_STEP_ROWS = 20_000


class RobotsCapture(NamedTuple):
    at: float
    id: int
    url: str
    status: int
    size: int
    truncated: str | None
    redirect_to: str | None


def robots_captures(db: Database) -> Iterator[RobotsCapture]:
    """Every answer for a robots.txt that the crawl went by."""
    sql = f"""SELECT at, id, url, status, size, truncated, redirect_to FROM capture WHERE id > ? AND id <= ?
        AND kind = {Kind.ROBOTS} AND warc IS NOT NULL AND error IS NULL AND status IS NOT NULL"""
    for after, last in steps(last_capture(db), _STEP_ROWS):
        yield from map(RobotsCapture._make, db.all(sql, after, last))


def with_head(db: Database, capture: int) -> int:
    """The archive has no head for a 304. This gives the page's last capture that was sent whole, if it is left."""
    step = f"SELECT c.id, c.revalidated = 0 AND c.warc IS NOT NULL AND {last_good.is_good('c')}, c.previous"
    sql = f"""WITH RECURSIVE history(id, whole, earlier) AS (
        {step} FROM capture AS c WHERE c.id = ? AND c.revalidated = 1 UNION ALL
        {step} FROM history CROSS JOIN capture AS c WHERE NOT history.whole AND c.id = history.earlier
    ) SELECT id FROM history WHERE whole"""
    return value(db, sql, capture) or capture
