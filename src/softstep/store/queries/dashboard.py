"""What is a crawl doing just now? Each read is short, and none grows with the number of pages."""

from typing import NamedTuple

from softstep.model.states import Kind, State
from softstep.store.db.protocol import Database, value
from softstep.store.db.schema import STORED


class Sent(NamedTuple):
    at: float
    elapsed_s: float
    status: int | None
    is_new_page: int
    is_page: int = 1
    """Whether it settled a page, new or revisited."""


class Fetch(NamedTuple):
    id: int
    url: str
    at: float
    status: int | None
    error: str | None
    title: str | None
    size: int
    change: str | None
    is_rendering: int
    noise: str | None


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
    failures: int
    ready_at: float


_FETCH = "id, url, at, status, error, title, size, change, served IS NOT NULL, noise"
_HOSTS = f"""FROM census WHERE (state <= {State.PARKED} OR state >= {STORED}) AND n > 0
    AND (? = '' OR host IN (SELECT id FROM host WHERE replace(name, ?, '') <> name))"""


def latest_requests(db: Database, limit: int) -> list[Sent]:
    is_page = f"(kind < {Kind.SITEMAP} OR kind = {Kind.SHELL}) AND retried = 0"
    rows = db.all(
        f"""SELECT at, elapsed_s, status,
            {is_page} AND status IS NOT NULL AND previous IS NULL, {is_page}
        FROM capture WHERE id > (SELECT max(id) FROM capture) - ? AND sent = 1""",
        limit,
    )
    return list(map(Sent._make, rows))


def latest_fetches(db: Database, limit: int) -> list[Fetch]:
    rows = db.stream(f"SELECT {_FETCH} FROM capture WHERE kind < {Kind.SITEMAP} ORDER BY id DESC LIMIT ?", limit)
    return list(map(Fetch._make, rows))


def versions(db: Database, latest: int, limit: int) -> list[Fetch]:
    """A page's fetches, newest first. A rendering stands for the fetch that it was drawn from."""
    found: list[Fetch] = []
    number, drawn_from = latest, None
    sql = f"SELECT previous, served, {_FETCH} FROM capture WHERE id = ?"
    while len(found) < limit and (row := db.one(sql, number)):
        number, served, *fields = row
        if (fetch := Fetch(*fields)).id != drawn_from:
            found.append(fetch)
        drawn_from = served or drawn_from
    return found


def changes(db: Database, kind: str, offset: int, limit: int) -> list[Fetch]:
    """Of one kind, or of all if that is empty. The newest first."""
    sql = (
        f"SELECT {_FETCH} FROM capture WHERE change IS NOT NULL AND ? IN ('', change) ORDER BY id DESC LIMIT ? OFFSET ?"
    )
    return list(map(Fetch._make, db.stream(sql, kind, limit, offset)))


def count_hosts(db: Database, naming: str) -> int:
    return int(value(db, f"SELECT count(DISTINCT host) {_HOSTS}", naming, naming))


def hosts(db: Database, naming: str, offset: int, limit: int) -> list[Host]:
    """Those in scope whose name contains `naming`, longest queue first. Unlike `tables.hosts`, it reads no captures."""
    states = (State.QUEUED, State.DEFERRED, State.FETCHED, State.FAILED, State.PARKED)
    sums = ", ".join(f"sum(CASE WHEN state = {state} THEN n ELSE 0 END) AS {state.label}" for state in states)
    order = "ORDER BY queued DESC, deferred DESC, fetched DESC, number"
    rows = db.stream(
        f"""SELECT id, name, queued, deferred, fetched, failed, parked, waiting, gap_s, trouble, failures, ready_at
        FROM (SELECT host AS number, {sums} {_HOSTS} GROUP BY host {order} LIMIT ? OFFSET ?) AS counts
        CROSS JOIN host WHERE host.id = number {order}""",
        naming,
        naming,
        limit,
        offset,
    )
    return list(map(Host._make, rows))
