"""Can a site lead the crawl to a non-public address?

One server listens on two loopback addresses. The seed is at the first, which typing it allows; the second stands for
the private network. The ranges themselves are tested in tests/policy.
"""

import pytest
from evidence import star
from names import Name, NameServer
from web import Answer, page, plain, redirect

OUTER, INNER = "127.0.0.1", "127.0.0.2"


@pytest.fixture
def site(serve):
    return serve({}, addresses=(OUTER, INNER))


@pytest.fixture
def names():
    with NameServer({"site.test": Name(OUTER), "twin.test": Name(OUTER), "inner.test": Name(INNER)}) as server:
        yield server


def inside(site):
    return [hit.target for hit in site.log if hit.address == INNER]


def sitemap(url, outer="urlset", inner="url"):
    text = f'<{outer} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"><{inner}><loc>{url}</loc></{inner}></{outer}>'
    return Answer(text, headers={"Content-Type": "application/xml"})


def naming_a_sitemap(site, answer):
    return {"/robots.txt": plain(f"Sitemap: {site.url('/map.xml', 'site.test')}"), "/map.xml": answer}


WAYS = {
    "a link": lambda site, url: {"/": page(url)},
    "a seed's redirect": lambda site, url: {"/": redirect(url)},
    "a page's redirect": lambda site, url: {"/": page("/out"), "/out": redirect(url)},
    "a refresh": lambda site, url: {"/": Answer(page(), headers={"Refresh": f"0; url={url}"})},
    "a robots.txt redirect": lambda site, url: {"/robots.txt": redirect(url)},
    "a sitemap's place": lambda site, url: {"/robots.txt": plain(f"Sitemap: {url}")},
    "a sitemap's entry": lambda site, url: naming_a_sitemap(site, sitemap(url)),
    "a sitemap index": lambda site, url: naming_a_sitemap(site, sitemap(url, "sitemapindex", "sitemap")),
    "an image": lambda site, url: {"/": f'<!doctype html><img src="{url}">'},
    "a stylesheet's import": lambda site, url: {
        "/": '<!doctype html><link rel="stylesheet" href="/a.css">',
        "/a.css": Answer(f'@import "{url}";', headers={"Content-Type": "text/css"}),
    },
}


@pytest.mark.parametrize("way", WAYS.values(), ids=list(WAYS))
def test_nothing_leads_inside_without_allow_private(site, names, softstep, way):
    routes = {"/": page(), **way(site, site.url("/private", "inner.test"))}
    site.routes |= {f"site.test{target}": answer for target, answer in routes.items()}
    words = [site.url("/", "site.test"), names.flag, "--scope", "web", "--assets"]
    softstep.crawl(*words, code=None)
    assert site.log and inside(site) == []
    softstep.folder = softstep.cwd / "allowed.crawl"
    softstep.crawl(*words, "--allow-private")
    assert "/private" in inside(site)


def test_a_checked_link_is_guarded_too(site, names, softstep):
    site.routes["site.test/"] = page(site.url("/public", "twin.test"), site.url("/private", "inner.test"))
    softstep.crawl(site.url("/", "site.test"), names.flag, "--check-links")
    assert (set(site.targets("twin.test")), inside(site)) == ({"/public"}, [])


def test_every_spelling_is_skipped_with_its_reason_and_comes_back_when_allowed(site, names, softstep):
    hosts = [INNER, "2130706434", "0x7f000002", "0177.0.0.02", "127.2", f"[::ffff:{INNER}]", f"site.test@{INNER}"]
    links = {f"/{number}": site.url(f"/{number}", host) for number, host in enumerate(hosts)}
    site.routes["site.test/"] = page(*links.values())
    softstep.crawl(site.url("/", "site.test"), names.flag, "--scope", "web")
    assert inside(site) == []
    assert softstep.json("status")["skipped"] == {"private_address": len(hosts)}
    why = softstep.json("why", links["/1"])
    assert (why["state"], why["reason"]) == ("skipped", "private_address") and INNER in why["detail"]
    softstep.crawl("--allow-private")
    assert sorted(target for target in inside(site) if target != "/robots.txt") == list(links)


@pytest.mark.parametrize("host", ["site.test", "twin.test"], ids=["the seed's host", "a linked host"])
def test_a_changed_dns_answer_does_not_lead_inside(site, names, softstep, host):
    def move_inside(hit):
        names.zone[host] = Name(INNER, ttl_s=1)
        return star(30)["/"]

    names.zone[host] = Name(OUTER, ttl_s=1)
    site.routes |= {"site.test/": page(site.url("/list", host)), "/list": move_inside}
    softstep.crawl(site.url("/", "site.test"), names.flag, "--scope", "web", "--delay", 0.2)
    assert inside(site) == []
    assert softstep.json("status")["skipped"]["private_address"] > 0


def test_a_dead_address_is_no_way_to_a_private_one(site, names, softstep):
    site.routes |= {"site.test/": page(site.url("/private", "both.test")), "both.test/robots.txt": Answer(raw=b"")}
    softstep.crawl(site.url("/", "site.test"), names.flag, "--scope", "web", f"--resolve=both.test={OUTER},{INNER}")
    assert "both.test" in {hit.host for hit in site.log}
    assert inside(site) == []


def test_a_seed_from_a_list_allows_nothing(site, names, softstep):
    (softstep.cwd / "seeds.txt").write_text(site.url("/", "inner.test"))
    softstep.crawl(site.url("/", "site.test"), "-i", "seeds.txt", names.flag)
    assert (site.targets("site.test"), inside(site)) == (["/"], [])
    assert softstep.json("why", site.url("/", "inner.test"))["reason"] == "private_address"
