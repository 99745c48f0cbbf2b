"""What hooks have yielded: rows, and the labels (tag and data) of the links that they proposed.

A page's rows are written in the transaction that settles the page, in place of those that the same owners gave before.
"""

from collections.abc import Iterator, Mapping, Sequence

from softstep.model.commit import PageRows
from softstep.model.frontier import Label
from softstep.model.states import Flag, State
from softstep.store.db import meta
from softstep.store.db.protocol import Database, Rows, batch_of


def replace(db: Database, pages: Sequence[PageRows]) -> None:
    db.run(
        "DELETE FROM row WHERE (page, owner) IN (SELECT * FROM batch)",
        batch=Rows("page, owner", [(each.page, owner) for each in pages for owner in each.owners]),
    )
    if rows := [(each.page, each.at, *row) for each in pages for row in each.rows]:
        numbered = [(number, *row) for number, row in zip(meta.next_ids(db, "rows", len(rows)), rows, strict=True)]
        db.run("INSERT INTO row SELECT * FROM batch", batch=Rows("id, page, at, owner, data", numbered))


def drop_older(db: Database, owners: Sequence[str], last: int) -> None:
    db.run("DELETE FROM row WHERE id <= ? AND owner IN (SELECT * FROM batch)", last, batch=batch_of("owner", owners))


def attach(db: Database, labels: Sequence[Label], *, overwrite: bool = False) -> None:
    """The first label that a URL gets is the one that it keeps."""
    db.run(
        f"""UPDATE url SET label = batch.label, flags = flags & ~{Flag.LABELLED} FROM batch
        WHERE url.host = batch.host AND url.fp = batch.fp AND (url.label IS NULL OR ? AND url.label <> batch.label)""",
        overwrite,
        batch=Rows("host, fp, label", list({label.target: label for label in reversed(labels)}.values())),
    )


def labelled_late(db: Database, limit: int) -> dict[int, str]:
    """Pages that were fetched before their label came, so that their hooks have not seen it."""
    rows = db.all(
        f"""SELECT id, label FROM url WHERE label IS NOT NULL AND flags & {Flag.LABELLED} = 0
        AND state = {State.FETCHED} LIMIT ?""",
        limit,
    )
    return dict(rows)


def redirects(db: Database, pages: Sequence[int]) -> dict[int, str]:
    """Where those of `pages` that are redirects lead."""
    rows = db.all(
        """SELECT url.id, redirect_to FROM batch CROSS JOIN url CROSS JOIN capture
        WHERE url.id = batch.id AND capture.id = url.capture AND redirect_to IS NOT NULL""",
        batch=batch_of("id", pages),
    )
    return dict(rows)


def mark_labelled(db: Database, seen: Mapping[int, str]) -> None:
    """Unless a page has been given yet another label meanwhile."""
    db.run(
        f"""UPDATE url SET flags = flags | {Flag.LABELLED} FROM batch
        WHERE url.id = batch.id AND url.label = batch.label""",
        batch=Rows("id, label", list(seen.items())),
    )


def stored(db: Database, owner: str | None = None, since: float = 0.0) -> Iterator[str]:
    """As JSON, in the order that they were yielded. Read in steps, so that a slow reader holds no snapshot open."""
    after = 0
    while rows := list(db.stream("SELECT id, owner, at, data FROM row WHERE id > ? ORDER BY id LIMIT 256", after)):
        after = max(number for number, *_ in rows)
        yield from (data for _, by, at, data in rows if owner in (None, by) and at >= since)
