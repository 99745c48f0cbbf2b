import heapq
import math
import random
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate, count, pairwise

import pytest

from softstep.model.states import Wait
from softstep.policy.gate import MAX_TRANSIT_S, Gate
from softstep.policy.pace import Gap

SECOND, NO_GAP = Gap(1, Wait.DELAY), Gap(0, Wait.DELAY)
ROUNDING_S = 1e-9


def gate_with(servers, gap=SECOND, **rules):
    gate = Gate(**{"ip_gap_s": 0, "per_host": 1, "concurrency": 99, "rate": None, "now": 0, **rules})
    lanes = [gate.join(host, server, gap, ready_at=0, server_ready_at=0) for host, server in enumerate(servers)]
    for lane in lanes:
        gate.line_up(lane)
    return gate, lanes


def test_the_gap_counts_from_the_end_of_the_reply_and_is_never_shortened():
    gate, (lane,) = gate_with("a")
    gate.ended(gate.admit(gate.next_lane(0), 0), SECOND, 5)
    gate.line_up(lane)
    assert gate.next_lane(5.99) is None
    gate.lengthen(lane, Gap(10, Wait.CRAWL_DELAY))
    gate.lengthen(lane, SECOND)
    assert gate.next_lane(14.99) is None
    assert gate.holding_up(lane, 14.99) == (10, Wait.CRAWL_DELAY)
    assert gate.next_lane(15.01) is lane


def test_a_slow_handshake_holds_up_its_own_server_alone():
    gate, (_, neighbour, stranger) = gate_with("aab", ip_gap_s=0.25)
    ticket = gate.admit(gate.next_lane(0), 0)
    assert [gate.next_lane(0), gate.next_lane(3)] == [stranger, None]
    assert gate.holding_up(neighbour, 3) == (0.25, Wait.IP_DELAY)
    gate.sent(ticket, 3)
    assert [gate.next_lane(3.24), gate.next_lane(3.31)] == [None, neighbour]


def test_a_lane_that_left_is_never_offered():
    gate, (gone, staying) = gate_with("aa")
    gate.leave(gone)
    assert [gate.next_lane(0), gate.next_lane(0)] == [staying, None]


@dataclass
class Exchange:
    lane: object
    admitted: float
    seen: float
    """When the server saw it."""
    ended: float
    gap_s: float


def simulate(seed, gap, turns=15, **rules):
    """Twelve hosts on three servers, with random handshakes, answers, failures to connect and requests for a pause."""
    chance = random.Random(seed)
    gate, lanes = gate_with(chance.choices("abc", k=12), gap, **rules)
    left, events, order, log, now = dict.fromkeys(lanes, turns), [], count(), [], 0.0
    while now < math.inf:
        while events and events[0][0] <= now:
            _, _, ticket, rest = heapq.heappop(events)
            if rest is None:
                gate.sent(ticket, now)
            else:
                gate.ended(ticket, rest, now)
                if left[ticket.lane]:
                    gate.line_up(ticket.lane)
        while lane := gate.next_lane(now):
            ticket = gate.admit(lane, now)
            left[lane] -= 1
            seen = ended = sent = now + chance.choice([0, 0, chance.uniform(0, 0.6)])
            if chance.random() > 0.1:
                heapq.heappush(events, (sent, next(order), ticket, None))
                seen += chance.choice([0, chance.uniform(0, MAX_TRANSIT_S)])
                ended = seen + chance.choice([0.001, chance.expovariate(2)])
            rest = Gap(chance.uniform(1, 8), Wait.RETRY_AFTER) if chance.random() < 0.1 else gap
            heapq.heappush(events, (ended, next(order), ticket, rest))
            log.append(Exchange(lane, now, seen, ended, rest.seconds))
            if left[lane]:
                gate.line_up(lane)
        now = min(gate.next_at(), events[0][0] if events else math.inf)
    assert not any(left.values()), "a host was starved"
    return log


def grouped(log, key):
    groups = defaultdict(list)
    for exchange in log:
        groups[key(exchange.lane)].append(exchange)
    return groups.values()


def most_at_once(log):
    steps = sorted(step for each in log for step in ((each.admitted, 1), (each.ended, -1)))
    return max(accumulate(change for _, change in steps))


RULES = {
    "the defaults": (SECOND, {"ip_gap_s": 0.25}),
    "a rate and few slots": (SECOND, {"ip_gap_s": 0.25, "rate": 5, "concurrency": 2}),
    "an address gap alone": (NO_GAP, {"ip_gap_s": 0.1, "per_host": 3}),
    "no gaps": (NO_GAP, {"per_host": 4, "concurrency": 20}),
}


@pytest.mark.parametrize(("gap", "rules"), RULES.values(), ids=list(RULES))
def test_no_gap_or_limit_is_ever_broken(gap, rules):
    for seed in range(25):
        log = simulate(seed, gap, **rules)
        assert most_at_once(log) <= rules.get("concurrency", 99), seed
        for host in grouped(log, lambda lane: lane.host):
            assert most_at_once(host) <= rules.get("per_host", 1), seed
            assert not any(a.ended < b.admitted < a.ended + a.gap_s for a in host for b in host), seed
        for server in grouped(log, lambda lane: lane.server):
            gaps = [b - a for a, b in pairwise(sorted(each.seen for each in server))]
            assert min(gaps) >= rules.get("ip_gap_s", 0) - ROUNDING_S, seed
        if rate := rules.get("rate"):
            assert min(b.admitted - a.admitted for a, b in pairwise(log)) >= 1 / rate - ROUNDING_S, seed


def test_slow_hosts_leave_room_for_healthy_ones():
    gate, lanes = gate_with("abcde", concurrency=4)
    *slow, healthy = lanes
    for lane in lanes:
        gate.ended(gate.admit(gate.next_lane(0), 0), SECOND, 0.1 if lane is healthy else 5)
    for lane in slow:
        gate.line_up(lane)
    tickets = [gate.admit(gate.next_lane(10), 10) for _ in range(3)]
    assert (gate.next_lane(10), gate.next_at()) == (None, math.inf)
    gate.line_up(healthy)
    assert gate.next_lane(10) is healthy
    gate.ended(tickets[0], SECOND, 15)
    assert gate.next_lane(15) is slow[3]
