"""How does a page's rendering take the place of its served bytes?

A page that waits for the browser is queued with the flag RENDER, and is then read from the archive. Its rendering is a
capture of its own, which names the served one and has its time, so that a prune takes both or neither. The served one
becomes a *shell*, which stays in the page's history and is no page to readers.
"""

from collections.abc import Sequence

from softstep.model import media
from softstep.model.capture import Capture, Reread
from softstep.model.frontier import RENDER_AHEAD
from softstep.model.states import Flag, Kind, Problem, State
from softstep.store.captures import problems
from softstep.store.db.protocol import Database, Rows, batch_of, value

_STEP_ROWS = 20_000
_READ = "title, noise, canonical, usage, links, crawlable, inner_links, outer_links, redirect_to"
_OF_RENDERING = (Problem.RENDER_CUT, Problem.RENDER_REFUSED)


def supersede(db: Database, own: Sequence[tuple[int, Capture]]) -> None:
    """A page that had no rendering to be compared with keeps the change that its served bytes showed."""
    db.run(
        """UPDATE capture SET change = shell.change FROM batch CROSS JOIN capture AS shell
        WHERE capture.id = batch.id AND shell.id = batch.served""",
        batch=Rows("id, served", [(number, each.served) for number, each in own if not each.basis]),
    )
    db.run(
        f"""UPDATE capture SET kind = {Kind.SHELL}, change = NULL, duplicate_of = NULL
        WHERE id IN (SELECT id FROM batch)""",
        batch=batch_of("id", [each.served for _, each in own]),
    )


def record_rereads(db: Database, rereads: Sequence[Reread]) -> None:
    read, names = [each for each in rereads if each.is_read], _READ.split(", ")
    db.run(
        f"""UPDATE capture SET {", ".join(f"{name} = batch.{name}" for name in [*names, "kind", "noindex"])},
            basis = CASE WHEN status = 200 AND truncated IS NULL THEN NULL ELSE basis END
        FROM batch WHERE capture.id = batch.id""",
        batch=Rows(
            f"id, kind, noindex, {_READ}",
            [(n, +c.kind, +c.noindex, *(getattr(c, name) for name in names)) for n, c, _ in read],
        ),
    )
    db.run(
        "UPDATE capture SET note = batch.note FROM batch WHERE capture.id = batch.id",
        batch=Rows("id, note", [(each.id, each.capture.note) for each in rereads]),
    )
    unread = {each.capture.page or 0: each.capture.findings for each in rereads if not each.is_read}
    problems.forget(db, list(unread), _OF_RENDERING)
    problems.add(db, {page: found for page, found in unread.items() if found})
    problems.record(db, [each.capture for each in read])


def restore_shells(db: Database, pages: Sequence[int], going: Sequence[int]) -> None:
    """Those of these pages whose latest capture is a shell have lost its rendering. They wait for another."""
    rows = db.all(
        f"""SELECT url.id, c.id FROM batch CROSS JOIN url CROSS JOIN capture AS c
        WHERE url.id = batch.id AND c.id = url.capture AND c.kind = {Kind.SHELL}""",
        batch=batch_of("id", pages),
    )
    if shells := {page: shell for page, shell in rows if shell not in going}:
        sql = f"UPDATE capture SET kind = {Kind.PAGE} WHERE id IN (SELECT id FROM batch)"
        db.run(sql, batch=batch_of("id", list(shells.values())))
        _queue(db, list(shells), Flag.UNREAD)


def queue_stored(db: Database) -> None:
    """Have each stored page that has no rendering considered for one. Call it while no worker runs."""
    for start in range(0, value(db, "SELECT coalesce(max(id), 0) FROM url"), _STEP_ROWS):
        rows = db.all(
            f"""SELECT url.id FROM url CROSS JOIN capture AS c WHERE url.id > ? AND url.id <= ? AND c.id = url.capture
            AND url.kind = {Kind.PAGE} AND c.status = 200 AND c.content_type IN {tuple(sorted(media.HTML))}
            AND c.served IS NULL AND c.warc IS NOT NULL""",
            *(start, start + _STEP_ROWS),
        )
        with db.transaction():
            _queue(db, [page for (page,) in rows])


def queue_incomplete(db: Database) -> None:
    """Those that were cut short, or lacked something that may have come since. Call it while no worker runs."""
    after = 0
    while rows := db.all(
        f"""SELECT url FROM problem WHERE url > ? AND (kind = '{Problem.RENDER_CUT}' AND cause IN ('time', 'crash')
        OR kind = '{Problem.RENDER_REFUSED}' AND cause <> 'method') ORDER BY url LIMIT {_STEP_ROWS}""",
        after,
    ):
        with db.transaction():
            _queue(db, pages := [page for (page,) in rows])
        after = max(pages)


def _queue(db: Database, pages: list[int], flags: int = 0) -> None:
    db.run(
        f"""UPDATE url SET state = {State.QUEUED}, tries = 0, band = band - {RENDER_AHEAD},
            flags = flags | {Flag.RENDER | Flag.COUNTED | Flag.STORED | flags}
        WHERE id IN (SELECT id FROM batch) AND state = {State.FETCHED}""",
        batch=batch_of("id", pages),
    )
