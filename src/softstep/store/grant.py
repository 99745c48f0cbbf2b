"""What is a worker given to do next?

Hosts, pages and slots are claimed in the transaction of its commit. All else is read afterwards, when nobody waits.
"""

from collections import defaultdict
from random import randrange
from typing import NamedTuple

from softstep.model.commit import Ask, Commit, Grant
from softstep.model.frontier import LOW_TURN_EVERY, URGENT_BAND, Task
from softstep.model.lease import RobotsFile, Slots
from softstep.model.recrawl import Planner, Recrawl
from softstep.model.states import Flag, Kind, State
from softstep.settings.table import Settings
from softstep.store.captures import changes, revisits
from softstep.store.captures.lost import LostBytes
from softstep.store.db import meta
from softstep.store.db.protocol import Database, batch_of
from softstep.store.db.schema import ERRAND
from softstep.store.frontier import aliases, cookies, depths, priority, traps, urls
from softstep.store.frontier.robots import Hop, missing
from softstep.store.inbox import messages
from softstep.store.inbox import table as inbox
from softstep.store.inbox.delivery import Delivery
from softstep.store.leases.hosts import Leases, Prospects, load_hosts
from softstep.store.leases.rate import book

_ROBOTS = "robots.url, robots.host, text, redirect_to, error, tries, fresh_until - ?"
_BEST_FIRST = f"state = {State.QUEUED} ORDER BY band, depth, id"
_PAID_FOR = f"state = {State.QUEUED} AND flags & {Flag.COUNTED} <> 0"
"""A retry or a revisit, which counts against no limit."""


class Revisiting(NamedTuple):
    """What the store cannot work out for itself about pages that it has seen before."""

    read_gist: changes.GistReader
    plan: Planner
    recrawl: Recrawl | None


class Claim(NamedTuple):
    """The part of a grant that takes writing."""

    hosts: list[int]
    surplus: int
    pages: int
    limit_reached: bool
    owed: list[int]
    slots: Slots | None
    more_to_do: bool


class Granter:
    def __init__(
        self,
        db: Database,
        leases: Leases,
        settings: Settings,
        revisiting: Revisiting | None,
        began: float,
        lost: LostBytes,
    ) -> None:
        self._db, self._leases, self._settings, self._revisiting, self._began = db, leases, settings, revisiting, began
        self._recrawl = revisiting and revisiting.recrawl
        self._lost, self._has_granted = lost, False
        self.depths_are_due = False
        """Whether the next commit is to pass on shorter paths."""

    def claim(
        self, ask: Ask, commit: Commit, delivery: Delivery, now: float, workers: int, prospects: Prospects
    ) -> Claim:
        db, settings, worker = self._db, self._settings, self._leases.worker
        db.serialize()
        if hops := missing(db, ask.robots):
            urls.add_hosts(db, {url.host_id: url.host for url in hops})
            delivery.send(messages.Kind.ROBOTS_HOP, [Hop(url.host_id, url.href) for url in hops])
        limit_reached = settings.max_pages is not None and meta.tally(db, "pages") >= settings.max_pages
        more_due = self._queue_due(commit, delivery, now)
        owed = self._owed() if limit_reached else []
        if owed and workers > 1:
            ask = ask._replace(needed=(*ask.needed, *self._awaited_by_others()))
        hosts = []
        if prospects.any_host or commit.releases or ask.needed or ask.login_host or owed or self._recrawl:
            hosts = self._leases.take(ask, delivery.holding, now, prospects.balance, owed)
        pages = ask.pages
        if settings.max_pages is not None:
            pages = self._leases.reserve_pages(settings.max_pages, commit.pages, ask, workers)
        slots = book(db, worker, workers, settings.rate, ask.slots) if ask.slots and settings.rate else None
        return Claim(hosts, max(-prospects.balance, 0), pages, limit_reached, owed, slots, more_due)

    def grant(self, claim: Claim, ask: Ask, commit: Commit, present: list[int]) -> Grant:
        """Call it inside a snapshot."""
        db, settings, now = self._db, self._settings, self._db.now()
        hosts, robots, totals = load_hosts(db, claim.hosts, now), self._fresh_robots(ask.robots, now), meta.totals(db)
        queued = State.QUEUED in totals or ERRAND in totals
        # Without a depth limit, exact depths are only for the record, and can wait for the end.
        were_due = self.depths_are_due
        self.depths_are_due = (settings.max_depth is not None or not queued) and depths.are_untold(db)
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
        tasks = self._tasks(wanted, _BEST_FIRST)
        if settings.order == "priority":
            tasks += self._lower_tasks(wanted, tasks)
        if claim.owed:  # the limit holds new URLs back, and they may fill a slice
            stuck = set(claim.owed) - {task.host for task in tasks if task.flags & Flag.COUNTED}
            tasks += self._tasks({host: wanted[host] for host in stuck & wanted.keys()}, _PAID_FOR)
        raised = [each for each in commit.raises if each.host not in wanted and self._leases.holds(each.host)]
        expired_before = now - self._recrawl.keep_s if self._recrawl and self._recrawl.keep_s else 0.0
        return Grant(
            hosts=hosts,
            tasks=changes.with_earlier(db, tasks, expired_before, self._lost),
            robots=robots,
            pages=claim.pages,
            limit_reached=claim.limit_reached,
            totals=totals,
            pending=queued or claim.more_to_do or self.depths_are_due or inbox.count(db) > 0,
            more_to_do=claim.more_to_do or (self.depths_are_due and not were_due),
            next_due=self._leases.next_due(now),
            cookies=cookies.load(db, (lease.record.name for lease in hosts if lease.record.server)),
            aliases=aliases.load(db, resolved),
            families=traps.load(db, resolved),
            surveys=[traps.survey(db, *family) for family in commit.judgements.surveys],
            raised=changes.with_earlier(db, priority.tasks_of(db, raised), expired_before, self._lost),
            owed=claim.owed,
            next_visit_s=None if next_visit is None else next_visit - now,
            workers=len(present),
            leads=present[0] == self._leases.worker,
            surplus=claim.surplus,
            resolved_names=self._resolved_names(),
            slots=claim.slots,
        )

    def _queue_due(self, commit: Commit, delivery: Delivery, now: float) -> bool:
        if not (self._revisiting and self._recrawl):
            return False
        db, settings = self._db, self._settings
        behind = revisits.catch_up(db, self._revisiting.plan)
        by = now if self._recrawl.watch else self._began
        revisits.bring_forward(db, commit.modified, by)
        due, more = revisits.take_due(db, by, again_at=now + settings.max_interval)
        delivery.send(messages.Kind.REVISIT, due)
        return more or (behind and len(commit.captures) == 0)

    def _resolved_names(self) -> tuple[str, ...]:
        if self._has_granted:
            return ()
        self._has_granted = True
        sql = "SELECT name FROM host WHERE dns_error IS NULL AND addresses <> '' AND addresses < '~' LIMIT 16"
        return tuple(name for (name,) in self._db.all(sql))

    def _owed(self) -> list[int]:
        return [host for (host,) in self._db.all(f"SELECT DISTINCT host FROM url WHERE {_PAID_FOR} LIMIT 1000")]

    def _awaited_by_others(self) -> list[int]:
        """Hosts on our servers that a robots.txt redirects to. Nobody else can ask them while we hold the server."""
        sql = f"""SELECT host.id FROM server CROSS JOIN host CROSS JOIN census
            WHERE server.owner = ? AND host.server = server.name AND host.due_at IS NOT NULL
            AND census.host = host.id AND census.state = {ERRAND} AND census.n > 0 AND EXISTS (SELECT 1 FROM url
                WHERE url.host = host.id AND url.state = {State.QUEUED} AND band <= 0 AND kind = {Kind.ROBOTS})"""
        return [host for (host,) in self._db.all(sql, self._leases.worker)]

    def _fresh_robots(self, wanted: list[str], now: float) -> list[RobotsFile]:
        rows = self._db.all(
            f"SELECT {_ROBOTS} FROM batch CROSS JOIN robots WHERE robots.url = batch.url AND fresh_until > ?",
            now,
            now,
            batch=batch_of("url", wanted),
        )
        return list(map(RobotsFile._make, rows))

    def _tasks(self, wanted: dict[int, int], which: str) -> list[Task]:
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
                WHERE url.id IN (SELECT id FROM url AS queued WHERE host = batch.id AND {which} LIMIT ?)""",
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
            if len(its_bands) >= wanted[host] and max(its_bands) >= URGENT_BAND:  # or the browser is behind
                below[max(wanted[host] // LOW_TURN_EVERY, 1)].append((host, max(its_bands)))
        turn = randrange(1 << 20)
        return [task for count, hosts in below.items() for task in priority.lower_tasks(self._db, hosts, count, turn)]
