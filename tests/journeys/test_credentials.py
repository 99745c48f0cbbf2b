"""Do credentials reach the host that they are for, and nothing else: no other host, no file, no message?"""

import os
from base64 import b64encode

import pytest
from evidence import TEST_NAMES
from nginx import Nginx
from traces import holding, traces
from web import Answer, page, plain, redirect

SECRET = "s3cret"
BASIC = b64encode(f"ann:{SECRET}".encode()).decode()
FLAGS = [TEST_NAMES, "--scope", "web", "--log", "requests.jsonl"]


def with_login(url):
    return url.replace("//", f"//ann:{SECRET}@", 1)


def leaks(hits):
    return [hit for hit in hits if SECRET in repr(hit) or BASIC in repr(hit)]


def assert_no_trace(softstep, *runs, urls=()):
    assert holding(traces(softstep, *runs, urls=urls), SECRET, BASIC) == []


GIVEN = {
    "a seed's userinfo": (None, "authorization", f"Basic {BASIC}"),
    "Authorization": (f"Authorization: Bearer {SECRET}", "authorization", f"Bearer {SECRET}"),
    "Cookie": (f"cookie: id={SECRET}", "cookie", f"id={SECRET}"),
    "an API key": (f"X-Api-Key: {SECRET}", "x-api-key", SECRET),
    "a variable under any name": ("X-Team: env:TEAM", "x-team", SECRET),
}


@pytest.mark.parametrize(("header", "name", "value"), GIVEN.values(), ids=list(GIVEN))
def test_a_credential_goes_to_the_seeds_host_alone(serve, softstep, header, name, value):
    site = serve({})
    url, seed = site.url, site.url("/", "site.test")
    links = [url("/linked", "b.test"), url("/below", "sub.site.test"), "/out", "/broken"]
    site.routes |= {
        "site.test/robots.txt": redirect(url("/rules.txt", "b.test")),
        "b.test/rules.txt": plain(f"Sitemap: {url('/map.xml', 'b.test')}"),
        "site.test/": page(*links) + f'<img src="{url("/a.png", "b.test")}">',
        "site.test/out": redirect(url("/redirected", "b.test"), 307),
        "b.test/redirected": redirect(url("/back", "site.test")),
        "site.test/broken": Answer(raw=b""),
    }
    words = [seed, "--header", header] if header else [with_login(seed)]
    done = softstep.crawl(*words, *FLAGS, "--assets", "--retries", 0, env={**os.environ, "TEAM": SECRET})
    own = {hit.target: hit.headers.get(name) for hit in site.log if hit.host == "site.test"}
    assert [own[target] for target in ("/", "/out", "/back")] == [value] * 3
    others = [hit for hit in site.log if hit.host != "site.test"]
    assert {hit.target for hit in others} >= {"/rules.txt", "/map.xml", "/linked", "/below", "/redirected", "/a.png"}
    assert leaks(others) == []
    assert_no_trace(softstep, done, urls=[seed])


def test_a_seeds_redirect_does_not_hand_credentials_on(serve, softstep):
    site = serve({"b.test/": page("/a")})
    site.routes["site.test/"] = redirect(site.url("/", "b.test"), 301)
    words = [with_login(site.url("/", "site.test")), "--header", f"Cookie: id={SECRET}", *FLAGS]
    runs = [softstep.crawl(*words, "--max-pages", 2), softstep.crawl(*words, "--max-pages", "none")]
    assert site.targets("b.test") == ["/", "/a"]
    assert {hit.host for hit in leaks(site.log)} == {"site.test"}
    assert_no_trace(softstep, *runs)


def test_one_seeds_login_is_not_for_another_seed(serve, softstep):
    site = serve({"/": page()})
    softstep.crawl(with_login(site.url("/", "site.test")), site.url("/", "b.test"), *FLAGS)
    assert site.targets("b.test") == ["/"]
    assert {hit.host for hit in leaks(site.log)} == {"site.test"}


def test_a_login_is_not_for_another_port(serve, softstep):
    """A different port is a different protection space (RFC 9110, 11.5), often run by somebody else."""
    other = serve({})
    site = serve({"/": redirect(other.url("/there", "site.test"))})
    softstep.crawl(with_login(site.url("/", "site.test")), *FLAGS)
    assert leaks(site.log) and other.targets() == ["/there"]
    assert leaks(other.log) == []


def test_userinfo_from_a_site_is_dropped(serve, softstep):
    """Only the archive has it, inside the answers that the site itself sent."""
    site = serve({"/linked": page("/next"), "/moved": page()})
    linked, moved = site.url("/linked", "b.test"), site.url("/moved", "c.test")
    site.routes |= {"/": page(with_login(linked), "/out"), "/out": redirect(with_login(moved))}
    done = softstep.crawl(site.url("/", "site.test"), *FLAGS)
    assert sorted(site.targets()) == ["/", "/linked", "/moved", "/next", "/out"]
    assert leaks(site.log) == []
    places = traces(softstep, done, urls=[linked, moved])
    (archive,) = holding(places, SECRET, BASIC)
    assert archive.endswith(".warc.gz") and places[archive].count(SECRET.encode()) == 2


def test_a_users_cookie_joins_the_sites_own_and_is_still_not_kept(serve, softstep):
    site = serve({"/": Answer(page("/a"), headers={"Set-Cookie": "theme=dark"})})
    done = softstep.crawl(site.url("/", "site.test"), "--header", f"Cookie: id={SECRET}", *FLAGS)
    assert sorted(site.log[-1].headers["cookie"].split("; ")) == [f"id={SECRET}", "theme=dark"]
    assert_no_trace(softstep, done)


def test_a_resumed_crawl_reads_the_variable_again(serve, softstep):
    site = serve({"/": page("/a")})
    words = [site.url(), "--header", "Authorization: env:TOKEN", "--max-pages", 1]
    runs = [softstep.crawl(*words, env={**os.environ, "TOKEN": f"old-{SECRET}"})]
    assert "TOKEN" in softstep.crawl("--max-pages", 2, code=2).stderr
    runs.append(softstep.crawl("--max-pages", 2, env={**os.environ, "TOKEN": f"new-{SECRET}"}))
    assert [hit.headers["authorization"] for hit in site.log[1:]] == [f"old-{SECRET}", f"new-{SECRET}"]
    assert_no_trace(softstep, *runs)


def test_a_shared_certificate_does_not_share_credentials_over_http2(tmp_path_factory, softstep):
    away = "location = /out { return 302 https://other.test:$server_port/a.html; }"
    files = {"index.html": page("/out"), "a.html": page()}
    with Nginx(tmp_path_factory.mktemp("site"), files, directives=away) as site:
        done = softstep.crawl(with_login(site.url()), *site.flags, *FLAGS)
    sent = {(line.host, line.protocol, line.authorization) for line in site.log}
    assert sent == {("site.test", "HTTP/2.0", f"Basic {BASIC}"), ("other.test", "HTTP/2.0", "")}
    assert_no_trace(softstep, done)


MISTAKES = {
    "a header without a colon": ["--header", f"Authorization Bearer {SECRET}"],
    "a header with a line break": ["--header", f"Authorization: {SECRET}\r\nX-More: 1"],
    "a variable with a line break": ["--header", "Authorization: env:TWO_LINES"],
    "a seed with a bad port": [with_login("http://site.test:99999/")],
    "a seed with another scheme": [with_login("ftp://site.test/")],
    "a proxy with a bad port": ["--proxy", with_login("http://127.0.0.1:99999")],
}


@pytest.mark.parametrize("words", MISTAKES.values(), ids=list(MISTAKES))
def test_an_error_does_not_repeat_the_secret(serve, softstep, words):
    site = serve({})
    done = softstep.crawl(site.url(), *words, TEST_NAMES, code=2, env={**os.environ, "TWO_LINES": f"{SECRET}\nX: 1"})
    assert done.stderr and SECRET not in done.stdout + done.stderr
    assert site.log == []
