"""What does `derived.db` hold of each body that has been read, and of each site's templates?"""

import json
import struct
from typing import Any, NamedTuple

from isal import isal_zlib

from softstep.model.content import PageContent, PageText
from softstep.model.noise import Sketch
from softstep.store.db.protocol import Database, batch_of, value


class Layout(NamedTuple):
    """The pages of one host that have one theme."""

    samples: dict[int, int]
    """The captures of its first pages, by page, in order."""
    stage: int = 0
    """How many of them its template was learned from."""
    template: Any = None


class Summary(NamedTuple):
    """A `PageContent` without its text."""

    noise: str | None
    sketch: Sketch


class SetAside(NamedTuple):
    pages: int
    url: str
    problem: str


def layout(db: Database, key: int) -> Layout:
    row = db.one("SELECT samples, stage, template FROM layout WHERE key = ?", key)
    return Layout(dict(json.loads(row[0])), row[1], json.loads(row[2])) if row else Layout({})


def save_layout(db: Database, key: int, new: Layout) -> None:
    """If its template has changed, what was read by the old one is dropped, and those pages are to be placed again."""
    if layout(db, key).template != new.template:
        read = "SELECT digest FROM content WHERE layout = ?"
        db.run(f"INSERT OR IGNORE INTO stale SELECT capture FROM page WHERE digest IN ({read})", key)
        db.run("DELETE FROM content WHERE layout = ?", key)
    samples = json.dumps(list(new.samples.items()))
    db.run("INSERT OR REPLACE INTO layout VALUES (?, ?, ?, ?)", key, samples, new.stage, json.dumps(new.template))


def take_stale(db: Database, limit: int) -> list[int]:
    return [number for (number,) in db.stream("SELECT capture FROM stale ORDER BY 1 LIMIT ?", limit)]


def forget_stale(db: Database, captures: list[int]) -> None:
    db.run(f"DELETE FROM stale WHERE capture IN ({', '.join('?' * len(captures))})", *captures)


def packed(digest: int, key: int, reading: PageContent) -> tuple[Any, ...]:
    """The row for `save`. It is far smaller than the reading."""
    markdown, text = (each.encode(errors="replace") for each in (reading.markdown, reading.text))
    heading, shingles, bands, gist = reading.sketch
    return (
        *(digest, key, reading.problem, reading.url, reading.language, reading.noise, isal_zlib.crc32(markdown)),
        *(heading, shingles, struct.pack(f"<{len(bands)}q", *bands), gist),
        *(isal_zlib.compress(each, 1) for each in (text, markdown)),
    )


def save(db: Database, row: tuple[Any, ...]) -> None:
    db.run(f"INSERT OR REPLACE INTO content VALUES ({', '.join('?' * len(row))})", *row)


def _sketch(heading: int, shingles: bytes, bands: bytes, gist: int | None) -> Sketch:
    return Sketch(heading, shingles, list(struct.unpack(f"<{len(bands) // 8}q", bands)), gist)


def edition(db: Database, digest: int) -> int | None:
    """A checksum of the Markdown."""
    found: int | None = value(db, "SELECT edition FROM content WHERE digest = ?", digest)
    return found


def summary(db: Database, digest: int) -> Summary | None:
    row = db.one("SELECT noise, heading, shingles, bands, gist FROM content WHERE digest = ?", digest)
    return Summary(row[0], _sketch(*row[1:])) if row else None


def reading(db: Database, digest: int) -> PageContent | None:
    row = db.one(
        """SELECT url, markdown, text, language, noise, problem, heading, shingles, bands, gist FROM content
        WHERE digest = ?""",
        digest,
    )
    if row is None:
        return None
    url, markdown, text, language, noise, problem, *sketch = row
    markdown, text = (isal_zlib.decompress(each).decode() for each in (markdown, text))
    return PageContent(url, markdown, text, language, noise, _sketch(*sketch), problem)


def text(db: Database, digest: int) -> PageText | None:
    row = db.one("SELECT text, language FROM content WHERE digest = ?", digest)
    return PageText(isal_zlib.decompress(row[0]).decode(), row[1]) if row else None


def unread(db: Database, digests: set[int]) -> set[int]:
    sql = "SELECT digest FROM batch WHERE NOT EXISTS (SELECT 1 FROM content WHERE content.digest = batch.digest)"
    return {digest for (digest,) in db.all(sql, batch=batch_of("digest", digests))} if digests else set()


def problem(db: Database, digest: int) -> str | None:
    found: str | None = value(db, "SELECT problem FROM content WHERE digest = ?", digest)
    return found


def set_aside(db: Database) -> SetAside | None:
    """Among the pages as they stand."""
    row = db.one(
        """SELECT count(*), min(page.url), problem FROM content CROSS JOIN page
        WHERE problem IS NOT NULL AND page.digest = content.digest"""
    )
    return SetAside(*row) if row and row[0] else None
