"""What are the rows of `pages`, `captures` and `links`? Only what the chosen fields need is worked out."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from typing import NamedTuple

from softstep.model import media
from softstep.model.noise import Marks
from softstep.model.units import show_time
from softstep.model.url import stored_url
from softstep.parse.headers import robots_directives
from softstep.results.bodies import Bodies, Body
from softstep.results.derived import open_derived
from softstep.results.export import extraction
from softstep.results.export.extraction import Job
from softstep.results.export.fields import Row, Selection
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import export as export_queries
from softstep.store.queries import last_good, lookup
from softstep.store.queries.export import Which
from softstep.store.queries.lookup import CaptureRow

Progress = Callable[[int, int], None]
"""Is told how much is done, and how much there is."""


class _Page(NamedTuple):
    capture: CaptureRow
    marks: Marks
    body: Body | None


def page_rows(folder: Folder, db: Database, chosen: Selection, progress: Progress | None = None) -> Iterator[Row]:
    from_body, token = extraction.FROM_BODY.intersection(chosen.fields), meta.recall(db, "token")

    def needs_body(capture: CaptureRow) -> bool:
        return bool(from_body) and (capture.content_type in media.HTML or capture.content_type == "text/plain")

    pages = _pages(folder, db, chosen, needs_body, progress)

    def work() -> Iterator[tuple[Row, Job | None]]:
        ranks = None
        if {"inlinks", "rank"} & set(chosen.fields):
            from softstep.results.ranks import PageRanks

            ranks = PageRanks(db)
        for capture, marks, body in pages:
            row = page_row(capture, marks) | {"canonical": capture.canonical}
            if ranks:
                standing = ranks.of(stored_url(capture.url).fp)
                row |= {"inlinks": standing.inlinks, "rank": round(standing.rank, 4)}
            if "last_good_at" in chosen.fields:
                row["last_good_at"] = _last_good_at(db, capture)
            yield row, _job(capture, body, token, from_body) if body else None

    if from_body & extraction.SLOW:
        from softstep.results.export.pool import extracted

        rows = extracted(work())
    else:
        rows = (row | extraction.extract(job) if job else row for row, job in work())
    with closing(pages), closing(rows):
        for row in rows:
            yield {name: row.get(name) for name in chosen.fields}


def link_rows(folder: Folder, db: Database, chosen: Selection, progress: Progress | None = None) -> Iterator[Row]:
    def has_links(capture: CaptureRow) -> bool:
        return 200 <= (capture.status or 0) < 300 and capture.content_type in media.HTML

    with closing(_pages(folder, db, chosen, has_links, progress)) as pages:
        for capture, _, body in pages:
            if body:
                yield from extraction.links(_job(capture, body, "", frozenset()))


def _pages(
    folder: Folder, db: Database, chosen: Selection, needs_body: Callable[[CaptureRow], bool], progress: Progress | None
) -> Generator[_Page]:
    """When it ends, it warns of the bodies that it needed and could not read."""
    last, before, bodies = lookup.last_capture(db), 0, Bodies(db, folder)
    which = Which.ALL if chosen.table == "captures" else Which.STANDING if chosen.content_only else Which.LATEST
    outcome = "the export leaves out {}" if chosen.content_only else "fields that need the body are empty for {}"
    with ExitStack() as stack:
        stack.callback(bodies.losses.warn, outcome)
        derived = None
        if chosen.clean or {"near_duplicate_of", "noise"} & set(chosen.fields):
            derived, before = stack.enter_context(open_derived(folder, db)), last
            derived.catch_up(progress=progress and (lambda done, _: progress(min(done, last), 2 * last)))
        for capture in export_queries.captures(db, last, which, chosen.since):
            marks = derived.marks(capture) if derived else Marks(capture.noise)
            if progress:
                progress(before + capture.id, before + last)
            if chosen.clean and not _is_clean(capture, marks):
                continue
            wanted, body = capture.archived and capture.size and needs_body(capture), None
            if wanted or (derived and derived.is_unread(capture)):  # its marks needed the body
                body = bodies.read(capture)
                if body is None and chosen.content_only:
                    continue
            yield _Page(capture, marks, body if wanted else None)


def _is_clean(capture: CaptureRow, marks: Marks) -> bool:
    whole = capture.status == 200 and capture.archived and capture.truncated not in last_good.BROKEN_OFF
    return bool(whole) and not (capture.duplicate_of or marks.near_duplicate_of or marks.noise)


def _last_good_at(db: Database, capture: CaptureRow) -> str | None:
    number = last_good.as_of(db, capture.id)
    earlier = lookup.capture_row(db, number) if number != capture.id else None
    return show_time(earlier.at) if earlier else None


def _job(capture: CaptureRow, body: Body, token: str, fields: frozenset[str]) -> Job:
    language, directives = body.head.first("content-language"), robots_directives(body.head, token)
    return Job(capture.url, capture.content_type or "", body.data, body.charset, language, directives, token, fields)


def page_row(capture: CaptureRow, marks: Marks) -> dict[str, object]:
    return {
        "url": capture.url,
        "status": capture.status,
        "error": capture.error,
        "content_type": capture.content_type,
        "title": capture.title,
        "depth": capture.depth,
        "found_on": capture.found_on,
        "fetched_at": show_time(capture.at),
        "elapsed_ms": round(capture.elapsed_s * 1000, 1) if capture.elapsed_s or not capture.status else None,
        "bytes": capture.size,
        "server": capture.server,
        "ip": capture.address,
        "digest": capture.digest and f"sha256:{capture.digest}",
        "redirect_to": capture.redirect_to,
        "truncated": bool(capture.truncated),
        "duplicate_of": capture.duplicate_of,
        "near_duplicate_of": marks.near_duplicate_of,
        "noise": marks.noise,
    }
