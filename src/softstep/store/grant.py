"""What is a worker given to do next? Call it inside the transaction of its commit."""

from collections import defaultdict
from random import randrange
from typing import NamedTuple

from softstep.model.commit import Ask, Commit, Grant
from softstep.model.frontier import LOW_TURN_EVERY, Task
from softstep.model.lease import RobotsFile
from softstep.model.recrawl import Planner, Recrawl
from softstep.model.states import Flag, Kind, State
from softstep.settings.table import Settings
from softstep.store.captures import changes, revisits
from softstep.store.captures.lost import LostBytes
from softstep.store.db import meta
from softstep.store.db.protocol import Database, batch_of
from softstep.store.db.schema import ERRAND
from softstep.store.frontier import aliases, cookies, priority, traps, urls
from softstep.store.frontier.robots import queue_robots_hops
from softstep.store.leases.hosts import Leases
from softstep.store.leases.rate import book

_ROBOTS = "robots.url, robots.host, text, redirect_to, error, tries, fresh_until - ?"


class Revisiting(NamedTuple):
    """What the store cannot work out for itself about pages that it has seen before."""

    read_gist: changes.GistReader
    plan: Planner
    recrawl: Recrawl | None


class Granter:
    def __init__(
        self,
        db: Database,
        leases: Leases,
        settings: Settings,
        revisiting: Revisiting | None,
        began: float,
        shared: bool,
        lost: LostBytes,
    ) -> None:
        self._db, self._leases, self._settings, self._revisiting, self._began = db, leases, settings, revisiting, began
        self._recrawl, self._shared = revisiting and revisiting.recrawl, shared
        self._lost, self._has_granted = lost, False

    def grant(self, ask: Ask, commit: Commit, now: float, present: list[int]) -> Grant:
        db, settings, worker = self._db, self._settings, self._leases.worker
        robots = self._moved_robots(ask.robots, now)
        limit_reached = settings.max_pages is not None and meta.tally(db, "pages") >= settings.max_pages
        more_due = self._queue_due(commit, now)
        totals = meta.totals(db)
        pending = State.QUEUED in totals or ERRAND in totals
        # Without a depth limit, exact depths are only for the record, and can wait for the end.
        more = (settings.max_depth is not None or not pending) and urls.pass_on_shorter_paths(db, settings.max_depth)
        more |= more_due
        owed = self._owed() if limit_reached else []
        if owed and len(present) > 1:
            ask = ask._replace(needed=(*ask.needed, *self._awaited_by_others()))
        hosts, surplus = self._leases.take(ask, now, present * self._shared, owed)
        pages = ask.pages
        if settings.max_pages is not None:
            pages = self._leases.reserve_pages(settings.max_pages, commit.pages, ask, len(present))
        watching = bool(self._recrawl and self._recrawl.watch)
        next_visit = revisits.next_due(db) if watching else None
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
        expired_before = now - self._recrawl.keep_s if self._recrawl and self._recrawl.keep_s else 0.0
        return Grant(
            hosts=hosts,
            tasks=changes.with_earlier(db, tasks, expired_before, self._lost),
            robots=robots,
            pages=pages,
            limit_reached=limit_reached,
            totals=totals,
            pending=pending or more,
            more_to_do=more,
            next_due=self._leases.next_due(now),
            cookies=cookies.load(db, (lease.record.name for lease in hosts if lease.record.server)),
            aliases=aliases.load(db, resolved),
            families=traps.load(db, resolved),
            surveys=[traps.survey(db, *family) for family in commit.judgements.surveys],
            raised=changes.with_earlier(db, priority.tasks_of(db, raised), expired_before, self._lost),
            owed=owed,
            next_visit_s=None if next_visit is None else next_visit - now,
            workers=len(present),
            leads=present[0] == worker,
            surplus=surplus,
            resolved_names=self._resolved_names(),
            slots=book(db, worker, len(present), settings.rate, ask.slots) if ask.slots and settings.rate else None,
        )

    def _queue_due(self, commit: Commit, now: float) -> bool:
        if not (self._revisiting and self._recrawl):
            return False
        db, settings = self._db, self._settings
        behind = revisits.catch_up(db, self._revisiting.plan)
        by = now if self._recrawl.watch else self._began
        revisits.bring_forward(db, commit.modified, by)
        # Under a page limit, revisits go ahead of the new URLs that it may never let through.
        more = revisits.queue_due(db, by, again_at=now + settings.max_interval, urgent=settings.max_pages is not None)
        return more or (behind and len(commit.captures) == 0)

    def _resolved_names(self) -> tuple[str, ...]:
        if self._has_granted:
            return ()
        self._has_granted = True
        sql = "SELECT name FROM host WHERE dns_error IS NULL AND addresses <> '' AND addresses < '~' LIMIT 16"
        return tuple(name for (name,) in self._db.all(sql))

    def _owed(self) -> list[int]:
        counted = f"state = {State.QUEUED} AND flags & {Flag.COUNTED} <> 0"
        return [host for (host,) in self._db.all(f"SELECT DISTINCT host FROM url WHERE {counted} LIMIT 1000")]

    def _awaited_by_others(self) -> list[int]:
        """Hosts on our servers that a robots.txt redirects to. Nobody else can ask them while we hold the server."""
        sql = f"""SELECT host.id FROM server CROSS JOIN host CROSS JOIN census
            WHERE server.owner = ? AND host.server = server.name AND host.due_at IS NOT NULL
            AND census.host = host.id AND census.state = {ERRAND} AND census.n > 0 AND EXISTS (SELECT 1 FROM url
                WHERE url.host = host.id AND url.state = {State.QUEUED} AND band <= 0 AND kind = {Kind.ROBOTS})"""
        return [host for (host,) in self._db.all(sql, self._leases.worker)]

    def _moved_robots(self, wanted: list[str], now: float) -> list[RobotsFile]:
        rows = self._db.all(
            f"SELECT {_ROBOTS} FROM batch CROSS JOIN robots WHERE robots.url = batch.url AND fresh_until > ?",
            now,
            now,
            batch=batch_of("url", wanted),
        )
        known = list(map(RobotsFile._make, rows))
        queue_robots_hops(self._db, sorted(set(wanted) - {file.url for file in known}))
        return known

    def _best_tasks(self, wanted: dict[int, int]) -> list[Task]:
        """Rows are not marked as taken: the lease on their host is what keeps others away."""
        by_count: dict[int, list[int]] = {}
        for host, count in wanted.items():
            by_count.setdefault(count, []).append(host)
        return [
            Task(*row)
            for count, hosts in by_count.items()
            for row in self._db.all(
                f"""SELECT {urls.TASK_COLUMNS}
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
        return [task for count, hosts in below.items() for task in priority.lower_tasks(self._db, hosts, count, turn)]
