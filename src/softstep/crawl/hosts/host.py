"""What does a worker know of a host while it holds the lease?

The queue is a copy of the host's best URLs. `busy` names those taken from it whose outcome is not committed yet, so
that a fresh copy never brings one back.
"""

import math
from collections import deque

from softstep.crawl.hosts.cookies import Jar
from softstep.crawl.hosts.poison_pages import PoisonCheck
from softstep.crawl.hosts.robots import RobotsCache
from softstep.model.domains import server_of
from softstep.model.frontier import LOW_TURN_EVERY, URGENT_BAND, Task
from softstep.model.lease import HostLease, HostRecord
from softstep.model.states import Kind, Wait
from softstep.model.traps import Alias
from softstep.policy import priority
from softstep.policy.gate import Lane


class LeasedHost:
    def __init__(self, lease: HostLease, token: str, now: float, *, by_priority: bool = True) -> None:
        self._by_priority, self._slice = by_priority, 0
        self._lift = max(lease.lift, priority.seed_lift(lease.weight))
        self.overgrown = False
        self._record = record = lease.record
        self.id, self.name, self.domain = record.id, record.name, record.domain
        self.seed_scheme = lease.seed_scheme
        self.leased_at = now
        self.lane: Lane | None = None
        """None while it has no address."""

        self.addresses = record.addresses.split()
        self.address = self.addresses[0] if self.addresses else ""
        """The one address that this lease is for."""
        self.resolved_until = now + record.resolved_s
        self.dns_error = record.dns_error
        self.typed, self.trusted = bool(record.typed), lease.trusted
        self.looking_up = False
        self.awaits_address = False

        self.failures, self.pages, self.answered = record.failures, record.pages, record.answered
        self.failed_at = -math.inf
        self.pages_in_flight = 0
        self.rest_until, self.trouble = now + record.rest_s, record.trouble
        self.poison_check = PoisonCheck.of(record)
        self.robots = RobotsCache(token)
        self.jars: dict[str, Jar] = {}
        self.aliases: dict[str, Alias] = {}
        self.robots_in_flight = False
        self.awaits_robots: str | None = None

        self.queue: deque[Task] = deque()
        self.busy: set[int] = set()
        self.more_queued = True
        """The store may have URLs that the queue lacks."""
        self.low_water = 0
        self.changed = False
        self.leaving = False

    def refill(self, tasks: list[Task], asked: int) -> None:
        full = len(tasks) >= asked
        self.more_queued = full or bool(self.busy)
        self.low_water = asked // 4 if full else 0
        self._slice = asked
        self._arrange(tasks)

    def move_up(self, raised: list[Task]) -> None:
        """These have better bands now, whether or not the queue has them."""
        tasks = {task.id: task for task in self.queue}
        for task in raised:
            if task.id in tasks or len(tasks) < 2 * self._slice:
                tasks[task.id] = task
        self._arrange(list(tasks.values()))

    def _arrange(self, tasks: list[Task]) -> None:
        # Retries go last, which spaces them out.
        tasks.sort(key=lambda task: (task.tries, task.band, task.depth, task.id))
        self.queue = queue = deque(task for task in tasks if task.id not in self.busy)
        if not self._by_priority:
            return
        # Counted by the host's pages, so that the low bands' share is the same however often the queue is refilled.
        last = len(queue) - 1
        for turn in range(-(self.pages + self.pages_in_flight + 1) % LOW_TURN_EVERY, last, LOW_TURN_EVERY):
            while last > turn and (queue[last].tries or queue[last].kind != Kind.PAGE):
                last -= 1
            if last > turn and (low := queue[last]).band > queue[turn].band > URGENT_BAND:
                del queue[last]
                queue.insert(turn, low)

    @property
    def turn_cost(self) -> float:
        if not self._by_priority:
            return 1.0
        # A low band's turn is paid for at the rate of the URL that it overtook, or it would hold that one up.
        band = min(self.queue[0].band, self.queue[len(self.queue) > 1].band)
        return priority.turn_cost(band, -priority.OVERGROWN_DROP if self.overgrown else self._lift)

    @property
    def is_starving(self) -> bool:
        """A commit would probably bring it work, and it is about to need some."""
        if not self.more_queued or len(self.queue) > self.low_water or self.awaits_address:
            return False
        return bool(self.low_water) or not self.lane or len(self.busy) > self.lane.in_flight

    def rest(self, seconds: float, trouble: str, now: float) -> None:
        self.rest_until, self.trouble, self.changed = now + seconds, trouble, True

    def record(self, now: float) -> HostRecord:
        lane, before = self.lane, self._record
        return HostRecord(
            self.id,
            self.name,
            self.domain,
            " ".join(self.addresses),
            server_of(self.addresses[0]) if self.addresses else None,
            self.resolved_until - now,
            self.dns_error,
            +self.typed,
            lane.ready_at - now if lane else before.wait_s - (now - self.leased_at),
            (lane.gap.reason if lane else Wait(before.waiting)).value,
            lane.gap.seconds if lane else before.gap_s,
            self.failures,
            self.pages,
            self.answered,
            self.rest_until - now,
            self.trouble,
            self.poison_check.careful,
            self.poison_check.suspect,
            self.poison_check.strikes,
        )
