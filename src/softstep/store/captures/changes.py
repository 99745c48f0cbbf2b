"""How does a page's new capture stand to its last?

An error says nothing about a page, so each capture is compared with the last one that did: its `basis`.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from softstep.model.cache_busters import has_cache_buster
from softstep.model.capture import GONE, Capture
from softstep.model.errors import OutageError, StorageError
from softstep.model.frontier import Task
from softstep.model.http import Head
from softstep.model.noise import Noise
from softstep.model.recrawl import Change, Earlier, form_of, same_gist
from softstep.model.states import Kind
from softstep.store.archive.storage import Storage
from softstep.store.captures import replay
from softstep.store.captures.lost import NOTHING_LOST, LostBytes
from softstep.store.db.protocol import Database, Rows, batch_of, value
from softstep.store.queries import last_good

_INHERITED = "size, links, crawlable, noindex, noise, content_type, title, canonical, inner_links, outer_links, gist"

GistReader = Callable[[Head, Iterator[bytes], "Basis"], str]


class Basis(NamedTuple):
    id: int
    url: str
    at: float
    status: int
    size: int
    content_type: str | None
    digest: str | None
    gist: str | None
    redirect_to: str | None
    noise: str | None = None


def with_earlier(
    db: Database, tasks: list[Task], expired_before: float = 0.0, lost: LostBytes = NOTHING_LOST
) -> list[Task]:
    """A page whose stored body has expired is asked for whole, or each 304 would give that body a reason to stay."""
    rows = db.all(
        f"""SELECT batch.id, c.id, c.status, CASE WHEN c.truncated IS NULL AND c.error IS NULL THEN c.digest END,
            c.etag, c.last_modified, body.at, body.warc, body.warc_offset + body.warc_length,
            coalesce(c.content_type, ''), c.usage, nullif(page.id, c.id), page.digest,
            coalesce(page.noise = '{Noise.VIEW}', false)
        FROM batch CROSS JOIN capture AS page CROSS JOIN capture AS c CROSS JOIN capture AS body
        WHERE page.id = {last_good.standing("batch.id")} AND page.kind <> {Kind.CHECK} AND {last_good.is_good("page")}
        AND c.id = coalesce(page.served, page.id) AND c.warc IS NOT NULL AND body.id = coalesce(c.original, c.id)""",
        batch=batch_of("id", {task.previous for task in tasks if task.previous}),
    )
    earlier = {}
    for latest, capture, status, digest, etag, last_modified, body_at, file, end, *rest in rows:
        can_confirm = body_at >= expired_before and not lost.include(file, end)
        etag, last_modified = (etag, last_modified) if can_confirm else (None, None)
        earlier[latest] = Earlier(capture, status, digest, etag, last_modified, *rest)
    return [task._replace(earlier=earlier.get(task.previous or 0)) for task in tasks] if earlier else tasks


def compare(
    db: Database, storage: Storage, captures: Sequence[Capture], read_gist: GistReader, *, recrawling: bool
) -> None:
    """Set each capture's `change`. A view that has not changed is still a view."""
    rows = db.all(
        """SELECT capture.id, url, at, status, size, content_type, digest, gist, redirect_to, noise
        FROM batch CROSS JOIN capture WHERE capture.id = batch.id""",
        batch=batch_of("id", {capture.basis for capture in captures if capture.basis and not capture.same}),
    )
    bases = {basis.id: basis for basis in map(Basis._make, rows)}
    for capture in captures:
        if capture.same or capture.retried or capture.kind >= Kind.CHECK or not capture.is_telling:
            continue
        if capture.last_rendering or (capture.served and not capture.basis and capture.previous):
            continue  # a rendering is compared only with a rendering
        basis, gone = bases.get(capture.basis or 0), capture.status in GONE
        if basis is None and capture.kind == Kind.ASSET and has_cache_buster(capture.url):
            continue  # its page names another on each visit
        if basis is None or basis.status in GONE:
            capture.change = Change.NEW if not gone and (basis or recrawling) else None
        elif gone:
            capture.change = Change.GONE
        elif capture.redirect_to or basis.redirect_to:
            capture.change = Change.CHANGED if capture.redirect_to != basis.redirect_to else None
        elif capture.digest != basis.digest and (
            not capture.gist or not same_gist(capture.gist, _gist(db, storage, basis, read_gist, like=capture.gist))
        ):
            capture.change = Change.CHANGED
        elif basis.noise == Noise.VIEW:
            capture.noise = basis.noise


def _gist(db: Database, storage: Storage, basis: Basis, read_gist: GistReader, *, like: str) -> str | None:
    """A first crawl spends nothing on gists, and a stored one may be of another form. Then the archive is read."""
    if basis.gist is None or form_of(basis.gist) != form_of(like):
        try:
            with replay.exchange(db, storage, basis.id) as (head, payload):
                return read_gist(head, payload, basis)
        except OutageError:
            raise
        except StorageError:
            pass
    return basis.gist


def inherit(db: Database, pairs: list[tuple[int, int]]) -> None:
    """An unchanged page is not parsed again. Its capture takes what was read from its basis."""
    changes = ", ".join(f"{name} = basis.{name}" for name in _INHERITED.split(", "))
    db.run(
        f"""UPDATE capture SET {changes}, server = coalesce(capture.server, basis.server),
            note = CASE WHEN capture.served IS NULL THEN basis.note ELSE capture.note END
        FROM batch CROSS JOIN capture AS basis WHERE capture.id = batch.id AND basis.id = batch.basis""",
        batch=Rows("id, basis", pairs),
    )


def version_at(db: Database, latest: int, at: float) -> int | None:
    """The page's last capture in the archive that was made by then."""
    number: int | None = latest
    while row := db.one("SELECT at, warc, previous FROM capture WHERE id = ?", number):
        made_at, file, previous = row
        if made_at <= at and file is not None:
            return number
        number = previous
    return None


def version_before(db: Database, capture: int) -> int | None:
    """The capture that stood for the page until this one came."""
    previous = value(
        db,
        """SELECT CASE WHEN c.served = c.previous THEN (SELECT previous FROM capture WHERE id = c.served)
        ELSE c.previous END FROM capture AS c WHERE c.id = ?""",
        capture,
    )
    return last_good.as_of(db, previous) if previous else None


def latest_change(db: Database, latest: int) -> int | None:
    """Of this capture and those before it, the last that was a change."""
    number: int | None = latest
    while row := db.one("SELECT change, previous FROM capture WHERE id = ?", number):
        change, previous = row
        if change:
            return number
        number = previous
    return None


def change_of(db: Database, capture: int) -> str | None:
    found: str | None = value(db, "SELECT change FROM capture WHERE id = ?", capture)
    return found


def count(db: Database, after: int = 0) -> dict[str, int]:
    """Of each kind, in the captures after that one."""
    return dict(db.all("SELECT change, count(*) FROM capture WHERE change IS NOT NULL AND id > ? GROUP BY 1", after))
