"""A shorter path to a fetched page was found. How do the pages below it come to hear of that?

The page is noted in `shallower`. Its links are then shortened, which notes those that are fetched in their turn.
"""

from collections.abc import Sequence
from typing import NamedTuple

from softstep.model.capture import unpack_links
from softstep.model.states import State
from softstep.store.db.protocol import Database, Rows, batch_of
from softstep.store.frontier.holding import Holding

_PAGES_PER_STEP = 200


class Shortcut(NamedTuple):
    host: int
    fp: int
    depth: int
    source: int


def are_untold(db: Database) -> bool:
    return db.one("SELECT 1 FROM shallower") is not None


def take_pages(db: Database, holding: Holding) -> list[int]:
    """Some of those whose links have yet to hear. Give them to `shortcuts` in the same transaction."""
    rows = db.all(
        f"""SELECT * FROM (SELECT url, (SELECT host FROM url WHERE id = shallower.url) AS host FROM shallower) AS page
        WHERE {holding.may_hold("page.host")} LIMIT {_PAGES_PER_STEP}"""
    )
    held = holding.hold({host for _, host in rows})
    pages = [page for page, host in rows if host in held]
    db.run("DELETE FROM shallower WHERE url IN (SELECT id FROM batch)", batch=batch_of("id", pages))
    return pages


def shortcuts(db: Database, pages: Sequence[int]) -> list[Shortcut]:
    best: dict[tuple[int, int], tuple[int, int]] = {}
    for page in pages:
        row = db.one(
            """SELECT url.host, depth + CASE WHEN redirect_to IS NULL THEN 1 ELSE 0 END, inner_links, outer_links
            FROM url JOIN capture ON capture.id = url.capture WHERE url.id = ?""",
            page,
        )
        if row:
            host, depth, inner_links, outer_links = row
            for target in unpack_links(host, inner_links, outer_links):
                best[target] = min(best.get(target, (depth, page)), (depth, page))
    return [Shortcut(*target, *path) for target, path in best.items()]


def shorten(db: Database, paths: Sequence[Shortcut], max_depth: int | None) -> None:
    best = {(path.host, path.fp): path for path in sorted(paths, reverse=True)}
    db.run(
        f"""UPDATE url SET depth = batch.depth, source = batch.source,
            state = CASE WHEN state = {State.DEPTH} AND batch.depth <= ? THEN {State.QUEUED} ELSE state END
        FROM batch WHERE url.host = batch.host AND url.fp = batch.fp AND url.depth > batch.depth""",
        1 << 30 if max_depth is None else max_depth,
        batch=Rows("host, fp, depth, source", sorted(best.values())),
    )
