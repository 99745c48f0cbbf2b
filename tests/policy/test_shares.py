from collections import Counter

import pytest

from softstep.model.states import Wait
from softstep.policy import priority
from softstep.policy.gate import Gate
from softstep.policy.pace import Gap

BLOGS = [("blogs", 1.0)] * 200


def turns(hosts, count, delay_s=0.0, **rules):
    """Hosts are (domain, cost). Returns each domain's number of turns, and how long they all took."""
    rules = {"ip_gap_s": 0, "per_host": 1, "concurrency": 999, "rate": None, **rules}
    gate, gap, now, taken = Gate(now=0, delay_s=delay_s, **rules), Gap(delay_s, Wait.DELAY), 0.0, Counter()
    for number, (domain, cost) in enumerate(hosts):
        gate.line_up(gate.join(number, str(number), gap, ready_at=0, server_ready_at=0, domain=domain), cost)
    while taken.total() < count:
        if lane := gate.next_lane(now):
            gate.ended(gate.admit(lane, now), gap, now)
            gate.line_up(lane, lane.cost)
            taken[hosts[lane.host][0]] += 1
        else:
            assert now < gate.next_at() < 1e6
            now = gate.next_at()
    return taken, now


@pytest.mark.parametrize("scarce", [{"rate": 10}, {"concurrency": 1}])
def test_subdomains_share_one_domains_turns(scarce):
    taken, _ = turns([*BLOGS, ("a", 1.0), ("b", 1.0)], 300, **scarce)
    assert taken == {"blogs": 100, "a": 100, "b": 100}


def test_subdomains_do_not_use_up_the_page_limit():
    taken, _ = turns([*BLOGS, ("a", 1.0), ("b", 1.0)], 300, delay_s=1, max_pages=300)
    assert taken["blogs"] < 140
    assert min(taken.values()) > 75


def test_a_domain_alone_is_not_slowed():
    assert turns(BLOGS, 400, delay_s=1, max_pages=400)[1] < 1.1


def test_a_better_band_gets_more_turns_and_a_worse_one_still_some():
    taken, _ = turns([("good", priority.turn_cost(14, 0)), ("poor", priority.turn_cost(18, 0))], 170, rate=10)
    assert taken == {"good": 160, "poor": 10}


RANKINGS = {
    "a short crawl": (priority.Pace(3000, 9000, 3000, 3), 0, None, False),
    "a queue about to drain": (priority.Pace(9000, 500, 9000, 60), 0, None, False),
    "a long queue": (priority.Pace(9000, 90_000, 9000, 60), 0, None, True),
    "too little growth": (priority.Pace(9000, 90_000, 9000, 60), 8000, None, False),
    "a page limit that will bite": (priority.Pace(300, 900, 300, 1), 0, 1000, True),
    "a page limit that will not": (priority.Pace(300, 900, 300, 1), 0, 5000, False),
}


@pytest.mark.parametrize(("pace", "ranked_at", "max_pages", "due"), RANKINGS.values(), ids=list(RANKINGS))
def test_ranking_is_due(pace, ranked_at, max_pages, due):
    assert priority.ranking_is_due(pace, ranked_at, max_pages) is due
