"""What do the dashboard's pages show? Every read opens the database, asks briefly and closes it."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate
from typing import Generic, NamedTuple, TypeVar

from softstep.model.results import Status
from softstep.model.states import PRUNED, State, Wait, explain_wait
from softstep.model.units import show_duration
from softstep.results.status import is_at_page_limit, pace_of
from softstep.store.captures.changes import count as count_changes
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import dashboard as dashboard_queries
from softstep.store.queries import lookup

HOSTS_PER_PAGE = 50
CHANGES_PER_PAGE = 50
_RATE_S, _RATE_PAGES = 30, 5
"""The current rate is over so long, or over so many pages if those took longer."""
_RECENT_REQUESTS = 10_000
_RECENT_S = 15 * 60
_SLOTS = 60
_UNWRITTEN_S = 3
"""The latest requests may not be committed yet, and their absence is no pause."""
_WAITS = {
    Wait.DELAY: "{gap} of rest after each answer (--delay)",
    Wait.IP_DELAY: "{gap} between requests to a shared address (--ip-delay)",
    Wait.CRAWL_DELAY: "{gap} between requests, as robots.txt asks",
    Wait.RETRY_AFTER: "A pause of {gap} that it asked for (Retry-After)",
    Wait.RATE_LIMIT: "{gap} between requests, to keep within its quota (RateLimit)",
    Wait.ERRORS: "{gap} to recover from errors",
    Wait.SLOW: "{gap} of rest, since it answers slowly",
}

_Value = TypeVar("_Value")


class Kept(Generic[_Value]):
    """A reading that all viewers share. It is renewed so seldom that it takes a twentieth of a core at most."""

    def __init__(self, read: Callable[[], _Value]) -> None:
        self._read, self._lock = read, threading.Lock()
        self._stale_at = 0.0
        self._value: _Value

    def __call__(self) -> _Value:
        with self._lock:
            if time.monotonic() >= self._stale_at:
                began = time.thread_time()
                self._value = self._read()
                self._stale_at = time.monotonic() + 20 * (time.thread_time() - began)
            return self._value

    def forget(self) -> None:
        with self._lock:
            self._stale_at = 0.0


@dataclass(frozen=True)
class Activity:
    """The latest stretch of a crawl, in equal slots of time."""

    began_at: float
    pages: list[tuple[float, float]]
    requests_per_s: list[tuple[float, float]]
    median_s: float


class HostLine(NamedTuple):
    host: dashboard_queries.Host
    state: str
    reason: str
    revisits: int
    """Among its queued."""


class Pace(NamedTuple):
    pages_per_s: float
    over_s: float
    left_s: float | None
    """For what is queued now. None if nothing is moving."""


class Recent(NamedTuple):
    activity: Activity | None
    fetches: list[dashboard_queries.Fetch]
    pace: Pace | None
    """Only while the crawl runs."""


class Changes(NamedTuple):
    counts: dict[str, int]
    total: int
    page: int
    fetches: list[dashboard_queries.Fetch]


def page_within(page: int, total: int, per_page: int) -> int:
    """A list can shrink while it is looked at, so a page beyond its end stands for the last."""
    return max(1, min(page, -(-total // per_page)))


def activity(requests: list[dashboard_queries.Sent], fetched: int, now: float | None) -> Activity | None:
    """`now` is given while the crawl runs, so that a pause shows."""
    if not requests:
        return None
    end = max(now or 0, *(request.at for request in requests))
    if not (recent := [request for request in requests if request.at >= end - _RECENT_S]):
        return None
    start = min(request.at for request in recent)
    slots = max(1, min(_SLOTS, len(recent) // 8, int(end - start) or _SLOTS))
    width_s = max(end - start, 0.1) / slots
    sent, pages = [0] * slots, [0] * slots
    for request in recent:
        slot = min(int((request.at - start) / width_s), slots - 1)
        sent[slot] += 1
        pages[slot] += request.is_new_page
    ends_s = [slot * width_s for slot in range(slots + 1)]
    return Activity(
        start,
        list(zip(ends_s, accumulate(pages, initial=max(0, fetched - sum(pages))), strict=True)),
        list(zip(ends_s, [count / width_s for count in (sent[0], *sent)], strict=True)),
        sorted(request.elapsed_s for request in recent)[len(recent) // 2],
    )


def pace(requests: list[dashboard_queries.Sent], began: float, now: float, ahead: int, least_s: float = 0) -> Pace:
    """Of the run that `began` then. `least_s` is what the slowest host needs for its queue."""
    times = sorted(request.at for request in requests if request.is_page and request.at >= began)
    if not times:
        return Pace(0.0, max(now - began, 0), None if ahead else 0)
    end = max(now, times[-1])
    start = max(min(end - _RATE_S, times[-_RATE_PAGES:][0]), times[0])
    rate = sum(at > start for at in times) / (end - start) if end > start else 0.0
    return Pace(rate, end - start, max(ahead / rate, least_s) if rate else None)


def recent(folder: Folder, status: Status, lines: list[HostLine]) -> Recent:
    with closing(folder.open_to_read()) as db:
        requests = dashboard_queries.latest_requests(db, _RECENT_REQUESTS)
        fetches = dashboard_queries.latest_fetches(db, 6)
        if status.state != "running":
            return Recent(activity(requests, status.fetched, None), fetches, None)
        now, began = db.now() - _UNWRITTEN_S, (meta.recall(db, "run") or {}).get("began", 0)
        ahead = queued = status.queued - status.deferred
        if (limit := (meta.recall(db, "settings") or {}).get("max_pages")) is not None:
            ahead = min(queued, status.revisits + max(limit - meta.tally(db, "pages"), 0))
        # Under a page limit there is no telling which hosts will get the pages that are left.
        least_s = max((_least_s(line.host, now + _UNWRITTEN_S) for line in lines if ahead == queued), default=0)
        return Recent(activity(requests, status.fetched, now), fetches, pace(requests, began, now, ahead, least_s))


def _least_s(host: dashboard_queries.Host, now: float) -> float:
    """For its queue: a gap after each page, or else the rest of its pause."""
    is_steady = host.waiting in (Wait.DELAY, Wait.CRAWL_DELAY)
    return host.queued * host.gap_s if is_steady or not host.queued else host.ready_at - now


def changes(folder: Folder, kind: str, page: int) -> Changes:
    with closing(folder.open_to_read()) as db, db.snapshot():
        counts = count_changes(db)
        total = counts.get(kind, 0) if kind else sum(counts.values())
        page = page_within(page, total, CHANGES_PER_PAGE)
        found = dashboard_queries.changes(db, kind, (page - 1) * CHANGES_PER_PAGE, CHANGES_PER_PAGE)
        return Changes(counts, total, page, found)


def hosts(folder: Folder, naming: str, page: int) -> tuple[int, int, list[HostLine]]:
    """How many there are, the number of the page, and its hosts."""
    running = folder.in_use()
    with closing(folder.open_to_read()) as db, db.snapshot():
        total, at_limit = dashboard_queries.count_hosts(db, naming), is_at_page_limit(db)
        page = page_within(page, total, HOSTS_PER_PAGE)
        found = dashboard_queries.hosts(db, naming, (page - 1) * HOSTS_PER_PAGE, HOSTS_PER_PAGE)
        revisits, lines = lookup.revisits_by_host(db, [host.id for host in found]), []
        for host in found:
            stored, waiting = revisits.get(host.id, (0, 0))
            state, reason = _standing(db, host, running=running, is_held=at_limit and not waiting)
            lines.append(HostLine(host._replace(fetched=host.fetched + stored), state, reason, waiting))
        return total, page, lines


def _standing(db: Database, host: dashboard_queries.Host, *, running: bool, is_held: bool) -> tuple[str, str]:
    if not host.queued:
        if host.deferred:
            cause = host.trouble or lookup.a_detail(db, host.id, State.DEFERRED)
            return "trouble" if host.trouble or not cause.startswith(PRUNED) else "stopped", cause
        return ("parked", "Your ruling on a trap") if host.parked else ("done", "")
    wait = Wait(host.waiting)
    is_failing = wait is Wait.SILENCE or (host.failures and not wait.is_sites_wish)
    if (is_held or is_failing) and (row := lookup.host_row(db, host.id)):
        state = "stopped" if is_held or not running else "silent" if wait is Wait.SILENCE else "failing"
        return state, pace_of(db, row, running=running)
    if not running:
        return "stopped", "The next run"
    reason = _WAITS.get(wait, "").format(gap=show_duration(host.gap_s)) or explain_wait(wait, "it", host.gap_s)
    return "paused" if wait in (Wait.RETRY_AFTER, Wait.ERRORS) else "active", reason if host.gap_s else "Its turn"
