"""What are the rows of `pages`, `captures`, `chunks` and `links`? Only what the chosen fields need is worked out."""

from collections.abc import Iterator
from dataclasses import replace

from softstep.model.noise import Marks
from softstep.model.units import show_time
from softstep.model.url import stored_url
from softstep.parse.content.chunks import chunks_of
from softstep.parse.headers import robots_directives
from softstep.results.bodies import Body
from softstep.results.export import extraction
from softstep.results.export.choosing import Choosing, Dropped, Progress
from softstep.results.export.extraction import Job
from softstep.results.export.fields import OF_CONTENT, Row, Selection
from softstep.results.reading.contents import has_content
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import last_good, lookup
from softstep.store.queries.lookup import CaptureRow


def page_rows(
    folder: Folder, db: Database, chosen: Selection, progress: Progress | None = None, dropped: Dropped | None = None
) -> Iterator[Row]:
    fields, token, ranks = frozenset(chosen.fields), meta.recall(db, "token"), None
    if {"inlinks", "rank"} & fields:
        from softstep.results.ranks import PageRanks

        ranks = PageRanks(db)
    with Choosing(folder, db, chosen, dropped) as choosing:
        for capture, marks, usage, content in choosing.pages(progress):
            row: Row = page_row(capture, marks) | {
                "canonical": capture.canonical,
                "usage": usage,
                "rendered": bool(capture.served),
            }
            if _needs_body(capture, fields):
                if body := choosing.bodies.read(capture):
                    row |= extraction.extract(_job(capture, body, token, fields))
                elif chosen.content_only:
                    continue
            if content:
                row |= {"text": content.text, "markdown": content.markdown, "language": content.language}
            if "content_stemmed" in fields and "text" in row:
                from softstep.results import words

                row["content_stemmed"] = words.keywords(row["text"], row["language"])
            if ranks:
                standing = ranks.of(stored_url(capture.url).fp)
                row |= {"inlinks": standing.inlinks, "rank": round(standing.rank, 4)}
            if "last_good_at" in fields:
                row["last_good_at"] = _last_good_at(db, capture)
            yield {name: row.get(name) for name in chosen.fields}


def _needs_body(capture: CaptureRow, fields: frozenset[str]) -> bool:
    if capture.content_type == "text/plain":
        return bool(capture.archived and capture.size and fields & (extraction.FROM_TAGS | OF_CONTENT - {"markdown"}))
    return bool(fields & extraction.FROM_TAGS) and has_content(capture)


def chunk_rows(folder: Folder, db: Database, chosen: Selection, progress: Progress | None = None) -> Iterator[Row]:
    for page in page_rows(folder, db, replace(chosen, fields=(*chosen.fields, "markdown")), progress):
        for n, chunk in enumerate(chunks_of(page["markdown"] or "", chosen.chunk_size)):
            yield page | {"headings": chunk.headings, "markdown": chunk.markdown, "n": n}


def link_rows(folder: Folder, db: Database, chosen: Selection, progress: Progress | None = None) -> Iterator[Row]:
    with Choosing(folder, db, replace(chosen, fields=())) as choosing:
        for capture, *_ in choosing.pages(progress):
            has_links = 200 <= (capture.status or 0) < 300 and has_content(capture)
            if has_links and (body := choosing.bodies.read(capture)):
                yield from extraction.links(_job(capture, body, "", frozenset()), routes=bool(capture.served))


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
        "duplicate_of": marks.duplicate_of,
        "near_duplicate_of": marks.near_duplicate_of,
        "noise": marks.noise,
    }
