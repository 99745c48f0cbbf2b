"""What is remembered of each host's text, and for how long."""

import random
import tracemalloc
from itertools import count, product

import pytest

from softstep.policy.novelty import Memory, PageText, Shown

WORDS = ["".join(letters) for letters in product("bdfgklmprst", "aeiou", "bdfgklmprst", "aeiou", "klnrx")]
TOWN = 0
_pages = count()


def show(memory, host, *blocks, family=0, depth=2):
    return memory.measure(PageText(host, "/", depth, str(next(_pages)), list(blocks), [], False, family))


def long_text(seed, blocks=280):
    words = random.Random(seed).choices(WORDS, k=5 * blocks)
    return [" ".join(words[at : at + 5]) for at in range(0, len(words), 5)]


def day(memory, number):
    """Each lies too much deeper than the last to be its edition."""
    return show(memory, TOWN, f"No events on 2020-01-{number}", *long_text("template"), depth=3 * number).kind


def visit(memory, hosts, *, release=False):
    text = long_text("story")
    for host in hosts:
        show(memory, host, *text)
        if release:
            memory.hosts.release(host)


@pytest.fixture
def small(monkeypatch):
    """Room for about 25 hosts of one long page, and next to no overflow."""
    monkeypatch.setattr("softstep.policy.memory._ALL_HASHES", 20_000)
    monkeypatch.setattr("softstep.policy.memory._OVERFLOW_HASHES", 2000)
    return Memory()


def test_a_calendar_is_stale_with_1500_hosts_of_long_pages_between_its_days():
    memory = Memory()
    day(memory, 1)
    visit(memory, range(1, 1501))
    assert day(memory, 2) is Shown.STALE


def test_a_barren_page_outlasts_its_own_hosts_stories(small):
    assert [day(small, 1), day(small, 2)] == [Shown.UNKNOWN, Shown.STALE]
    for story in range(50):
        show(small, TOWN, *long_text(story))
    assert day(small, 3) is Shown.STALE


def test_a_host_by_itself_is_remembered_for_200_000_hashes():
    memory = Memory()
    for story in range(320):  # each gives about 620
        show(memory, TOWN, *long_text(story))
    assert show(memory, TOWN, *long_text(0)[:-1]).kind is Shown.STALE


def test_old_text_is_forgotten_but_not_what_keeps_coming_back(small):
    show(small, TOWN, "owl")
    for story in range(50):
        show(small, TOWN, "Home and contact", *long_text(story))
    assert [show(small, TOWN, text, "").kind for text in ("owl", "Home and contact")] == [Shown.NEW, Shown.STALE]


def test_a_held_host_is_never_forgotten(small):
    day(small, 1)
    visit(small, range(1, 100), release=True)
    assert day(small, 2) is Shown.STALE


@pytest.mark.parametrize(("others", "kind"), [(10, Shown.STALE), (40, Shown.UNKNOWN)])
def test_a_released_host_is_remembered_while_there_is_room(small, others, kind):
    day(small, 1)
    small.hosts.release(TOWN)
    visit(small, range(1, 1 + others), release=True)
    assert day(small, 2) is kind


def test_a_host_that_is_taken_again_is_held_before_its_next_page(small):
    day(small, 1)
    small.hosts.release(TOWN)
    small.hosts.hold(TOWN)
    visit(small, range(1, 100), release=True)
    assert day(small, 2) is Shown.STALE


def test_a_page_is_told_how_many_of_its_family_it_was_compared_with(small):
    assert [show(small, TOWN, "owl", family=family).peers for family in (1, 1, 2, 1)] == [0, 1, 0, 2]


def test_a_host_takes_no_more_room_as_its_pages_go_by(small):
    for story in range(100):
        show(small, TOWN, *long_text(story))
        show(small, TOWN, *long_text(story)[:-1])
        assert small.hosts.size <= 300 + 6 * 1024


def test_a_worker_takes_no_more_room_as_hosts_go_by(small, monkeypatch):
    monkeypatch.setattr("softstep.policy.novelty._REMEMBERED_PAGES", 10)
    used = []
    tracemalloc.start()
    try:
        for first in (0, 200):
            visit(small, range(first, first + 200), release=True)
            used.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert used[1] - used[0] < 200 * 100  # a host that stayed would take thousands of bytes
