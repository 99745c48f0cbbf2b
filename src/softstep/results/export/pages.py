"""What are the rows of `pages`, `captures` and `links`? Only what the chosen fields need is worked out."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

from softstep.model import media
from softstep.model.noise import Marks
from softstep.model.units import show_time
from softstep.model.url import stored_url
from softstep.parse.content_encoding import Decoding
from softstep.parse.headers import robots_directives
from softstep.results.derived import open_derived
from softstep.results.export import extraction
from softstep.results.export.extraction import Job
from softstep.results.export.fields import Row, Selection
from softstep.store.captures import replay
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import export as export_queries
from softstep.store.queries import lookup
from softstep.store.queries.lookup import CaptureRow

Progress = Callable[[int, int], None]
"""Is told how much is done, and how much there is."""


def page_rows(folder: Folder, db: Database, chosen: Selection, progress: Progress | None = None) -> Iterator[Row]:
    from_body, token = extraction.FROM_BODY.intersection(chosen.fields), meta.recall(db, "token")

    def work() -> Iterator[tuple[Row, Job | None]]:
        ranks = None
        if {"inlinks", "rank"} & set(chosen.fields):
            from softstep.results.ranks import PageRanks

            ranks = PageRanks(db)
        for capture, marks in _marked(folder, db, chosen, progress):
            row = page_row(capture, marks) | {"canonical": capture.canonical}
            if ranks:
                standing = ranks.of(stored_url(capture.url).fp)
                row |= {"inlinks": standing.inlinks, "rank": round(standing.rank, 4)}
            readable = capture.content_type in media.HTML or capture.content_type == "text/plain"
            yield row, _job(folder, db, capture, token, from_body) if from_body and readable else None

    if from_body & extraction.SLOW:
        from softstep.results.export.pool import extracted

        rows = extracted(work())
    else:
        rows = (row | extraction.extract(job) if job else row for row, job in work())
    with closing(rows):
        for row in rows:
            yield {name: row.get(name) for name in chosen.fields}


def link_rows(folder: Folder, db: Database, chosen: Selection, progress: Progress | None = None) -> Iterator[Row]:
    for capture, _ in _marked(folder, db, chosen, progress):
        is_page = 200 <= (capture.status or 0) < 300 and capture.content_type in media.HTML
        if is_page and (job := _job(folder, db, capture, "", frozenset())):
            yield from extraction.links(job)


def _marked(
    folder: Folder, db: Database, chosen: Selection, progress: Progress | None
) -> Iterator[tuple[CaptureRow, Marks]]:
    last, before = lookup.last_capture(db), 0
    with ExitStack() as stack:
        derived = None
        if chosen.clean or {"near_duplicate_of", "noise"} & set(chosen.fields):
            derived, before = stack.enter_context(open_derived(folder, db)), last
            derived.catch_up(progress=progress and (lambda done, _: progress(min(done, last), 2 * last)))
        for capture in export_queries.captures(db, last, latest=chosen.table != "captures", since=chosen.since):
            marks = derived.marks(capture) if derived else Marks(capture.noise)
            unwanted = capture.duplicate_of or marks.near_duplicate_of or marks.noise or not capture.archived
            if progress:
                progress(before + capture.id, before + last)
            if not chosen.clean or (capture.status == 200 and not unwanted):
                yield capture, marks


def _job(folder: Folder, db: Database, capture: CaptureRow, token: str, fields: frozenset[str]) -> Job | None:
    if not capture.archived or not capture.size:
        return None
    with replay.exchange(db, folder.storage, capture.id) as (head, payload):
        body = b"".join(Decoding(payload, head.joined("content-encoding"), capture.size))
    charset, language = media.declared_type(head.joined("content-type"))[1], head.first("content-language")
    directives = robots_directives(head, token)
    return Job(capture.url, capture.content_type or "", body, charset, language, directives, token, fields)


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
        "elapsed_ms": round(capture.elapsed_s * 1000, 1),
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
