import random
import string
from collections import Counter
from contextlib import closing

import pytest
from web import Answer, page, plain

from softstep.crawl.hosts.queue import HostQueue
from softstep.model.frontier import Task
from softstep.model.states import Kind
from softstep.store.db.sqlite import Sqlite
from softstep.store.queries import link_graph

NAMES = ("--resolve", "*.test=127.0.0.1")


def prose(key):
    dice = random.Random(key)
    return " ".join("".join(dice.choices(string.ascii_lowercase, k=6)) for _ in range(60))


def linking(links):
    """Every page has text of its own, and the links that `links` gives its path."""

    def answer(hit):
        if hit.target == "/robots.txt":
            return None
        return page(*links.get(hit.target, ()), text=prose(hit.host + hit.target))

    return answer


@pytest.mark.parametrize("order", ["priority", "bfs"])
def test_a_much_linked_url_moves_up_while_it_waits_in_the_slice(serve, softstep, order):
    pages = [f"/p{n}" for n in range(14)]
    site = serve(linking({"/": [*pages, "/star"], "/p0": ["/star"], "/p1": ["/star"]}))
    softstep.crawl(site.url(), "--delay", "0.15", "--order", order)
    asked = site.targets()
    assert asked.index("/star") < 11 if order == "priority" else asked == ["/", *pages, "/star"]


@pytest.mark.slow
def test_pagerank_finds_what_one_good_page_links_to(serve, softstep):
    pages = [f"/p{n}" for n in range(900)]
    site = serve(linking({"/": ["/hub", *pages], "/hub": ["/gem"], **dict.fromkeys(pages, ("/hub",))}))
    softstep.crawl(site.url(), "--max-pages", 800, "--rate", 200)
    assert "/gem" in site.targets()


def test_sitemap_priority_orders_pages_and_a_low_band_still_gets_turns(serve, softstep):
    routes = {"/": page()}
    site = serve(lambda hit: routes.get(hit.target) or page(text=prose(hit.target)))
    entries = "".join(
        f"<url><loc>{site.url(f'/{name}{n}')}</loc><priority>{priority}</priority></url>"
        for name, priority in (("low", 0.1), ("high", 0.9))
        for n in range(400)
    )
    routes["/map.xml"] = Answer(f"<urlset>{entries}</urlset>", headers={"Content-Type": "application/xml"})
    routes["/robots.txt"] = plain(f"Sitemap: {site.url('/map.xml')}")
    softstep.crawl(site.url(), "--max-pages", 97)
    assert 4 <= sum(target.startswith("/low") for target in site.targets()) <= 9


def test_a_low_bands_turns_are_counted_in_pages_and_not_in_assets():
    kinds = [(Kind.ASSET, 16)] * 160 + [(Kind.PAGE, 16)] * 40 + [(Kind.PAGE, 22)] * 20
    tasks = [Task(n, 1, f"http://a.test/{n}", kind, 0, band, 1, 0, 0, None) for n, (kind, band) in enumerate(kinds)]
    queue = HostQueue()
    queue.refill(list(tasks), len(tasks), pages_begun=3)
    assert sorted(queue) == tasks
    bands = [task.band for task in queue if task.kind == Kind.PAGE]
    assert [number for number, band in enumerate(bands[:42], 4) if band == 22] == [16, 32]


def test_better_seeds_go_first(serve, softstep, tmp_path):
    site = serve(linking({}))
    rows = [f"{site.url(host=f'site{rank}.test')},{rank}\n" for rank in range(1500, 0, -1)]
    (tmp_path / "seeds.csv").write_text("url,rank\n" + "".join(rows))
    softstep.crawl("-i", "seeds.csv", *NAMES, "--allow-private", "--max-pages", 10, "--concurrency", 1)
    ranks = [int(hit.host[4:-5]) for hit in site.log if hit.target == "/"]
    assert len(ranks) == 10
    assert max(ranks) <= 20


@pytest.mark.slow
def test_blogs_on_one_domain_do_not_take_over(serve, softstep):
    links = {f"/p{n}": [f"/p{n + 1}", f"/p{n + 2}"] for n in range(200)}
    site = serve(linking(links))
    hosts = [*(f"b{n}.blogs.test" for n in range(1500)), "one.test", "two.test"]
    links["/"] = [site.url("/p0", host) for host in hosts]
    softstep.crawl(site.url(host="hub.test"), *NAMES, "--scope", "web", "--max-pages", 90, "--rate", 50)
    pages = Counter(hit.host for hit in site.log if hit.target != "/robots.txt")
    assert min(pages["one.test"], pages["two.test"]) >= 15


def test_an_overgrown_host_is_flagged_but_not_a_seeds(serve, softstep):
    links = {f"/list{n}": [f"/item/{n}-{m}" for m in range(3000)] for n in range(4)}
    lists, site = list(links), serve(linking(links))
    links["/"] = [*lists, site.url("/start", "vast.test")]
    links["/start"] = lists
    softstep.crawl(site.url(host="seed.test"), *NAMES, "--scope", "web", "--max-pages", 600, "--rate", 150)
    shown = softstep("traps", softstep.folder).stdout
    assert "vast.test" in shown
    assert "1 other host links to it" in shown
    assert "seed.test" not in shown


def test_the_graph_of_hosts_is_read_only_until_it_is_full(serve, softstep):
    pages = [f"/p{n}" for n in range(600)]
    others = [f"http://h{n}.test/" for n in range(3)]
    site = serve(linking({"/": [*pages, *others]}))
    softstep.crawl(site.url())
    steps = []
    with closing(Sqlite(softstep.folder / "crawl.db", writable=False)) as db:
        assert len(link_graph.host_edges(db, 2, lambda: steps.append("full")).targets) == 2
        assert len(link_graph.host_edges(db, 9, lambda: steps.append("roomy")).targets) == 3
    assert Counter(steps) == {"full": 1, "roomy": 3}
