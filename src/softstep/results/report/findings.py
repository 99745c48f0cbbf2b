"""What did the pages turn out to be? Totals are exact, and each list keeps only its head."""

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass

from softstep.model.url import stored_url
from softstep.results.check import broken as check
from softstep.results.derived import Derived, at_a_glance
from softstep.results.ranks import PageRanks
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import lookup
from softstep.store.queries.export import Which, captures

_TOP_PAGES = 20
_MOST_LISTED = 100
_MOST_ERRORS = _MOST_SOURCES = 12


@dataclass(frozen=True)
class Broken:
    """A row of `export broken`."""

    url: str
    status: int | None
    error: str | None
    inlinks: int
    """How many pages have this link."""
    found_on: str
    """The page to mend."""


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


def findings(folder: Folder, db: Database, derived: Derived | None) -> Findings:
    ranks = PageRanks(db)
    statuses, errors, noise = Counter[str](), Counter[str](), Counter[str]()
    top, copies, near = list[tuple[float, int, TopPage]](), list[Copy](), 0
    pages_by_target, broken = _broken(folder, db)
    last = lookup.last_capture(db)
    for page in captures(db, last, Which.LATEST):
        if page.status:
            statuses[str(page.status)] += 1
        if page.error:
            cause = page.error.partition(":")[0]
            errors[cause if cause in errors or len(errors) < _MOST_ERRORS else "other"] += 1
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
        broken_urls=len(pages_by_target),
        broken=broken,
        near_duplicates=near if derived else None,
        copies=copies,
        noise=dict(noise.most_common()),
        top_pages=[each for *_, each in sorted(top, reverse=True)],
        broken_links=pages_by_target.total(),
    )


def _broken(folder: Folder, db: Database) -> tuple[Counter[str], list[Broken]]:
    counts, first = Counter[str](), defaultdict[str, list[check.Broken]](list)
    for link in check.broken(folder, db):
        counts[link.target] += 1
        first[link.target] += [link] * (counts[link.target] <= _MOST_SOURCES)
    return counts, [
        Broken(target, link.status, link.error, count, link.source)
        for target, count in counts.most_common(_MOST_LISTED)
        for link in first[target]
    ]
