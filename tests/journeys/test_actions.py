"""With credentials, is no link requested that would log out or change something?"""

import pytest
from web import page, plain, redirect

LINKS = {
    "/logout/": "Bye",
    "/item/3/delete": "<img src=x>",
    "/go/1": "<b>Log</b> out",
    "/go/2": "<img alt='In den Warenkorb'>",
    "/blog/how-to-log-out": "How to log out",
    "/away": "Away",
}
ACTIONS = {"/logout/", "/item/3/delete", "/go/1", "/go/2", "/go/3", "/go/4", "/sign-out", "/unsubscribe"}
PAGES = {"/", "/blog/how-to-log-out", "/away", "/map.xml"}


@pytest.fixture
def site(serve):
    site = serve({target: page(text=target) for target in ACTIONS | PAGES})
    home = "".join(f'<a href="{href}">{label}</a>' for href, label in LINKS.items())
    site.routes |= {
        "/": home + "<a href=/go/3 title=Delete><i></i></a><a href=/go/4 data-method=post>Star</a>",
        "/away": redirect("/sign-out"),
        "/blog/how-to-log-out": page("/go/1"),
        "/robots.txt": plain(f"Sitemap: {site.url('/map.xml')}"),
        "/map.xml": plain(site.url("/unsubscribe")),
    }
    return site


@pytest.mark.parametrize("how", ["cookie", "token", "password", "file"])
def test_actions_are_skipped_however_they_are_found(site, softstep, how):
    (softstep.cwd / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\t1\n")
    words = {
        "cookie": [site.url(), "--header", "Cookie: sid=1"],
        "token": [site.url(), "--header", "Authorization: Bearer 1"],
        "password": [site.url().replace("//", "//ann:word@")],
        "file": [site.url(), "--cookies", "cookies.txt"],
    }[how]
    softstep.crawl(*words)
    assert sorted(site.targets()) == sorted(PAGES)
    assert softstep.json("status")["skipped"]["action"] == len(ACTIONS)
    assert "its text, Log out" in softstep.read("why", softstep.folder, site.url("/go/1"))


def test_without_credentials_they_are_ordinary_links(site, softstep):
    softstep.crawl(site.url())
    assert set(site.targets()) == ACTIONS | PAGES


def test_they_stay_skipped_until_a_run_says_follow_actions(site, softstep, monkeypatch):
    monkeypatch.setenv("SESSION", "sid=1")
    softstep.crawl(site.url(), "--header", "Cookie: env:SESSION", "--max-pages", 1)
    softstep.crawl("--max-pages", 100)
    softstep("recrawl", softstep.folder, "--all")
    assert set(site.targets()) == PAGES
    softstep.crawl("--follow-actions")
    assert set(site.targets()) == ACTIONS | PAGES
