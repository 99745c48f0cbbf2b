"""One site under several names is fetched once, and different sites are never taken for one."""

import ssl

import pytest
import trustme
from mazes import prose
from web import Answer, page, redirect

from softstep.model.url import stored_url
from softstep.policy.aliases import RECHECK_EVERY

WEB = ("--scope", "web", "--resolve", "*.test=127.0.0.1")
PATHS = [f"/p{n}" for n in range(60)]


def article(path, *links):
    return page(*links, title=path, text=prose(path))


def manual(target, paths=PATHS, *more):
    """A home page that links to every other."""
    return article("/", *paths, *more) if target == "/" else article(target, "/") if target in paths else None


@pytest.fixture
def hosts(serve):
    """Serves each `name=function of the target` as name.test."""

    def start(**sites):
        return serve(lambda hit: None if hit.target == "/robots.txt" else sites[hit.host[:-5]](hit.target))

    return start


def stored(softstep):
    return {url for url, row in softstep.pages().items() if row["status"] == 200}


@pytest.mark.slow
def test_a_site_under_three_names_costs_little_more_than_one(hosts, softstep):
    paths = ["/", *(f"/p{n}" for n in range(1, 100))]

    def content(target):
        n = paths.index(target)
        near = [paths[m % 100] for m in (n + 1, 3 * n + 1, 3 * n + 2, 3 * n + 3)]
        return article(target, *(site.url(path, f"{name}.test") for path in near for name in ("main", "old", "copy")))

    site = hosts(main=content, copy=content, old=lambda target: redirect(site.url(target, "main.test"), 301))
    softstep.crawl(site.url("/", "main.test"), *WEB, "--delay", "0.1")
    assert len(site.log) <= 150
    assert stored(softstep) >= {site.url(path, "main.test") for path in paths}


def linked_as_old(hosts, old, paths=PATHS):
    site = hosts(
        hub=lambda target: page(*(site.url(path, "old.test") for path in paths)),
        old=lambda target: old(target, site.url(target, "new.test")),
        new=article,
    )
    site.words = (site.url("/", "hub.test"), *WEB)
    return site


def test_an_alias_is_learned_and_its_links_are_rewritten_without_a_request(hosts, softstep):
    site = linked_as_old(hosts, lambda target, new: redirect(new, 301))
    softstep.crawl(*site.words)
    assert 3 <= len(site.targets("old.test")) <= 10
    assert sorted(site.targets("new.test")) == sorted(PATHS)
    spared = min(set(PATHS) - set(site.targets("old.test")))
    why = softstep.json("why", site.url(spared, "old.test"))
    assert (why["state"], why["reason"]) == ("skipped", "alias")
    assert site.url(spared, "new.test") in why["detail"]


def test_an_alias_is_kept_across_a_resume(hosts, softstep):
    site = linked_as_old(hosts, lambda target, new: redirect(new, 301))
    softstep.crawl(*site.words)
    before, later = len(site.targets("old.test")), [f"/later{n}" for n in range(2)]
    first_routes = site.routes
    more = page(*(site.url(path, "old.test") for path in later))
    site.routes = lambda hit: more if hit.target == "/more" else first_routes(hit)
    softstep.crawl(site.url("/more", "hub.test"), *WEB)
    rechecked = [path for path in later if stored_url(site.url(path, "old.test")).fp % RECHECK_EVERY == 0]
    assert site.targets("old.test")[before:] == rechecked
    assert set(site.targets("new.test")) == {*PATHS, *later}


NO_ALIASES = {
    "one section has moved": [f"/moved/{n}" for n in range(20)] + [f"/kept/{n}" for n in range(20)],
    "some pages beside its home page have moved": ["/"] + [f"/{kind}{n}" for kind in ("moved", "k") for n in range(9)],
}


@pytest.mark.parametrize("paths", NO_ALIASES.values(), ids=list(NO_ALIASES))
def test_a_host_that_redirects_in_part_loses_no_page(hosts, softstep, paths):
    site = linked_as_old(hosts, lambda target, new: redirect(new) if "moved" in target else article(target), paths)
    softstep.crawl(*site.words)
    assert set(site.targets("old.test")) == set(paths)
    assert set(site.targets("new.test")) == {path for path in paths if "moved" in path}


def test_a_host_that_sends_everything_to_one_page_is_no_alias(hosts, softstep):
    site = linked_as_old(hosts, lambda target, new: redirect(site.url("/", "new.test")), ["/", *PATHS])
    softstep.crawl(*site.words)
    assert site.targets("new.test") == ["/"]
    assert len(site.targets("old.test")) == 1 + len(PATHS)


def test_http_is_learned_as_an_alias_of_https(serve, softstep):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("site.test").configure_cert(context)
    authority.cert_pem.write_to_path(softstep.cwd / "ca.pem")
    plain = serve(lambda hit: redirect(secure.url(hit.target, "site.test"), 301))
    routes = {path: article(path) for path in PATHS} | {"/": page(*(plain.url(path, "site.test") for path in PATHS))}
    secure = serve(routes, tls=context)
    softstep.crawl(secure.url("/", "site.test"), *WEB, "--ca-file", "ca.pem")
    assert 3 <= len(plain.targets()) <= 10
    assert sorted(secure.targets()) == sorted(routes)


def mirrored(hosts, copy=manual, main=manual):
    site = hosts(hub=lambda target: page(site.url("/", "main.test"), site.url("/", "copy.test")), main=main, copy=copy)
    site.words = (site.url("/", "hub.test"), *WEB, "--delay", "0.05")
    return site


def test_a_mirror_is_parked_and_why_says_so(hosts, softstep):
    def naming_itself(host):
        return lambda target: manual(target).replace('href="', f'href="{site.url("", host)}')

    site = mirrored(hosts, naming_itself("copy.test"), naming_itself("main.test"))
    softstep.crawl(*site.words)
    assert set(site.targets("main.test")) == {"/", *PATHS}
    (trap,) = softstep.json("traps")["traps"]
    assert (trap["host"], trap["reason"]) == ("copy.test", "mirror")
    assert trap["parked"] == 1 + len(PATHS) - len(site.targets("copy.test")) > 15
    why = softstep.json("why", trap["examples"][0])
    assert (why["state"], why["reason"]) == ("parked", "mirror")
    assert "main.test" in why["detail"]
    assert trap["id"] in why["detail"]


@pytest.mark.parametrize("late", ["main", "copy"])
def test_a_site_is_not_fetched_twice_whichever_name_is_ahead(hosts, softstep, late):
    def behind(target):
        return Answer(manual(target), wait_s=0.12)

    site = mirrored(hosts, **{late: behind})
    softstep.crawl(*site.words, "--delay", "0")
    assert set(site.targets("main.test") + site.targets("copy.test")) == {"/", *PATHS}
    assert len(site.targets(f"{late}.test")) < 40
    assert [trap["reason"] for trap in softstep.json("traps")["traps"]] == ["mirror"]


@pytest.mark.slow
def test_a_seeds_host_is_the_original_even_when_it_is_behind(hosts, softstep):
    def main(target):
        return Answer(manual(target, PATHS, site.url("/", "copy.test")), wait_s=0.1)

    site = hosts(main=main, copy=lambda target: manual(target, PATHS, site.url("/", "copy.test")))
    softstep.crawl(site.url("/", "main.test"), *WEB)
    assert set(site.targets("main.test")) == {"/", *PATHS}
    assert [trap["host"] for trap in softstep.json("traps")["traps"]] == ["copy.test"]


def test_links_are_asked_after_all_when_an_alias_is_disproved(hosts, softstep):
    site = linked_as_old(hosts, lambda target, new: article(target) if target == "/own" else redirect(new))
    softstep.crawl(*site.words)
    assert len(site.targets("old.test")) <= 10
    softstep.crawl(site.url("/own", "old.test"), *WEB)
    assert sorted(site.targets("old.test")) == sorted(["/own", *PATHS])


def test_pages_that_only_the_mirror_has_are_fetched(hosts, softstep):
    own = {"/extra": article("/extra", "/extra2"), "/extra2": article("/extra2")}

    def home_with_extra(target):
        return manual(target, PATHS, "/extra")

    site = mirrored(hosts, lambda target: own.get(target) or home_with_extra(target), home_with_extra)
    softstep.crawl(*site.words)
    assert softstep.json("status")["parked"] > 0
    assert stored(softstep) >= {site.url(path, "copy.test") for path in own}


def test_a_mirror_can_be_allowed(hosts, softstep):
    site = mirrored(hosts)
    softstep.crawl(*site.words)
    softstep("traps", softstep.folder, "--allow", softstep.json("traps")["traps"][0]["id"])
    softstep.crawl()
    assert sorted(site.targets("copy.test")) == sorted(["/", *PATHS])
    assert softstep.json("status")["parked"] == 0


def test_a_blocked_mirror_is_never_asked_again(hosts, softstep):
    site = mirrored(hosts)
    softstep.crawl(*site.words)
    softstep("traps", softstep.folder, "--block", softstep.json("traps")["traps"][0]["id"])
    asked, first_routes = site.targets("copy.test"), site.routes
    site.routes = lambda hit: page(site.url("/new", "copy.test")) if hit.target == "/more" else first_routes(hit)
    softstep.crawl(site.url("/more", "hub.test"), *WEB, "--traps", "off", "--max-depth", "9")
    assert site.targets("copy.test") == asked
    assert softstep.json("why", site.url("/new", "copy.test"))["reason"] == "blocked"


FEW = PATHS[:30]
STRANGERS = {
    "an address": lambda name, target: manual(target, FEW) + prose((name, target)),
    "a parking page": lambda name, target: page(*FEW, text="This domain is for sale."),
    "a few stock pages": lambda name, target: (
        manual(target, FEW) + ("" if target in FEW[:8] else prose((name, target)))
    ),
}


@pytest.mark.parametrize("answer", STRANGERS.values(), ids=list(STRANGERS))
def test_sites_are_no_mirrors_for_sharing(hosts, softstep, answer):
    site = mirrored(hosts, lambda target: answer("copy", target), lambda target: answer("main", target))
    softstep.crawl(*site.words)
    assert len(site.targets("main.test")) == len(site.targets("copy.test")) == 1 + len(FEW)
    assert "mirror" not in [trap["reason"] for trap in softstep.json("traps")["traps"]]
