"""What is a crawl doing just now? Each read is short, and none grows with the number of pages."""

from typing import NamedTuple

from softstep.model.states import Kind, State
from softstep.store.db.protocol import Database, value


class Sent(NamedTuple):
    at: float
    elapsed_s: float
    status: int | None
    is_new_page: int


class Fetch(NamedTuple):
    id: int
    url: str
    at: float
    status: int | None
    error: str | None
    title: str | None
    size: int
    change: str | None


class Host(NamedTuple):
    id: int
    name: str
    queued: int
    deferred: int
    fetched: int
    failed: int
    parked: int
    waiting: str
    gap_s: float
    trouble: str | None


_FETCH = "id, url, at, status, error, title, size, change"
_HOSTS = f"""FROM census WHERE state <= {State.PARKED} AND n > 0
    AND (? = '' OR host IN (SELECT id FROM host WHERE replace(name, ?, '') <> name))"""


def latest_requests(db: Database, limit: int) -> list[Sent]:
    rows = db.all(
        f"""SELECT at, elapsed_s, status,
            (kind < {Kind.SITEMAP} OR kind = {Kind.SHELL}) AND status IS NOT NULL AND retried = 0 AND previous IS NULL
        FROM capture WHERE id > (SELECT max(id) FROM capture) - ? AND sent = 1""",
        limit,
    )
    return list(map(Sent._make, rows))


def latest_fetches(db: Database, limit: int) -> list[Fetch]:
    rows = db.stream(f"SELECT {_FETCH} FROM capture WHERE kind < {Kind.SITEMAP} ORDER BY id DESC LIMIT ?", limit)
    return list(map(Fetch._make, rows))


def versions(db: Database, latest: int, limit: int) -> list[Fetch]:
    """A page's fetches, newest first."""
    found: list[Fetch] = []
    number = latest
    while len(found) < limit and (row := db.one(f"SELECT previous, {_FETCH} FROM capture WHERE id = ?", number)):
        number, *fields = row
        found.append(Fetch(*fields))
    return found


def count_hosts(db: Database, naming: str) -> int:
    return int(value(db, f"SELECT count(DISTINCT host) {_HOSTS}", naming, naming))


def hosts(db: Database, naming: str, offset: int, limit: int) -> list[Host]:
    """Those in scope whose name contains `naming`, longest queue first. Unlike `tables.hosts`, it reads no captures."""
    states = (State.QUEUED, State.DEFERRED, State.FETCHED, State.FAILED, State.PARKED)
    sums = ", ".join(f"sum(CASE WHEN state = {state} THEN n ELSE 0 END) AS {state.label}" for state in states)
    order = "ORDER BY queued DESC, deferred DESC, fetched DESC, number"
    rows = db.stream(
        f"""SELECT id, name, queued, deferred, fetched, failed, parked, waiting, gap_s, trouble
        FROM (SELECT host AS number, {sums} {_HOSTS} GROUP BY host {order} LIMIT ? OFFSET ?) AS counts
        CROSS JOIN host WHERE host.id = number {order}""",
        naming,
        naming,
        limit,
        offset,
    )
    return list(map(Host._make, rows))
