"""A trap is seen for what it is, however many other hosts are read between two of its pages."""

import random
import resource
from datetime import date, timedelta
from itertools import product

import pytest
from web import Answer, page

BUSY = [f"127.9.{n // 250}.{n % 250 + 1}" for n in range(1500)]
TOWN, FIRST_DAY, STORIES = "127.9.9.9", date(2020, 1, 1), 8
WORDS = ["".join(letters) for letters in product("bdfgklmprst", "aeiou", "bdfgklmprst", "aeiou", "klnrx")]


def long_text(seed):
    """About 12 kB in 292 paragraphs."""
    words = random.Random(seed).choices(WORDS, k=1890)
    short = [words[at : at + 5] for at in range(440, len(words), 5)]
    return "<p>".join(map(" ".join, [words[:140], words[140:440], *short]))


def answer(hit):
    """Each host has a chain of stories. The town has an endless calendar too."""
    section, _, name = hit.target[1:].partition("/")
    if section == "story":
        onward = [f"/story/{int(name) + 1}"] * (int(name) < STORIES)
        return page(*onward, text=long_text(hit.host + hit.target))
    if section == "calendar":
        day = date.fromisoformat(name)
        return page(f"/calendar/{day + timedelta(1)}", text=f"No events on {day:%A %d %B %Y}<p>{long_text('template')}")
    return page(f"/calendar/{FIRST_DAY}", "/story/1", text="Welcome") if hit.target == "/" else "No rules"


@pytest.fixture
def many_sockets():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8192)), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.slow
def test_an_endless_calendar_among_1500_busy_hosts_of_long_pages(many_sockets, serve, softstep):
    site = serve(lambda hit: Answer(answer(hit), headers={"Connection": "close"}), addresses=[TOWN, *BUSY])
    seeds = softstep.cwd / "seeds.txt"
    seeds.write_text("\n".join([site.url("/", TOWN), *(site.url("/story/1", host) for host in BUSY)]))
    softstep.crawl("-i", seeds, "--allow-private", "--delay=0.05", "--scope=host", "--max-pages=13000", timeout=600)

    asked = site.targets(TOWN)
    # As on a host by itself: the second day shows nothing new, and each later one adds 1 to a debt whose limit is 200.
    assert sum("calendar" in target for target in asked) == 2 + 200
    assert sum("story" in target for target in site.targets()) == (1 + len(BUSY)) * STORIES
    assert not site.repeats()
