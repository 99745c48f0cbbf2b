"""One worker's dealings with the store: hand over results and get more work, in one transaction.

The archive is written and made durable first. So whatever the database says is stored, is stored.
"""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from random import randrange
from typing import NamedTuple

from softstep.model.errors import StorageError, storage_failure
from softstep.model.history import Planner, Recrawl
from softstep.model.reasons import Flag, State
from softstep.model.settings import Settings
from softstep.model.version import __version__
from softstep.model.work import LOW_TURN_EVERY, Ask, Commit, Grant, RobotsFile, Task
from softstep.store import (
    aliases,
    archive,
    bands,
    cookies,
    facts,
    families,
    frontier,
    leases,
    pruning,
    redirects,
    revisions,
    rows,
    schedule,
)
from softstep.store.captures import Filing
from softstep.store.database import Batch, Database, batch_of
from softstep.store.schema import ERRAND

_REVIVE_EVERY_S = 300.0
_ROBOTS = "robots.url, robots.host, text, redirect_to, error, tries, fresh_until - ?"


class Revisiting(NamedTuple):
    """What the store cannot work out for itself about pages that it has seen before."""

    read_gist: revisions.GistReader
    plan: Planner
    recrawl: Recrawl | None


class Session:
    """For one thread at a time."""

    def __init__(
        self, db: Database, archive_folder: Path, settings: Settings, revisiting: Revisiting | None = None
    ) -> None:
        self._db, self._settings, self._revisiting = db, settings, revisiting
        self._recrawl = revisiting and revisiting.recrawl
        self._began = db.now()
        with db.transaction():
            self._leases = leases.Leases(db)
        about = {"software": f"softstep/{__version__}", "robots": "obey", "http-header-user-agent": settings.agent}
        if settings.contact:
            about["operator"] = settings.contact
        self._writer = archive.ArchiveWriter(archive_folder, self._leases.worker, settings.warc_size, about)
        archive.sweep(db, archive_folder)
        keep_s = self._recrawl.keep_s if self._recrawl else None
        self._keeper = None if keep_s is None else pruning.Keeper(db, self._writer, keep_s)
        self._news = facts.tally(db, "news")
        self._revive_at = db.now() + _REVIVE_EVERY_S

    def sync(self, commit: Commit, ask: Ask) -> Grant:
        db, filing = self._db, Filing(commit.captures)
        # Never between filing and recording, when a revisit names an original and the database does not know it yet.
        still_pruning = self._keeper is not None and self._keeper.step()
        if self._revisiting:
            folder, read_gist = self._writer.folder, self._revisiting.read_gist
            revisions.compare(db, folder, commit.captures, read_gist, recrawling=bool(self._recrawl))
        try:
            filing.archive(db, self._writer)
        except OSError as error:
            raise storage_failure(self._writer.folder, error) from error
        with db.transaction():
            now = db.now()
            self._leases.renew(now)
            self._record(commit, filing, now)
            return self._grant(ask, commit, now, still_pruning)

    def _record(self, commit: Commit, filing: Filing, now: float) -> None:
        db = self._db
        self._writer.commit_lengths(db)
        frontier.settle(db, commit.outcomes, filing.record(db))
        frontier.offer(db, commit.found, self._settings.max_queue_per_host or 1 << 62)
        rows.replace(db, commit.rows)
        rows.attach(db, commit.labels)
        bands.move_up(db, commit.raises)
        if commit.ranking:
            bands.apply(db, commit.ranking)
        redirects.resolve_loops(db, commit.captures)
        families.apply(db, commit.judgements)
        aliases.save(db, commit.judgements.aliases)
        aliases.find_mirrors(db, commit.judgements.likenesses)
        aliases.release_what_originals_lack(db, commit.outcomes, commit.captures)
        frontier.save_robots(db, commit.robots, now)
        db.run(
            "INSERT INTO trusted SELECT * FROM batch WHERE true ON CONFLICT DO NOTHING",
            batch=batch_of("address", commit.trusted),
        )
        cookies.save(db, commit.cookies)
        db.run("INSERT INTO root_move SELECT * FROM batch", batch=Batch("old, new", commit.moved_roots))
        facts.add_notices(db, commit.notices)
        facts.add(db, {"pages": commit.pages, "elapsed_ms": round(commit.elapsed_s * 1000)})
        self._leases.save(commit.hosts, now)
        self._leases.release(commit.releases, now)

    def _grant(self, ask: Ask, commit: Commit, now: float, still_pruning: bool) -> Grant:
        db, settings = self._db, self._settings
        leases.evict_expired(db, self._writer.folder, settings, now)
        if now >= self._revive_at:
            self._revive_at = now + _REVIVE_EVERY_S
            leases.revive_deferred(db, rested_by=now, ready_by=now)
        robots = self._moved_robots(ask.robots, now)
        pages, limit_reached = ask.pages, False
        if settings.max_pages is not None:
            pages, limit_reached = self._leases.reserve_pages(settings.max_pages, commit.pages, ask.pages)
        more_due = self._queue_due(commit, now)
        totals = facts.totals(db)
        pending = State.QUEUED in totals or ERRAND in totals
        # Without a depth limit, exact depths are only for the record, and can wait for the end.
        more = (settings.max_depth is not None or not pending) and frontier.pass_on_shorter_paths(
            db, settings.max_depth
        )
        more |= more_due
        owed = self._owed() if limit_reached else []
        hosts = self._leases.take(ask._replace(needed=(*ask.needed, *owed)), now)
        watching = bool(self._recrawl and self._recrawl.watch)
        next_visit = schedule.next_due(db) if watching else None
        resolved = [lease.record.id for lease in hosts if lease.record.server]
        robots += map(
            RobotsFile._make,
            db.all(
                f"SELECT {_ROBOTS} FROM batch CROSS JOIN robots WHERE robots.host = batch.id",
                now,
                batch=batch_of("id", resolved),
            ),
        )
        wanted = ask.refills | dict.fromkeys(resolved, ask.tasks_per_host)
        tasks = self._best_tasks(wanted)
        if settings.order == "priority":
            tasks += self._lower_tasks(wanted, tasks)
        raised = [each for each in commit.raises if each.host not in wanted and self._leases.holds(each.host)]
        news, self._news = families.news(db, self._news)
        return Grant(
            hosts=hosts,
            tasks=revisions.with_earlier(db, tasks),
            robots=robots,
            pages=pages,
            limit_reached=limit_reached,
            totals=totals,
            pending=pending or more,
            more_to_do=more or still_pruning,
            next_due=self._leases.next_due(now),
            cookies=cookies.load(db, (lease.record.name for lease in hosts if lease.record.server)),
            aliases=aliases.load(db, resolved),
            families=families.load(db, resolved),
            family_news=news,
            surveys=[families.survey(db, *family) for family in commit.judgements.surveys],
            raised=revisions.with_earlier(db, bands.tasks_of(db, raised)),
            owed=owed,
            next_visit_s=None if next_visit is None else next_visit - now,
        )

    def _queue_due(self, commit: Commit, now: float) -> bool:
        if not (self._revisiting and self._recrawl):
            return False
        db, settings = self._db, self._settings
        behind = schedule.catch_up(db, self._revisiting.plan)
        by = now if self._recrawl.watch else self._began
        schedule.bring_forward(db, commit.modified, by)
        # Under a page limit, revisits go ahead of the new URLs that it may never let through.
        more = schedule.queue_due(db, by, again_at=now + settings.max_interval, urgent=settings.max_pages is not None)
        return more or (behind and len(commit.captures) == 0)

    def _owed(self) -> list[int]:
        paid_for = f"state = {State.QUEUED} AND flags & {Flag.COUNTED} <> 0"
        return [host for (host,) in self._db.all(f"SELECT DISTINCT host FROM url WHERE {paid_for} LIMIT 1000")]

    def _moved_robots(self, wanted: list[str], now: float) -> list[RobotsFile]:
        known = self._db.all(
            f"SELECT {_ROBOTS} FROM batch CROSS JOIN robots WHERE robots.url = batch.url AND fresh_until > ?",
            now,
            now,
            batch=batch_of("url", wanted),
        )
        frontier.queue_robots_hops(self._db, sorted(set(wanted) - {row[0] for row in known}))
        return [RobotsFile(*row) for row in known]

    def _best_tasks(self, wanted: dict[int, int]) -> list[Task]:
        """Rows are not marked as taken: the lease on their host is what keeps others away."""
        by_count: dict[int, list[int]] = {}
        for host, count in wanted.items():
            by_count.setdefault(count, []).append(host)
        return [
            Task(*row)
            for count, hosts in by_count.items()
            for row in self._db.all(
                f"""SELECT {frontier.TASK_COLUMNS}
                FROM batch CROSS JOIN url LEFT JOIN url AS parent ON parent.id = url.source
                WHERE url.id IN (SELECT id FROM url AS queued WHERE host = batch.id AND state = {State.QUEUED}
                                 ORDER BY band, depth, id LIMIT ?)""",
                count,
                batch=batch_of("id", hosts),
            )
        ]

    def _lower_tasks(self, wanted: dict[int, int], best: list[Task]) -> list[Task]:
        """A few more for each full slice, from the bands that it does not reach."""
        taken, below = defaultdict[int, list[int]](list), defaultdict[int, list[tuple[int, int]]](list)
        for task in best:
            taken[task.host].append(task.band)
        for host, its_bands in taken.items():
            if len(its_bands) >= wanted[host]:
                below[max(wanted[host] // LOW_TURN_EVERY, 1)].append((host, max(its_bands)))
        turn = randrange(1 << 20)
        return [task for count, hosts in below.items() for task in bands.lower_tasks(self._db, hosts, count, turn)]

    def close(self) -> None:
        """Give back whatever is still held, and cut the archive to what was committed."""
        db = self._db
        with suppress(OSError):
            self._writer.close()
        # If the storage is broken, the next run does the same.
        with suppress(StorageError):
            if self._keeper:
                self._keeper.close()
            archive.recover(db, self._writer.folder, self._leases.worker)
            with db.transaction():
                leases.evict(db, self._leases.worker, self._writer.folder, self._settings, silent_since=db.now())
