"""Which host may be asked now?

Every request passes here. A host is let through only when its own gap, its server's gap and the crawl's rate
all allow it. These three times are set in this file and nowhere else, and only ever move later.
Among those that they allow, registered domains take fair turns.
"""

import heapq
import math
from collections import deque
from dataclasses import dataclass, field
from itertools import count

from softstep.model.lease import Slots
from softstep.model.states import SILENT_S, Wait
from softstep.policy.pace import Gap
from softstep.policy.shares import Claim, Rota
from softstep.policy.slots import Demand

MARGIN_S = 0.005
"""Added to a host's gap, since a server's log rounds times and may stamp an answer after we have read it."""
MAX_TRANSIT_S = 0.05
"""A server sees a request some time between our sending it and its answer. We allow for up to this much."""
SLOW_SHARE = 0.75
"""Of the requests in flight, the most that may go to slow or failing hosts. The rest is kept for healthy ones."""
_SLOW_S = 2.0


@dataclass(slots=True, eq=False)
class _Server:
    name: str
    ready_at: float
    lanes: int = 0
    connecting: "Ticket | None" = None
    """A request that is not on the wire yet. Until it is, nobody knows when the next may start."""
    latest: "Ticket | None" = None
    transit_s: float = 0.0
    blocked: "list[Lane]" = field(default_factory=list)


@dataclass(slots=True, eq=False, kw_only=True)
class _Domain(Claim):
    name: str
    ready: "Rota[Lane]" = field(default_factory=Rota)
    lanes: int = 0
    in_flight: int = 0
    pages: int = 0
    ready_at: float = 0.0
    """When it may next take a page, while it is held to the pace of one host."""


@dataclass(slots=True, eq=False, kw_only=True)
class Lane(Claim):
    """One host's place at the gate."""

    host: int
    server: _Server
    domain: _Domain
    ready_at: float
    gap: Gap
    ip_gap_s: float
    """What its server gets after each of its requests."""
    ended_at: float
    took_s: float = 0.0
    """Its last request."""
    slow: bool = False
    in_flight: int = 0
    in_line: bool = False
    gone: bool = False

    def is_silent(self, now: float) -> bool:
        return bool(self.in_flight) and now - self.ready_at > SILENT_S


@dataclass(slots=True, eq=False)
class Ticket:
    """Leave to send one request."""

    lane: Lane
    admitted_at: float = 0.0
    slow: bool = False
    sent_at: float = math.inf


class Gate:
    def __init__(
        self,
        *,
        ip_gap_s: float,
        per_host: int,
        concurrency: int,
        rate: float | None,
        now: float,
        max_pages: int | None = None,
        delay_s: float = 0.0,
        shares_rate: bool = False,
    ) -> None:
        self._max_pages, self._delay_s = max_pages, delay_s
        self._domains: dict[str, _Domain] = {}
        self._ready = Rota[_Domain]()
        self._held_back: dict[_Domain, None] = {}
        self._ip_gap_s = ip_gap_s
        self._per_host = per_host
        self._concurrency = concurrency
        self._rate_gap_s = 1 / rate if rate else 0.0
        self._rate_ready_at = now + min(self._rate_gap_s, 1.0)  # an earlier run may have only just ended
        self._slots: deque[float] | None = deque() if rate and shares_rate else None
        """Where workers share the rate: the moments that are ours, one for each request."""
        self._slot_open_s = 0.02 if self._rate_gap_s < 0.02 else max(0.15 * self._rate_gap_s, 0.005)
        self._servers: dict[str, _Server] = {}
        self._line: list[tuple[float, int, Lane]] = []
        self._order = count()
        self.in_flight = 0
        self._slow_room = math.ceil(SLOW_SHARE * concurrency)
        self._slow_line: deque[Lane] = deque()

    def join(
        self,
        host: int,
        server: str,
        gap: Gap,
        *,
        ready_at: float,
        server_ready_at: float,
        domain: str = "",
        ip_gap_s: float | None = None,
    ) -> Lane:
        name = domain or str(host)
        owner = self._domains.setdefault(name, _Domain(name=name))
        owner.lanes += 1
        shared = self._servers.setdefault(server, _Server(server, server_ready_at))
        shared.ready_at = max(shared.ready_at, server_ready_at)
        shared.lanes += 1
        ip_gap_s = self._ip_gap_s if ip_gap_s is None else ip_gap_s
        lane = Lane(
            host=host,
            server=shared,
            domain=owner,
            ready_at=ready_at,
            gap=gap,
            ip_gap_s=ip_gap_s,
            ended_at=ready_at - gap.seconds,
        )
        lane.slow = gap.reason in (Wait.SLOW, Wait.ERRORS) and gap.seconds > _SLOW_S
        return lane

    def leave(self, lane: Lane) -> float:
        """Returns when the lane's server may next be asked."""
        assert not lane.in_flight
        lane.gone = True
        lane.domain.lanes -= 1
        if not lane.domain.lanes:
            del self._domains[lane.domain.name]
        lane.server.lanes -= 1
        if not lane.server.lanes:
            del self._servers[lane.server.name]
        return lane.server.ready_at + lane.server.transit_s

    def line_up(self, lane: Lane, cost: float = 1.0) -> None:
        """The host has something to ask. The less it costs, the sooner its turn comes when turns are scarce."""
        if cost != lane.cost:
            lane.cost = cost
            if lane.entry is not None:
                self._make_ready(lane)
        if not lane.in_line and self._has_room(lane):
            lane.in_line = True
            heapq.heappush(self._line, (lane.ready_at, next(self._order), lane))

    def next_lane(self, now: float) -> Lane | None:
        """Take a lane that may send right now out of the line.

        A lane waits in `_line` for its own gap, and then in its domain's rota for a fair turn. If its server is busy
        by then, it goes back in line.
        """
        line = self._line
        while self._slots and self._slots[0] + self._slot_open_s < now:
            self._slots.popleft()
        if self.in_flight >= self._concurrency or self._rate_at > now:
            return None
        while line and line[0][0] <= now:
            self._make_ready(heapq.heappop(line)[2])
        for domain in [each for each in self._held_back if not self._must_wait(each, now)]:
            del self._held_back[domain]
            self._ready.add(domain)
        for _ in range(min(self._slow_room, len(self._slow_line))):
            self._make_ready(self._slow_line.popleft())
        while lane := self._fairest(now):
            server = lane.server
            if lane.gone or not self._has_room(lane):
                lane.in_line = False
            elif lane.slow and not self._slow_room:
                self._slow_line.append(lane)
            elif server.connecting:
                server.blocked.append(lane)
            elif (ready_at := max(lane.ready_at, server.ready_at + server.transit_s)) > now:
                if server.transit_s and lane.ready_at <= now:  # an early answer may end the wait sooner
                    ready_at = server.ready_at if server.ready_at > now else ready_at
                heapq.heappush(line, (ready_at, next(self._order), lane))
            else:
                lane.in_line = False
                return lane
        return None

    def _make_ready(self, lane: Lane) -> None:
        domain = lane.domain
        domain.ready.add(lane)
        if domain not in self._held_back and (domain.entry is None or lane.cost < domain.cost):
            domain.cost = lane.cost
            self._ready.add(domain)

    def _fairest(self, now: float) -> Lane | None:
        while domain := self._ready.pop():
            if self._must_wait(domain, now):
                self._held_back[domain] = None
                continue
            lane = domain.ready.pop()
            if following := domain.ready.first():
                domain.cost = following.cost
                self._ready.add(domain)
            return lane
        return None

    def _must_wait(self, domain: _Domain, now: float) -> bool:
        """Past half its share of the page limit, a domain goes at one host's pace for as long as others have work."""
        rivals = len(self._domains)
        if self._max_pages is None or rivals < 2 or domain.lanes < 2 or 2 * domain.pages * rivals < self._max_pages:
            return False
        return domain.ready_at > now or (not self._delay_s and domain.in_flight >= self._per_host)

    def next_at(self) -> float:
        """When `next_lane` is worth calling again, unless a request ends first."""
        if self.in_flight >= self._concurrency:
            return math.inf
        has_ready = self._ready.first() or (self._slow_room and self._slow_line)
        at = -math.inf if has_ready else self._line[0][0] if self._line else math.inf
        if self._held_back and self._delay_s:
            at = min(at, *(domain.ready_at for domain in self._held_back))
        return max(at, self._rate_at)

    @property
    def _rate_at(self) -> float:
        if self._slots is None:
            return self._rate_ready_at
        return max(self._slots[0], self._rate_ready_at) if self._slots else math.inf

    def add_slots(self, slots: Slots) -> None:
        assert self._slots is not None
        self._slots = deque(sorted([*self._slots, *slots.times * slots.requests]))

    def demand(self, lane: Lane, requests: int, now: float) -> Demand:
        """When the lane could send, but for the rate."""
        server, period_s = lane.server, lane.gap.seconds + lane.took_s + MARGIN_S
        if not lane.gap.seconds:
            period_s = lane.took_s / self._per_host
        ready_at = lane.ready_at if self._has_room(lane) else now + period_s
        return Demand(ready_at, period_s, requests, server.name, server.ready_at + server.transit_s)

    @property
    def server_period_s(self) -> float:
        """The longest that one request keeps its server from the next."""
        return self._ip_gap_s + min(MAX_TRANSIT_S, self._ip_gap_s)

    def admit(self, lane: Lane, now: float, *, page: bool = True) -> Ticket:
        """Start a request on the lane that `next_lane` just gave."""
        ticket = Ticket(lane, now, lane.slow)
        self._slow_room -= lane.slow
        lane.in_flight += 1
        lane.domain.in_flight += 1
        if page:
            lane.domain.pages += 1
            lane.domain.ready_at = now + self._delay_s
        self.in_flight += 1
        if lane.ip_gap_s:
            lane.server.connecting = ticket
        if self._slots is not None:
            self._slots.popleft()
        elif self._rate_gap_s:
            # Timers fire a millisecond or two late. Only at high rates does that need making up.
            late_s = 0.002 if self._rate_gap_s < 0.02 else 0.0
            self._rate_ready_at = max(self._rate_ready_at, now - late_s) + self._rate_gap_s
        if lane.ready_at < now:
            lane.ready_at = now  # so that hosts with several requests in flight take turns
        return ticket

    def sent(self, ticket: Ticket, now: float) -> None:
        """The request has just gone on the wire, after its connection and its handshake."""
        ticket.sent_at = now
        server = ticket.lane.server
        if server.connecting is ticket:
            server.connecting, server.latest = None, ticket
            server.ready_at = now + ticket.lane.ip_gap_s
            server.transit_s = min(MAX_TRANSIT_S, ticket.lane.ip_gap_s)
            for lane in server.blocked:
                heapq.heappush(self._line, (server.ready_at, next(self._order), lane))
            server.blocked.clear()

    def ended(self, ticket: Ticket, gap: Gap, now: float) -> None:
        lane, server = ticket.lane, ticket.lane.server
        if server.connecting is ticket:  # a failed attempt to connect is a knock at the door too
            self.sent(ticket, now)
        if server.latest is ticket:
            server.ready_at += min(now - ticket.sent_at, server.transit_s)
            server.latest, server.transit_s = None, 0.0
        self._slow_room += ticket.slow
        lane.slow = now - ticket.admitted_at > _SLOW_S
        lane.in_flight -= 1
        lane.domain.in_flight -= 1
        self.in_flight -= 1
        lane.ended_at, lane.took_s = now, max(now - ticket.sent_at, 0.0)
        if lane.ready_at <= now:
            lane.gap = gap
        self.lengthen(lane, gap)

    def lengthen(self, lane: Lane, gap: Gap) -> None:
        """Keep at least `gap` after the host's last reply."""
        ready_at = lane.ended_at + gap.seconds + (MARGIN_S if gap.seconds else 0.0)
        if ready_at > lane.ready_at:
            lane.ready_at, lane.gap = ready_at, gap
        elif gap.seconds > lane.gap.seconds:
            lane.gap = gap

    def holding_up(self, lane: Lane, now: float) -> Gap:
        """What sets this lane's pace, for the user's eyes."""
        if self.in_flight >= self._concurrency:
            return Gap(0.0, Wait.CONCURRENCY)
        if lane.is_silent(now):
            return Gap(round(now - lane.ready_at), Wait.SILENCE)
        if lane.in_line and lane.ready_at <= now:
            if self._rate_at > now:
                return Gap(self._rate_gap_s, Wait.RATE)
            if lane.domain in self._held_back:
                return Gap(self._delay_s, Wait.DELAY)
            if lane.ip_gap_s:
                return Gap(lane.ip_gap_s, Wait.IP_DELAY)
        return lane.gap if lane.gap.seconds else Gap(0.0, Wait.ANSWERS)

    def _has_room(self, lane: Lane) -> bool:
        return lane.in_flight < (1 if lane.gap.seconds else self._per_host)
