"""Which pages and hosts give cause for a warning? From totals and small indexes, so it is quick at any size."""

from typing import NamedTuple

from softstep.model.states import Health, Kind, State
from softstep.store.db.protocol import Database, value


class Tally(NamedTuple):
    kind: str
    cause: str
    seed: int
    pages: int


class Example(NamedTuple):
    url: str
    detail: str | None


class UnwellHost(NamedTuple):
    id: int
    name: str
    health: str
    queued: int
    deferred: int


def tallies(db: Database) -> list[Tally]:
    return sorted(map(Tally._make, db.all("SELECT kind, cause, seed, n FROM problem_total WHERE n > 0")))


def example(db: Database, tally: Tally) -> Example:
    row = db.one(
        """SELECT url.url, problem.detail FROM problem CROSS JOIN url
        WHERE problem.kind = ? AND cause = ? AND seed = ? AND url.id = problem.url LIMIT 1""",
        *(tally.kind, tally.cause, tally.seed),
    )
    return Example(*row) if row else Example("", None)


def unwell_hosts(db: Database) -> list[UnwellHost]:
    """Those with URLs left, the largest first."""
    return _hosts(db, f"health <> '{Health.WELL}'")


def failing_hosts(db: Database) -> list[UnwellHost]:
    """With those that have only begun to fail. It reads every host."""
    return _hosts(db, "failures > 0")


def _hosts(db: Database, condition: str) -> list[UnwellHost]:
    count = "coalesce((SELECT n FROM census WHERE census.host = host.id AND state = {}), 0)"
    rows = db.stream(
        f"""SELECT id, name, health, {count.format(State.QUEUED)}, {count.format(State.DEFERRED)}
        FROM host WHERE {condition}"""
    )
    hosts = [host for host in map(UnwellHost._make, rows) if host.queued or host.deferred]
    return sorted(hosts, key=lambda host: (-host.queued - host.deferred, host.name))


def waiting_example(db: Database, host: int) -> Example:
    """One of a host's kept URLs, with the reason if any has one."""
    for state in (State.DEFERRED, State.QUEUED):
        row = db.one(
            f"""SELECT url, detail FROM url WHERE host = ? AND state = {state} AND kind < {Kind.SITEMAP}
            {"AND detail IS NOT NULL" * (state is State.QUEUED)} LIMIT 1""",
            host,
        )
        if row:
            return Example(*row)
    return Example("", value(db, "SELECT min(error) FROM robots WHERE host = ?", host))
