"""What does `derived.db` hold of each page? One row, for the latest capture taken in. Only originals are in bands."""

import struct
from collections import Counter
from typing import NamedTuple

from softstep.model.noise import Marks, Noise
from softstep.store.db.protocol import Database

_PER_BAND = 4
_CANDIDATES = 8
_NEIGHBOURS = 12


class Page(NamedTuple):
    id: int
    capture: int
    host: int
    fp: int
    digest: int
    rank: int
    canonical: int | None
    heading: int
    gist: int | None
    noise: str | None
    original: int | None
    url: str
    bands: bytes
    shingles: bytes
    """Empty if it is not to be compared."""


def pack_bands(bands: list[int]) -> bytes:
    return struct.pack(f"<{len(bands)}q", *bands)


def _bands(page: Page) -> tuple[tuple[int, ...], str]:
    count = len(page.bands) // 8
    return struct.unpack(f"<{count}q", page.bands), ", ".join(["(?)"] * count)


def page(db: Database, number: int) -> Page | None:
    row = db.one("SELECT * FROM page WHERE id = ?", number)
    return Page(*row) if row else None


def page_at(db: Database, fp: int) -> Page | None:
    row = db.one("SELECT * FROM page WHERE fp = ?", fp)
    return Page(*row) if row else None


def best_with(db: Database, digest: int) -> Page | None:
    """Among the pages with these bytes."""
    row = db.one("SELECT * FROM page WHERE digest = ? ORDER BY rank LIMIT 1", digest)
    return Page(*row) if row else None


def confirm(db: Database, number: int, capture: int) -> None:
    """A later capture has the same bytes."""
    db.run("UPDATE page SET capture = ? WHERE id = ?", capture, number)


def withdraw(db: Database, old: Page) -> list[int]:
    """It is no original and no near copy for now. Gives its own copies, which are to be placed again."""
    _leave_bands(db, old)
    db.run("UPDATE page SET original = NULL WHERE id = ?", old.id)
    return release_copies(db, old.id)


def add(db: Database, new: Page) -> None:
    db.run(f"INSERT INTO page VALUES ({', '.join('?' * len(new))})", *new)


def remove(db: Database, number: int) -> None:
    db.run("DELETE FROM not_found WHERE page = ?", number)
    if old := page(db, number):
        _leave_bands(db, old)
        db.run("DELETE FROM page WHERE id = ?", number)


def _leave_bands(db: Database, old: Page) -> None:
    keys, values = _bands(old)
    if keys:
        db.run(f"DELETE FROM band WHERE page = ? AND key IN (VALUES {values})", old.id, *keys)


def make_original(db: Database, new: Page) -> None:
    keys, values = _bands(new)
    db.run(f"INSERT OR IGNORE INTO band SELECT column1, ? FROM (VALUES {values})", new.id, *keys)


def make_copy(db: Database, copy: Page, original: int) -> None:
    _leave_bands(db, copy)
    db.run("UPDATE page SET original = ? WHERE id = ? OR original = ?", original, copy.id, copy.id)


def release_copies(db: Database, original: int) -> list[int]:
    copies = [number for (number,) in db.stream("SELECT id FROM page WHERE original = ? ORDER BY capture", original)]
    db.run("UPDATE page SET original = NULL WHERE original = ?", original)
    return copies


def naming_as_canonical(db: Database, fp: int) -> list[int]:
    return [number for (number,) in db.stream("SELECT id FROM page WHERE canonical = ? ORDER BY id", fp)]


def candidates(db: Database, new: Page) -> list[Page]:
    """The originals that share the most bands with it. A crowded band gives only its newest."""
    met = Counter[int]()
    keys, _ = _bands(new)
    for key in keys:
        rows = db.stream("SELECT page FROM band WHERE key = ? ORDER BY page DESC LIMIT ?", key, _PER_BAND)
        met.update(number for (number,) in rows if number != new.id)
    return [found for number, _ in met.most_common(_CANDIDATES) if (found := page(db, number))]


def neighbours(db: Database, of: Page) -> list[tuple[int, bytes]]:
    """The headings and shingles of its host's first pages, and of those fetched around it."""
    select = "SELECT * FROM (SELECT digest, heading, shingles FROM page WHERE host = ?1 AND capture {} LIMIT ?3)"
    ranges = ("> 0 ORDER BY capture", "< ?2 ORDER BY capture DESC", "> ?2 ORDER BY capture")
    rows = db.stream(" UNION ".join(map(select.format, ranges)), of.host, of.capture, _NEIGHBOURS)
    return [(heading, shingles) for _, heading, shingles in rows if shingles]


def add_not_found(db: Database, host: int, gist: int, number: int) -> None:
    db.run("INSERT OR IGNORE INTO not_found VALUES (?, ?, ?)", host, gist, number)


def unread(db: Database, after: int, limit: int) -> list[int]:
    return [
        number
        for (number,) in db.stream("SELECT capture FROM unread WHERE capture > ? ORDER BY 1 LIMIT ?", after, limit)
    ]


def is_unread(db: Database, capture: int) -> bool:
    return db.one("SELECT 1 FROM unread WHERE capture = ?", capture) is not None


def set_unread(db: Database, capture: int, is_unread: bool) -> None:
    db.run("INSERT OR IGNORE INTO unread VALUES (?)" if is_unread else "DELETE FROM unread WHERE capture = ?", capture)


def marks(db: Database, number: int, capture: int) -> Marks | None:
    row = db.one(
        """SELECT page.noise, first.url,
            nullif((SELECT url FROM page AS same WHERE same.digest = page.digest ORDER BY rank LIMIT 1), page.url),
            EXISTS (SELECT 1 FROM not_found WHERE not_found.host = page.host AND not_found.gist = page.gist)
        FROM page LEFT JOIN page AS first ON first.id = page.original WHERE page.id = ? AND page.capture = ?""",
        number,
        capture,
    )
    if row is None:
        return None
    noise, original, same_as, reads_as_not_found = row
    noise = noise or (Noise.SOFT_404.value if reads_as_not_found else None)
    return Marks(noise, None if noise else original, same_as)
