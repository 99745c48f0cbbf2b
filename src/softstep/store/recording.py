"""In what order do a batch's results enter the database?

All of it is one transaction. The order matters only where a write reads what an earlier one wrote.
"""

from softstep.model.commit import Commit
from softstep.settings.table import Settings
from softstep.store.captures import hook_rows, problems
from softstep.store.captures.write import CaptureWriter
from softstep.store.db import meta
from softstep.store.db.protocol import Database, Rows, batch_of
from softstep.store.frontier import aliases, cookies, priority, redirect_loops, traps, urls
from softstep.store.frontier.robots import save_robots
from softstep.store.leases.hosts import save_hosts


def record(
    db: Database, commit: Commit, capture_writer: CaptureWriter, settings: Settings, worker: int, now: float
) -> None:
    # Captures come first, because each URL's outcome names its new capture.
    urls.settle(db, commit.outcomes, capture_writer.record(db))
    problems.record(db, commit.captures)
    problems.forget(db, urls.reopen(db, commit.reopened))
    # Links come after outcomes. A link can undo a skip or a parking of this same batch, which an outcome that was
    # written later would put back.
    urls.offer(db, commit.found, settings.max_queue_per_host or 1 << 62)
    # These change URLs that the links may only just have added.
    hook_rows.attach(db, commit.labels)
    priority.move_up(db, commit.raises)
    if commit.ranking:
        priority.apply(db, commit.ranking)
    # These read the new captures and outcomes, and queue some URLs again: out of a redirect loop, or because the
    # verdict, the alias or the robots.txt that held them back has changed.
    problems.record_loops(db, redirect_loops.resolve_loops(db, commit.captures))
    traps.apply(db, commit.judgements)
    aliases.save(db, commit.judgements.aliases)
    aliases.find_mirrors(db, commit.judgements.likenesses)
    aliases.release_what_originals_lack(db, commit.outcomes, commit.captures)
    save_robots(db, commit.robots, now)
    _record_in_any_order(db, commit, worker, now)


def _record_in_any_order(db: Database, commit: Commit, worker: int, now: float) -> None:
    save_hosts(db, commit.hosts, now)
    hook_rows.replace(db, commit.rows)
    cookies.save(db, commit.cookies)
    db.run(
        "INSERT INTO trusted SELECT * FROM batch WHERE true ON CONFLICT DO NOTHING",
        batch=batch_of("address", commit.trusted),
    )
    if moves := commit.moved_roots:
        numbered = zip(moves, meta.next_ids(db, "root_moves", len(moves)), strict=True)
        db.run(
            "INSERT INTO root_move SELECT * FROM batch",
            batch=Rows("old, new, id, worker", [(*move, number, worker) for move, number in numbered]),
        )
    meta.add_notices(db, commit.notices)
    meta.add(db, {"pages": commit.pages})
