"""What do the dashboard's pages show? Every read opens the database, asks briefly and closes it."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate
from typing import Generic, NamedTuple, TypeVar

from softstep.model import media
from softstep.model.errors import UsageError
from softstep.model.states import State, Wait, explain_wait
from softstep.model.units import show_duration
from softstep.model.url import stored_url
from softstep.parse.html import decode
from softstep.parse.text import visible_text
from softstep.results.bodies import Bodies
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import dashboard as dashboard_queries
from softstep.store.queries import last_good, lookup

HOSTS_PER_PAGE = 50
MAX_VERSIONS = 100
MAX_TEXT_BYTES = 1_000_000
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


class Stored(NamedTuple):
    capture: lookup.CaptureRow
    versions: list[dashboard_queries.Fetch]
    text: str
    remark: str | None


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


def recent(folder: Folder, fetched: int, running: bool) -> tuple[Activity | None, list[dashboard_queries.Fetch]]:
    with closing(folder.open_to_read()) as db:
        requests, fetches = (
            dashboard_queries.latest_requests(db, _RECENT_REQUESTS),
            dashboard_queries.latest_fetches(db, 6),
        )
        return activity(requests, fetched, db.now() - _UNWRITTEN_S if running else None), fetches


def hosts(folder: Folder, naming: str, page: int) -> tuple[int, list[HostLine]]:
    running = folder.in_use()
    with closing(folder.open_to_read()) as db, db.snapshot():
        found = dashboard_queries.hosts(db, naming, (page - 1) * HOSTS_PER_PAGE, HOSTS_PER_PAGE)
        return dashboard_queries.count_hosts(db, naming), [_host_line(db, host, running) for host in found]


def _host_line(db: Database, host: dashboard_queries.Host, running: bool) -> HostLine:
    if host.queued and not running:
        state, reason = "stopped", "The next run"
    elif host.queued:
        wait = Wait(host.waiting)
        state = "paused" if wait in (Wait.RETRY_AFTER, Wait.ERRORS) else "active"
        reason = _WAITS.get(wait, "").format(gap=show_duration(host.gap_s)) or explain_wait(wait, "it", host.gap_s)
        reason = reason if host.gap_s else "Its turn"
    elif host.deferred:
        state, reason = "trouble", host.trouble or lookup.a_detail(db, host.id, State.DEFERRED)
    elif host.parked:
        state, reason = "parked", "Your ruling on a trap"
    else:
        state, reason = "done", ""
    return HostLine(host, state, reason)


def stored(folder: Folder, url: str, version: int) -> Stored | None:
    """A page's last good capture, or the one that `version` names."""
    with closing(folder.open_to_read()) as db:
        row = lookup.url_row(db, stored_url(url))
        if row is None or row.capture is None:
            return None
        capture = lookup.capture_row(db, version or last_good.as_of(db, row.capture))
        if capture is None or (version and capture.url != row.url):
            raise UsageError(f"{url} has no version {version}; it may have been pruned")
        return Stored(capture, dashboard_queries.versions(db, row.capture, MAX_VERSIONS), *_text(db, folder, capture))


def _text(db: Database, folder: Folder, capture: lookup.CaptureRow) -> tuple[str, str | None]:
    kind = capture.content_type or ""
    if not (capture.archived and capture.size):
        return "", "No body is stored."
    if kind not in media.HTML and not kind.startswith("text/") and not kind.endswith(("xml", "json")):
        return "", "This is not text. softstep cat writes it to a file."
    bodies = Bodies(db, folder)
    if (body := bodies.read(capture, MAX_TEXT_BYTES)) is None:
        return "", bodies.losses.message("the text of {} is missing") or "It was pruned just now."
    text, _ = decode(body.data, body.charset)
    text = visible_text(text) if kind in media.HTML else text
    if capture.size > MAX_TEXT_BYTES:
        return text, "This is from the first megabyte. softstep cat writes it all."
    return text, None if text else "The page has no visible text."
