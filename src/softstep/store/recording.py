"""In what order do a batch's results enter the database?

All of it is one transaction. First comes whatever concerns the worker's own hosts, which other workers need not wait
for, and then the captures, whose ids are given out one commit at a time. Otherwise the order matters only where a
write reads what an earlier one wrote.
"""

from collections.abc import Callable

from softstep.model.commit import Commit
from softstep.settings.table import Settings
from softstep.store.captures import hook_rows, problems
from softstep.store.captures.write import CaptureWriter
from softstep.store.db import meta
from softstep.store.db.protocol import Database, Rows, batch_of
from softstep.store.frontier import aliases, cookies, redirect_loops, traps, urls
from softstep.store.frontier.robots import save_robots
from softstep.store.inbox.delivery import Delivery
from softstep.store.inbox.messages import Kind
from softstep.store.leases.hosts import save_hosts


def record(
    db: Database, commit: Commit, capture_writer: CaptureWriter, settings: Settings, worker: int, now: float
) -> None:
    """All at once, while no worker runs."""
    delivery = Delivery(db, settings)
    add_hosts(db, commit)
    record_frontier(db, commit, delivery, lambda: delivery.send_links(commit.found), now)
    record_captures(db, commit, delivery, capture_writer, worker)


def add_hosts(db: Database, commit: Commit) -> None:
    urls.add_hosts(db, {link.host: link.host_name for links in (commit.found, commit.needs) for link in links})


def record_frontier(
    db: Database, commit: Commit, delivery: Delivery, merge_links: Callable[[], None], now: float
) -> None:
    judgements = commit.judgements
    urls.settle(db, commit.outcomes)
    problems.record(db, commit.captures)
    if commit.rereads:
        from softstep.store.captures.renderings import record_rereads

        record_rereads(db, commit.rereads)
    save_robots(db, commit.robots, now)
    # Links come after outcomes. A link can undo a skip or a parking of this same batch, which an outcome that was
    # written later would put back.
    merge_links()
    # These change URLs that the links may only just have added.
    delivery.send(Kind.LABEL, commit.labels)
    delivery.send_raises(commit.raises)
    delivery.send(Kind.NEED, commit.needs)
    # These queue some URLs again, because the verdict or the alias that held them back has changed.
    traps.apply(db, judgements)
    delivery.send(Kind.PAGES_FOLDER, [traps.PagesFolder(url.host_id, url.href) for url in judgements.folders_of_pages])
    aliases.save(db, judgements.aliases)
    save_hosts(db, commit.hosts, now)
    cookies.save(db, commit.cookies)
    db.defer(
        "INSERT INTO trusted SELECT * FROM batch WHERE true ON CONFLICT DO NOTHING",
        batch=batch_of("address", commit.trusted),
    )
    meta.add_notices(db, commit.notices)
    meta.add(db, {"pages": commit.pages})


def record_captures(
    db: Database, commit: Commit, delivery: Delivery, writer: CaptureWriter, worker: int, *, reconciling: bool = False
) -> None:
    """`reconciling` is for a crawl with other workers."""
    aliases.find_mirrors(db, commit.judgements.likenesses)
    db.serialize()
    if reconciling:
        writer.reconcile(db)
    urls.point_to(db, writer.record(db))
    problems.forget(db, urls.reopen(db, commit.reopened))
    traps.mark_views(db, commit.judgements.views)
    for circle in redirect_loops.closed_by(db, commit.captures):
        if isinstance(circle, redirect_loops.SecondTry):
            delivery.send(Kind.SECOND_TRY, [circle])
        else:
            delivery.send(Kind.LOOP, circle)
    delivery.send(Kind.LET_THROUGH, aliases.what_originals_lack(db, commit.outcomes, commit.captures))
    hook_rows.replace(db, commit.rows)
    if moves := commit.moved_roots:
        numbered = zip(moves, meta.next_ids(db, "root_moves", len(moves)), strict=True)
        db.run(
            "INSERT INTO root_move SELECT * FROM batch",
            batch=Rows("old, new, id, worker", [(*move, number, worker) for move, number in numbered]),
        )
