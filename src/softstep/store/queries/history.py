"""What has a URL been over time? For readers that put a site together as it was."""

from collections.abc import Iterator
from typing import NamedTuple

from softstep.model.states import Flag, Kind
from softstep.store.db.protocol import Database
from softstep.store.queries import last_good
from softstep.store.queries.lookup import last_capture, steps

_STEP = 2000


class Visit(NamedTuple):
    """A good capture that is in the archive."""

    id: int
    at: float
    warc: int


class Answer(NamedTuple):
    url: str
    content_type: str | None
    is_page: int
    is_seed: int


def visits(db: Database, latest: int) -> Iterator[Visit]:
    """Newest first. A rendering comes before the served page that it has its time from."""
    sql = f"SELECT previous, {last_good.is_good('c')}, id, at, warc FROM capture AS c WHERE id = ?"
    number: int | None = latest
    while number and (row := db.one(sql, number)):
        number, is_good, *fields = row
        if is_good and (visit := Visit(*fields)).warc is not None:
            yield visit


def visit(db: Database, capture: int) -> Visit | None:
    row = db.one("SELECT id, at, warc FROM capture WHERE id = ? AND warc IS NOT NULL", capture)
    return Visit(*row) if row else None


def answers(db: Database) -> Iterator[list[Answer]]:
    """Each 2xx in the archive, in the order of fetching, some at a time."""
    sql = f"""SELECT page.url, c.content_type, page.kind = {Kind.PAGE} OR c.kind = {Kind.PAGE},
            page.flags & {Flag.SEED}
        FROM capture AS c CROSS JOIN url AS page
        WHERE c.id > ? AND c.id <= ? AND page.id = c.page AND c.status < 300 AND c.warc IS NOT NULL ORDER BY c.id"""
    for step in steps(last_capture(db), _STEP):
        yield list(map(Answer._make, db.stream(sql, *step)))


def is_glance(db: Database, capture: int) -> bool:
    """Whether it only asked if a link works."""
    return db.one(f"SELECT 1 FROM capture WHERE id = ? AND kind = {Kind.CHECK}", capture) is not None


class Listing(NamedTuple):
    """What a sitemap must know of a capture beyond its row."""

    is_indexable: int
    last_modified: str | None


def listing(db: Database, capture: int) -> Listing | None:
    row = db.one(f"SELECT noindex = 0 AND kind = {Kind.PAGE}, last_modified FROM capture WHERE id = ?", capture)
    return Listing(*row) if row else None
