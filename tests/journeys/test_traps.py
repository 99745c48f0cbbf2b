"""Traps are left and honest sites are fetched whole, with default settings and no budget."""

import random
from datetime import date, timedelta

import mazes
import pytest
from web import Answer, page, plain

from softstep import Crawler, open_crawl
from softstep.crawl.host_table import HostTable
from softstep.crawl.steps.traps import TrapDetector

BACKSTOP = 30_000
TRAPS = {
    "a binary tree of boilerplate": (mazes.binary_tree(), 2000, "barren breeding"),
    "a binary tree of random prose": (mazes.binary_tree(True), 2000, "breeding"),
    "a prose tree with next links": (mazes.binary_tree(True, lambda n: [n - 1, n + 1]), 2000, "breeding"),
    "a prose tree with a random link": (
        mazes.binary_tree(True, lambda n: [random.Random(n).randrange(10**6)]),
        2000,
        "breeding",
    ),
    "a calendar of empty days": (mazes.calendar(), 300, "barren"),
    "a calendar with a random daily quote": (mazes.calendar(lambda day: mazes.prose(day, 20)), 1300, "barren"),
    "a calendar of months and days": (mazes.month_calendar, 300, "barren"),
    "sixteen filters over ten products": (mazes.facets, 1000, "barren"),
    "filters in the path": (mazes.path_filters, 1000, "barren"),
    "an endless path that echoes itself": (lambda target: mazes.endless_path(target) + target, 100, "barren"),
    "an endless path": (mazes.endless_path, 100, "barren"),
    "a tarpit of random words": (mazes.tarpit, 2000, "breeding"),
}

BEGUN = date(2019, 1, 1)


def diary_entry(day):
    return "No entry." if (day - BEGUN).days % 60 else mazes.prose(day)


HONEST = {
    "a shop of numbered items": (mazes.shop, 3000 + 150),
    "a shop whose few names repeat": (
        lambda: mazes.shop(1000, name=lambda n: f"{mazes.prose(n % 7, 1)} {mazes.prose(n % 5, 1)}"),
        1000 + 50,
    ),
    "a chain of daily readings": (
        lambda: mazes.comic(400, lambda n: "".join(f"<li>{h}:00 {random.uniform(0, 30):.1f}" for h in range(24))),
        400,
    ),
    "a comic joined by previous and next": (mazes.comic, 5000),
    "a small tree of thin pages": (lambda: mazes.binary_tree(last=999), 1000 + 1),
    "a wiki": (mazes.wiki, 20_000 + 1),
    "a strict taxonomy": (mazes.taxonomy, sum(5**rank for rank in range(6))),
    "a manual in twelve editions": (mazes.editions, 1 + 12 * (1 + 12 + 144)),
    "a gallery whose script names its pictures": (
        lambda: mazes.comic(600, lambda n: f'<script>show({{"src": "/p/{n}.jpg"}})</script>'),
        600,
    ),
    "a gallery whose script finds them by itself": (
        lambda: mazes.comic(600, lambda n: f"<div id=app></div><script>show({n})</script>", mazes.bare),
        600,
    ),
    "a diary with 59 empty days between entries": (
        lambda: mazes.calendar(diary_entry, BEGUN, BEGUN + timedelta(599), BEGUN),
        600 + 1,
    ),
}


def crawl(serve, tmp_path, maze, max_pages=BACKSTOP):
    site = serve(lambda hit: None if hit.target == "/robots.txt" else maze(hit.target))
    Crawler(tmp_path / "c", delay=0, max_pages=max_pages).run(site.url())
    assert not site.repeats()
    return site, open_crawl(tmp_path / "c")


@pytest.mark.parametrize(("maze", "most", "reason"), TRAPS.values(), ids=list(TRAPS))
def test_a_trap_is_left(serve, tmp_path, maze, most, reason):
    site, stored = crawl(serve, tmp_path, maze, max_pages=2 * most)
    assert len(site.log) <= most
    trap = stored.traps()[0]
    assert trap.reason in reason.split()
    assert stored.status().state == "finished"
    assert trap.parked > 0
    assert stored.why(trap.examples[0]).state == "parked"


@pytest.mark.parametrize(("make", "pages"), HONEST.values(), ids=list(HONEST))
@pytest.mark.slow
def test_an_honest_site_is_fetched_whole(serve, tmp_path, make, pages):
    site, stored = crawl(serve, tmp_path, make())
    assert (len(site.targets()), stored.traps()) == (pages, [])


@pytest.fixture
def short_queues(monkeypatch):
    """A worker holds as few of a host's URLs at a time as it does at the default pace."""
    monkeypatch.setattr(HostTable, "slice_size", lambda self: 16)


@pytest.mark.usefixtures("short_queues")
@pytest.mark.slow
def test_a_trial_ends_though_a_dive_is_lost(serve, tmp_path, monkeypatch):
    start_dives, lost = TrapDetector._start_dives, []

    def lose_one(self, family):
        start_dives(self, family)
        if not lost:
            probes = self._batch.judgements().probes
            lost.append(probes.pop())
            probes.append(lost[0]._replace(urls=lost[0].urls - 1))

    monkeypatch.setattr(TrapDetector, "_start_dives", lose_one)
    site, stored = crawl(serve, tmp_path, mazes.binary_tree(True, last=2499))
    assert lost
    assert (len(site.targets()), stored.traps()) == (2500 + 1, [])


@pytest.mark.usefixtures("short_queues")
def test_a_tree_is_left_when_entered_near_its_leaves(serve, tmp_path):
    tree = mazes.binary_tree(True)
    site, stored = crawl(serve, tmp_path, lambda target: tree("/node_900000.html" if target == "/" else target), 4000)
    assert len(site.log) <= 2000
    assert stored.traps()[0].reason == "breeding"


@pytest.mark.slow
def test_a_huge_catalogue_joined_only_by_related_links_is_not_left(serve, tmp_path):
    site, stored = crawl(serve, tmp_path, mazes.catalogue(), max_pages=4500)
    assert (len(site.targets()), stored.traps()) == (4500, [])


@pytest.mark.slow
def test_a_huge_uneven_taxonomy_is_not_left(serve, tmp_path):
    def children(path):
        return 0 if path.count("/") > 8 else random.Random(path).choice([0, 1, 2, 3, 9, 15]) if path != "/life" else 9

    site, stored = crawl(serve, tmp_path, mazes.taxonomy(children), max_pages=3000)
    assert (len(site.targets()), stored.status().parked) == (3000, 0)


def test_a_trap_does_not_take_the_honest_pages_of_its_host_with_it(serve, tmp_path):
    days, strips = mazes.calendar(), mazes.comic(500)

    def maze(target):
        return page(f"/calendar/{date.today()}", "/comic/1") if target == "/" else days(target) or strips(target)

    site, stored = crawl(serve, tmp_path, maze)
    assert sum(target.startswith("/comic") for target in site.targets()) == 499
    assert sum(target.startswith("/calendar") for target in site.targets()) <= 300
    assert [trap.pattern for trap in stored.traps()] == ["/calendar/*"]


def test_a_sitemap_vouches_for_pages_that_look_barren(serve, tmp_path):
    first = date(2020, 1, 1)
    days = mazes.calendar(start=first)
    listed = [f"/calendar/{first + timedelta(n)}" for n in range(600)]

    def routes(hit):
        if hit.target == "/robots.txt":
            return plain(f"Sitemap: {site.url('/map.txt')}")
        return plain("\n".join(map(site.url, listed))) if hit.target == "/map.txt" else days(hit.target)

    site = serve(routes)
    Crawler(tmp_path / "c", delay=0, max_pages=BACKSTOP).run(site.url())
    assert set(listed) <= set(site.targets())
    assert len(site.log) <= 600 + 300


@pytest.mark.slow
def test_a_probe_finds_life_beyond_a_long_desert(serve, tmp_path):
    diary = mazes.calendar(
        lambda day: "No entry." if (day - BEGUN).days < 203 else mazes.prose(day), BEGUN, BEGUN + timedelta(299), BEGUN
    )
    strips = mazes.comic(1500)

    def maze(target):
        return page(f"/calendar/{BEGUN}", "/comic/1") if target == "/" else diary(target) or strips(target)

    site, stored = crawl(serve, tmp_path, maze)
    assert sum(target.startswith("/calendar") for target in site.targets()) == 300
    assert stored.status().parked == 0


def test_repeated_content_stops_a_path_and_its_shape_does_not(serve, tmp_path):
    real = {"/": page("/img/img/img/a.html", "/missing/"), "/img/img/img/a.html": page(text=mazes.prose(1))}
    site, _ = crawl(serve, tmp_path, lambda target: real.get(target, page("shop/", "help/", text="Our home page")))
    assert "/img/img/img/a.html" in site.targets()
    assert len(site.log) <= 100


def test_pagination_goes_on_while_pages_are_new(serve, tmp_path):
    def maze(target):
        start = int(target.partition("=")[2] or 0)
        return Answer(page(*[f"/news?start={start + 7}"] * (start < 2100), text=mazes.prose(start)))

    site, _ = crawl(serve, tmp_path, maze)
    assert site.targets()[-1] == "/news?start=2100"
