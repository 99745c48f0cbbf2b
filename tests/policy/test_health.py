"""A host's queue is played against the policy, with no clock and no network."""

from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from softstep.model.lease import HostRecord
from softstep.model.states import Health
from softstep.policy.blame import Blame
from softstep.policy.health import FEW, Attempt, HostHealth

CONTROL = 0
ERRORS = [Blame.PAGE, Blame.FORBIDDEN, Blame.CHALLENGE, Blame.SILENCE, Blame.GATEWAY]


def play(urls, answer, *, retries=2, was_good=False):
    """Gives the health, the URLs asked in order, and each finished URL's last blame."""
    record = HostRecord(1, "a.test", None, "", None, 0, None, 0, 0, "delay", 0, 0, 1, 1, 0, None, control="home")
    health, tries, asked, done = HostHealth(record, retries), dict.fromkeys(urls, 0), [], {}
    for now in count():
        queue = sorted(tries.keys() - done.keys(), key=lambda url: (tries[url], url))
        if not queue or health.is_hopeless:
            break
        assert now < 10 * len(tries) + 30, "it does not end"
        fresh = [url for url in queue if not tries[url]]
        url = CONTROL if health.wants_control else fresh[-1] if fresh and health.failures >= FEW else queue[0]
        blamed = answer(url, len(asked))
        asked.append(url)
        if blamed is Blame.NOTHING:
            health.answered_well(now, None)
            done |= {} if url == CONTROL else {url: blamed}
        elif url == CONTROL:
            health.control_failed(blamed, now, now)
        else:
            is_last = all(health.is_spent(other, tries[other]) for other in queue if other != url)
            if not health.failed(Attempt(url, blamed, tries[url], was_good, is_last=is_last), now, now):
                done[url] = blamed
            tries[url] += 1
        for disowned in health.take_disowned():
            done.pop(disowned, None)
    return health, asked, done


@pytest.mark.parametrize("was_good", [False, True])
@pytest.mark.parametrize("urls", [3, 5, 200])
@pytest.mark.parametrize("blamed", [*ERRORS, Blame.HOST, Blame.THROTTLE])
def test_a_host_that_fails_everything_is_soon_left_with_all_its_urls(blamed, urls, was_good):
    health, asked, done = play(range(1, urls + 1), lambda *_: blamed, was_good=was_good)
    assert (health.state, done) == (Health.REFUSING if blamed.is_refusal else Health.DOWN, {})
    assert len(asked) <= 14


@given(st.dictionaries(st.integers(1, 60), st.sampled_from(ERRORS)), st.integers(0, 3), st.booleans())
def test_broken_pages_never_make_a_host_unwell(broken, retries, was_good):
    urls = range(1, 61)
    health, asked, done = play(urls, lambda url, _: broken.get(url, Blame.NOTHING), retries=retries, was_good=was_good)
    assert done == {url: broken.get(url, Blame.NOTHING) for url in urls}
    assert health.state in (Health.WELL, Health.DOUBTED)
    assert all(asked.count(url) == 1 for url in urls if url not in broken)


@given(st.integers(1, 30), st.integers(0, 30), st.integers(1, 12), st.sampled_from([Blame.GATEWAY, Blame.SILENCE]))
def test_an_outage_that_ends_costs_no_page(urls, start, length, blamed):
    _, _, done = play(range(1, urls + 1), lambda _, n: blamed if start <= n < start + length else Blame.NOTHING)
    assert list(done.values()) == [Blame.NOTHING] * urls


@pytest.mark.parametrize(("blamed", "requests"), [(Blame.PAGE, 3), (Blame.FORBIDDEN, 1)])
def test_a_lone_error_costs_no_control(blamed, requests):
    assert play([1], lambda *_: blamed)[1:] == ([1] * requests, {1: blamed})
