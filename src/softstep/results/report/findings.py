"""What did the pages turn out to be? Totals are exact, and each list keeps only its head."""

import heapq
import re
from collections import Counter
from dataclasses import dataclass, field, replace

from softstep.model.http import REFUSALS
from softstep.model.results import HostNote
from softstep.model.states import PRUNED, State
from softstep.model.url import stored_url
from softstep.results.check import broken as check
from softstep.results.derived import Derived, at_a_glance
from softstep.results.ranks import PageRanks
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import lookup, problems
from softstep.store.queries.export import Which, captures
from softstep.store.queries.report import Requests

_TOP_PAGES = 20
_MOST_LISTED, _MOST_TROUBLED = 100, 100_000
_REFUSING = (*REFUSALS, 429)
_GAVE_UP = re.compile("^gave up after .*? in a row: ")
_MOST_ERRORS, _MOST_SOURCES = 12, 20


@dataclass(frozen=True)
class Broken:
    """The rows of `export broken` that have one target."""

    url: str
    status: int | None
    error: str | None
    inlinks: int
    """How many pages have this link."""
    found_on: str
    sources: list[str] = field(default_factory=list)
    """The first of the pages to mend, starting with `found_on`."""


@dataclass(frozen=True)
class Copy:
    url: str
    original: str
    exact: bool


@dataclass(frozen=True)
class TopPage:
    url: str
    title: str | None
    inlinks: int
    rank: float


@dataclass(frozen=True)
class Findings:
    statuses: dict[str, int]
    errors: dict[str, int]
    broken_urls: int
    broken: list[Broken]
    near_duplicates: int | None
    copies: list[Copy]
    noise: dict[str, int]
    top_pages: list[TopPage]
    broken_links: int = 0
    troubled: list[HostNote] = field(default_factory=list)
    """Hosts that fail or refuse, with the URLs that wait for them. Those count among the `errors`."""


def findings(folder: Folder, db: Database, requests: Requests, derived: Derived | None) -> Findings:
    ranks = PageRanks(db)
    statuses, errors, noise = Counter[str](), Counter[str](), Counter[str]()
    top, copies, near = list[tuple[float, int, TopPage]](), list[Copy](), 0
    broken, last_errors = _broken(folder, db, requests), requests.last_errors()
    broken_urls, broken_links = requests.count_broken()
    last = lookup.last_capture(db)
    for page in captures(db, last, Which.LATEST):
        if page.status:
            statuses[str(page.status)] += 1
        if page.error or (page.status or 0) >= 500 or page.status in _REFUSING:
            _count_error(errors, page.error or f"answered {page.status}", 1)
    troubled = []
    for number, host in _troubled(db):
        if host.reason.startswith(PRUNED):
            continue
        cause = f"answered {last_errors[number]}" if number in last_errors else _GAVE_UP.sub("", host.reason)
        _count_error(errors, cause, host.urls)
        troubled.append(host if cause in host.reason else replace(host, reason=f"{cause}; {host.reason}"))
    for page in captures(db, last, Which.STANDING):
        marks = derived.marks(page) if derived else at_a_glance(page)
        if kind := marks.noise:
            noise[str(kind)] += 1
        if original := marks.duplicate_of or marks.near_duplicate_of:
            near += not marks.duplicate_of
            if len(copies) < _MOST_LISTED:
                copies.append(Copy(page.url, original, bool(marks.duplicate_of)))
        elif page.status == 200 and not kind:
            inlinks, rank = ranks.of(stored_url(page.url).fp)
            ranked = (rank, -page.id, TopPage(page.url, page.title, inlinks, round(rank, 3)))
            (heapq.heappush if len(top) < _TOP_PAGES else heapq.heappushpop)(top, ranked)
    return Findings(
        statuses=dict(sorted(statuses.items())),
        errors=dict(errors.most_common()),
        broken_urls=broken_urls,
        broken=broken,
        near_duplicates=near if derived else None,
        copies=copies,
        noise=dict(noise.most_common()),
        top_pages=[each for *_, each in sorted(top, reverse=True)],
        broken_links=broken_links,
        troubled=troubled[:_MOST_LISTED],
    )


def _count_error(errors: Counter[str], error: str, urls: int) -> None:
    cause = error.partition(":")[0]
    errors[cause if cause in errors or len(errors) < _MOST_ERRORS else "other"] += urls


def _troubled(db: Database) -> list[tuple[int, HostNote]]:
    kept = dict(lookup.largest_hosts(db, State.DEFERRED, _MOST_TROUBLED))
    kept |= {host.id: host.queued + host.deferred for host in problems.failing_hosts(db)}
    return [
        (host, HostNote(row.name, urls, problems.waiting_example(db, host).detail or "failing"))
        for host, urls in sorted(kept.items(), key=lambda each: -each[1])
        if (row := lookup.host_row(db, host))
    ]


def _broken(folder: Folder, db: Database, requests: Requests) -> list[Broken]:
    requests.add_broken((link.target, link.status, link.error, link.source) for link in check.broken(folder, db))
    return [
        Broken(target, status, error, count, sources[0], sources)
        for target, status, error, count in requests.most_broken(_MOST_LISTED)
        if (sources := requests.pages_with(target, _MOST_SOURCES))
    ]
