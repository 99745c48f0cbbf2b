"""What a worker knows of a host while it holds the lease.

Other modules read its properties, and tell it what has happened by calling a method. Its queue, its robots.txt files,
its health, its cookie jars and its poison check each keep their own part in the same way.

    RESOLVING --> UNRESOLVED, FORBIDDEN     its URLs are settled with no request
        |  ^  `-> UNVETTED                  it is given back until the address guard can decide
        v  | its address is long out of date
      OPEN --> RESTING                      its URLs are deferred

In any state it may start `leaving`: it then sends nothing more, and is given back once nothing is under way.
"""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Final

from softstep.crawl.hosts.cookies import Jar
from softstep.crawl.hosts.dns import STALE_S, UNSEEN, Resolution
from softstep.crawl.hosts.poison_pages import PoisonCheck, PoisonChecks
from softstep.crawl.hosts.queue import HostQueue
from softstep.crawl.hosts.robots import RobotsCache
from softstep.model.domains import server_of
from softstep.model.frontier import Task
from softstep.model.lease import HostLease, HostRecord, RobotsFile
from softstep.model.states import Wait
from softstep.model.traps import Alias
from softstep.policy import priority
from softstep.policy.gate import Lane
from softstep.policy.guard import is_public
from softstep.policy.health import HostHealth
from softstep.settings.table import Settings


class HostState(Enum):
    """What can be done with a host. The first that applies counts."""

    RESOLVING = auto()
    """It has no usable address until a look-up ends."""
    UNRESOLVED = auto()
    """The look-up failed."""
    FORBIDDEN = auto()
    """The address guard refuses its address."""
    RESTING = auto()
    """It keeps failing, or has asked for a long pause."""
    UNVETTED = auto()
    """The guard cannot decide yet: it waits for this host's address, or for a typed seed's that may be the same."""
    OPEN = auto()
    """It may be asked, at its pace."""

    @property
    def is_closed(self) -> bool:
        """Its URLs are settled with no request."""
        return self in (HostState.UNRESOLVED, HostState.FORBIDDEN, HostState.RESTING)


class _Lookup(Enum):
    NONE = auto()
    BACKGROUND = auto()
    """The earlier address is still in use."""
    AWAITED = auto()


class LeasedHost:
    def __init__(
        self, lease: HostLease, settings: Settings, lane: Lane | None, jars: dict[str, Jar], now: float
    ) -> None:
        record, addresses = lease.record, tuple(lease.record.addresses.split())
        self.id: Final = record.id
        self.name: Final = record.name
        self.address: Final = addresses[0] if addresses else ""
        """The one address that this lease is for."""
        self.lane: Final = lane
        """Its place at the gate. None without an address."""
        self.seed_scheme: Final = lease.seed_scheme
        self.leased_at: Final = now
        self.queue: Final = HostQueue(by_priority=settings.order == "priority")
        self.robots: Final = RobotsCache(settings.token)
        self.poison_check: Final = PoisonCheck.of(record)
        self.health: Final = HostHealth(record, settings.retries)
        self.jars: Final = jars

        self._as_leased, self._by_priority = record, settings.order == "priority"
        self._changed = self._leaving = self._was_silent = False
        self._resolution = Resolution(
            addresses, now + record.resolved_s, record.dns_error, record.domain, bool(record.typed), lease.trusted
        )
        self._lookup = _Lookup.NONE
        self._needs_no_trust = bool(addresses) and (
            settings.allow_private or self.address.startswith(UNSEEN) or is_public(self.address)
        )
        self._rest_until, self._trouble = now + record.rest_s, record.trouble
        self._pages, self._pages_in_flight = record.pages, 0
        self._renderings, self._samples = 0, record.samples
        self._held_up = False
        self._awaited_robots: str | None = None
        self._wanted_issuer: str | None = None
        self._aliases: dict[str, Alias] = {}
        self._lift, self._overgrown = max(lease.lift, priority.seed_lift(lease.weight)), False

    # Where it stands

    def state(self, now: float) -> HostState:
        resolution = self._resolution
        if self._lookup is _Lookup.AWAITED:
            return HostState.RESOLVING
        if resolution.error:
            return HostState.UNRESOLVED
        # True or False once the address guard can decide, and None until then.
        permitted = (self._needs_no_trust or resolution.trusted) if self.address else None
        if permitted is False:
            return HostState.FORBIDDEN
        if self._rest_until > now:
            return HostState.RESTING
        return HostState.OPEN if permitted else HostState.UNVETTED

    def may_send(self, now: float) -> bool:
        return not (self._leaving or self._held_up) and self.state(now) is HostState.OPEN

    @property
    def leaving(self) -> bool:
        return self._leaving

    @property
    def in_flight(self) -> int:
        return self.lane.in_flight if self.lane else 0

    @property
    def is_idle(self) -> bool:
        """No request, look-up or rendering is under way."""
        return self._lookup is _Lookup.NONE and not (self.in_flight or self._renderings)

    @property
    def is_starving(self) -> bool:
        """A commit would probably bring it work, and it is about to need some."""
        queue = self.queue
        if not queue.is_low() or self._lookup is _Lookup.AWAITED:
            return False
        return queue.was_full or not self.lane or queue.uncommitted > self.lane.in_flight + self._renderings

    def leave(self) -> None:
        self._leaving = True

    # Its address

    @property
    def resolution(self) -> Resolution:
        return self._resolution

    def begin_lookup(self, now: float) -> bool:
        """Returns whether one was due. If so, `resolved` must follow."""
        resolution = self._resolution
        if now < resolution.fresh_until or self._lookup is not _Lookup.NONE:
            return False
        usable = self.address and not resolution.error and now <= resolution.fresh_until + STALE_S
        self._lookup = _Lookup.BACKGROUND if usable else _Lookup.AWAITED
        return True

    def resolved(self, resolution: Resolution) -> None:
        self._resolution, self._lookup, self._changed = resolution, _Lookup.NONE, True
        if resolution.addresses and resolution.addresses[0] != self.address:
            self.leave()

    def address_failed(self) -> None:
        """Its next lease is for its next address, if it has another."""
        dead, *others = self._resolution.addresses
        if others and not self._leaving:
            self._resolution = self._resolution._replace(addresses=(*others, dead))
            self.leave()

    # Its requests

    @property
    def pages(self) -> int:
        """Those that count towards its limit."""
        return self._pages

    @property
    def pages_begun(self) -> int:
        return self._pages + self._pages_in_flight

    def request_sent(self, task: Task | None, *, alone: bool, new_page: bool) -> None:
        """What goes `alone` decides about the requests after it, which wait for its reply."""
        self._held_up = alone
        self._pages_in_flight += new_page
        if task:
            self.queue.sent(task)

    def request_ended(self, *, alone: bool, new_page: bool) -> None:
        self._pages_in_flight -= new_page
        self._changed = True
        if alone:
            self._held_up = False

    def count_page(self) -> None:
        self._pages += 1

    # Its renderings

    @property
    def renderings(self) -> int:
        return self._renderings

    def rendering_begun(self, task: Task) -> None:
        self._renderings += 1
        self.queue.sent(task)

    def rendering_ended(self) -> None:
        self._renderings -= 1
        self._changed = True

    def reserve_pages(self, count: int) -> None:
        """For routes that are being drawn."""
        self._pages_in_flight += count

    @property
    def samples(self) -> str | None:
        return self._samples

    def note_samples(self, samples: str) -> None:
        self._samples = samples

    # Its rests

    @property
    def trouble(self) -> str | None:
        """Why it rests."""
        return self._trouble

    def rest(self, seconds: float, trouble: str, now: float) -> None:
        self._rest_until, self._trouble, self._changed = now + seconds, trouble, True

    def gap_lengthened(self) -> None:
        self._changed = True

    # Its robots.txt

    @property
    def awaited_robots(self) -> str | None:
        """The URL on another host that its robots.txt redirects to, until that has been fetched."""
        return self._awaited_robots

    def await_robots(self, href: str) -> None:
        self._awaited_robots = href

    def robots_fetched_elsewhere(self, files: Mapping[str, RobotsFile], now: float) -> None:
        if self._awaited_robots and self._awaited_robots in files:
            self.robots.add(files[self._awaited_robots], now)
            self._awaited_robots = None

    @property
    def wanted_issuer(self) -> str | None:
        """The URL of a certificate that its server leaves out. That is fetched as a robots.txt on another host is."""
        return self._wanted_issuer

    def want_issuer(self, href: str | None) -> None:
        self._wanted_issuer = href

    # What has been learned of it

    @property
    def aliases(self) -> Mapping[str, Alias]:
        """By origin."""
        return self._aliases

    def learn_alias(self, alias: Alias) -> None:
        self._aliases[alias.origin] = alias

    def judge_size(self, *, overgrown: bool) -> None:
        self._overgrown = overgrown

    @property
    def turn_cost(self) -> float:
        """What its next request takes from its domain's share at the gate."""
        if not (self._by_priority and self.queue):
            return 1.0
        return priority.turn_cost(self.queue.next_band, -priority.OVERGROWN_DROP if self._overgrown else self._lift)

    # The search for a page that kills workers

    def begin_careful_try(self, checks: PoisonChecks, task: Task, next_commit: int) -> bool:
        """Returns whether it may have one now. The next commit then records it, before it is made."""
        begun = not self.in_flight and checks.begin(self.poison_check, task.id, next_commit)
        self._changed |= begun
        return begun

    def end_careful_try(self, task: Task) -> None:
        self.poison_check.passed(task.id)
        self._changed = True

    def withdraw_careful_try(self) -> None:
        self._changed |= self.poison_check.withdraw()

    # What the store keeps of it

    def has_changed(self, now: float) -> bool:
        """Since `take_record`."""
        return self._changed or self._was_silent != self._is_silent(now)

    def _is_silent(self, now: float) -> bool:
        """What a site has asked for stays on record, so that the next lease knows it for that."""
        return bool(self.lane and self.lane.is_silent(now) and not self.lane.gap.reason.is_sites_wish)

    def take_record(self, now: float) -> HostRecord:
        lane, before, resolution, check = self.lane, self._as_leased, self._resolution, self.poison_check
        self._changed, self._was_silent = False, self._is_silent(now)
        return HostRecord(
            id=self.id,
            name=self.name,
            domain=resolution.domain,
            addresses=" ".join(resolution.addresses),
            server=server_of(resolution.addresses[0]) if resolution.addresses else None,
            resolved_s=resolution.fresh_until - now,
            dns_error=resolution.error,
            typed=+resolution.typed,
            wait_s=lane.ready_at - now if lane else before.wait_s - (now - self.leased_at),
            waiting=(Wait.SILENCE if self._was_silent else lane.gap.reason if lane else Wait(before.waiting)).value,
            gap_s=lane.gap.seconds if lane else before.gap_s,
            failures=self.health.failures,
            pages=self._pages,
            answered=self.health.answered,
            rest_s=self._rest_until - now,
            trouble=self._trouble,
            careful=check.careful,
            suspect=check.suspect,
            strikes=check.strikes,
            health=self.health.state.value,
            failing=" ".join(map(str, self.health.failing)),
            control=self.health.control,
            samples=self._samples,
        )
