"""What did the pages turn out to be? Totals are exact, and each list keeps only its head."""

import heapq
from collections import Counter
from dataclasses import dataclass

from softstep.model.url import stored_url
from softstep.results.derived import Derived, at_a_glance
from softstep.results.ranks import PageRanks
from softstep.store.db.protocol import Database
from softstep.store.queries import lookup
from softstep.store.queries.export import Which, captures

_TOP_PAGES = 20
_MOST_LISTED = 100
_MOST_ERRORS = 12


@dataclass(frozen=True)
class Broken:
    """A URL whose own fetch failed. `tables.broken` lists links instead, and follows their redirects."""

    url: str
    status: int | None
    error: str | None
    inlinks: int
    found_on: str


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


def findings(db: Database, derived: Derived | None) -> Findings:
    ranks = PageRanks(db)
    statuses, errors, noise = Counter[str](), Counter[str](), Counter[str]()
    broken, top = list[tuple[int, int, Broken]](), list[tuple[float, int, TopPage]]()
    copies, broken_urls, near = list[Copy](), 0, 0
    last = lookup.last_capture(db)
    for page in captures(db, last, Which.LATEST):
        if page.status:
            statuses[str(page.status)] += 1
        if page.error:
            cause = page.error.partition(":")[0]
            errors[cause if cause in errors or len(errors) < _MOST_ERRORS else "other"] += 1
        if (page.status is None or page.status >= 400) and page.found_on:
            broken_urls, inlinks = broken_urls + 1, ranks.of(stored_url(page.url).fp).inlinks
            entry = (inlinks, -page.id, Broken(page.url, page.status, page.error, inlinks, page.found_on))
            (heapq.heappush if len(broken) < _MOST_LISTED else heapq.heappushpop)(broken, entry)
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
        broken=[each for *_, each in sorted(broken, reverse=True)],
        near_duplicates=near if derived else None,
        copies=copies,
        noise=dict(noise.most_common()),
        top_pages=[each for *_, each in sorted(top, reverse=True)],
    )
