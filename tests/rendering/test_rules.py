"""A script's request is a request of the crawl: it passes every rule, counts against no limit, and keeps no secret."""

import json
import os
import zlib

import pytest
from evidence import records
from scripted import AUTO, NEEDS_BROWSER, ROBOTS, code, data, scripted, texts, warnings
from web import Answer, page, plain, redirect

pytestmark = NEEDS_BROWSER
slow = pytest.mark.slow


def everything_in(folder):
    files = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return files + unpacked(folder)


def unpacked(folder):
    whole = b""
    for path in (folder / "warc").iterdir():
        rest = path.read_bytes()
        while rest:
            whole += (member := zlib.decompressobj(31)).decompress(rest)
            rest = member.unused_data
    return whole


def test_what_the_rules_forbid_never_reaches_a_server_and_is_reported(serve, softstep):
    script = """for (const url of ['/ok.json', '/private/a.json', '/secret.json', 'http://127.0.0.2:' + location.port])
        get(url).then(put, () => put('refused'));
    for (const method of ['POST', 'DELETE']) fetch('/graphql', {method});
    fetch('http://www.google-analytics.com/collect', {method: 'POST'})"""
    site = serve(
        {"/": scripted(script), "/robots.txt": ROBOTS, "/ok.json": data("markdata")},
        addresses=("127.0.0.1", "127.0.0.2"),
    )
    softstep.crawl(site.url(), *AUTO, "--exclude", "/secret")
    assert [hit.target for hit in site.log] == ["/robots.txt", "/", "/ok.json"]
    assert sorted(texts(softstep, site)["/"].split()) == ["markdata", "refused", "refused", "refused"]
    detail = softstep.json("why", site.url())["detail"]
    assert "rendered" in detail and "2 requests by POST" in detail and "1 request that robots.txt disallows" in detail
    assert f"POST {site.url('/graphql')}" in warnings(softstep)["render_refused"]["message"]
    reasons = [
        softstep.json("why", url)["reason"]
        for url in (site.url("/private/a.json"), site.url("/secret.json"), site.url("/", "127.0.0.2"))
    ]
    assert reasons == ["robots", "excluded", "private_address"]


@slow
@pytest.mark.parametrize("limit", ["--max-pages", "--max-pages-per-host"])
@pytest.mark.parametrize("routes", ["/p", "#/p"])
def test_the_page_limit_is_exact_and_its_last_page_is_whole(serve, softstep, limit, routes):
    app = scripted(
        f"get('/d?' + encodeURIComponent(location.href)).then(put); for (let n = 0; n < 40; n++) link('{routes}' + n)",
        "<script src='http://cdn.test:PORT/lib.js'></script>",
    )
    site = serve(
        lambda hit: (
            data("markdata")
            if hit.target[:2] == "/d"
            else code("")
            if hit.host == "cdn.test"
            else app.replace("PORT", str(site.port))
        )
    )
    softstep.crawl(site.url(), *AUTO, limit, 7, "--delay", "0.05", "--resolve", "cdn.test=127.0.0.1")
    assert ["markdata" in text for text in texts(softstep, site).values()] == [True] * 7
    assert softstep.json("status")["fetched"] == 7 and site.repeats() == {}


@slow
def test_many_seeds_on_one_host_do_not_crowd_out_their_scripts(serve, softstep):
    site = serve(
        lambda hit: (
            code("put(location.pathname)")
            if hit.target == "/a.js"
            else scripted("", "<script defer src=/a.js></script>")
        )
    )
    softstep.crawl(*(site.url(f"/s{n}") for n in range(24)), *AUTO, "--delay", "0.05", "--scope", "seeds", timeout=200)
    assert texts(softstep, site) == {f"/s{n}": f"/s{n}" for n in range(24)}


@slow
def test_a_page_that_a_script_fetched_first_is_a_page_and_is_not_fetched_again(serve, softstep):
    site = serve(
        {
            "/": scripted("fetch('/a').then(() => link('/a'))"),
            "/a": page("/b", title="A", text="heron"),
            "/b": page(text="newt"),
        }
    )
    softstep.crawl(site.url(), *AUTO)
    rows = softstep.pages("--fields", "url,title,depth")
    assert (rows[site.url("/a")]["title"], rows[site.url("/b")]["depth"], len(rows)) == ("A", 2, 3)
    assert site.repeats() == {} and softstep.json("status")["fetched"] == 3
    assert [hit["url"] for hit in softstep.json("search", "heron")["hits"]] == [site.url("/a")]


@slow
def test_a_file_that_was_left_out_as_a_link_is_fetched_for_a_script(serve, softstep):
    site = serve(
        {
            "/docs/": page("/a.json", "/docs/b.json", "app"),
            "/docs/app": scripted("get('/a.json').then(put); get('b.json').then(put)"),
            "/a.json": data("one"),
            "/docs/b.json": data("two"),
        }
    )
    softstep.crawl(site.url("/docs/"), *AUTO)
    assert sorted(texts(softstep, site)["/docs/app"].split()) == ["one", "two"] and site.repeats() == {}


@slow
def test_a_seed_may_be_a_route_also_behind_a_redirect(serve, softstep):
    site = serve({"/old": redirect("/app"), "/app": scripted("put('at ' + location.hash)")})
    softstep.crawl(site.url("/old#/a b"), *AUTO, "--scope", "seeds")
    assert texts(softstep, site)["/app#/a%20b"] == "at #/a%20b" and site.repeats() == {}
    assert "at #/a%20b" in softstep.read("cat", softstep.folder, site.url("/app#/a b"), "--rendered")


@slow
def test_a_scripts_headers_are_sent_but_no_credential_is_archived(serve, softstep):
    headers = """{Accept: 'application/json', Authorization: 'Bearer ' + btoa('open sesame'),
        'X-HTTP-Method-Override': 'DELETE'}"""
    site = serve(
        {
            "/": scripted(f"document.cookie = 'region=eu'; get('/api', {{headers: {headers}}}).then(put)"),
            "/api": data("markdata"),
        }
    )
    softstep.crawl(site.url(), *AUTO, "--contact", "me@example.org")
    sent = site.log[-1].headers
    assert (sent["accept"], sent["authorization"], sent["cookie"]) == (
        "application/json",
        "Bearer b3BlbiBzZXNhbWU=",
        "region=eu",
    )
    assert sent["user-agent"] == site.log[0].headers["user-agent"] and sent["referer"] == site.url()
    assert not [name for name in sent if name.startswith(("sec-", "x-http"))]
    assert b"b3BlbiBzZXNhbWU" not in unpacked(softstep.folder)


@slow
@pytest.mark.parametrize("workers", [1, 2])
def test_a_saved_session_reaches_the_scripts_and_no_file(serve, softstep, tmp_path, workers):
    cookie, token = "c00kie0123456789abcdef", "t0ken0123456789abcdef"
    script = """const {token} = JSON.parse(localStorage.auth);
    get('/api/me', {headers: {Authorization: 'Bearer ' + token}}).then(put);
    put(token + ' ' + document.cookie);
    for (const url of ['/api/logout', '/api/items/3/delete', '/api/me?key=' + token]) fetch(url)"""

    def me(hit):
        is_known = (hit.headers.get("cookie"), hit.headers.get("authorization")) == (f"sid={cookie}", f"Bearer {token}")
        return data("markmember" if is_known else "stranger")

    site = serve({"/": scripted(script), "/api/me": me})
    storage = [{"origin": site.url(""), "localStorage": [{"name": "auth", "value": json.dumps({"token": token})}]}]
    cookies = [{"name": "sid", "value": cookie, "domain": "127.0.0.1", "path": "/"}]
    (tmp_path / "state.json").write_text(json.dumps({"cookies": cookies, "origins": storage}))
    softstep.crawl(site.url(), *AUTO, "--cookies", tmp_path / "state.json", "--workers", workers)
    assert texts(softstep, site)["/"].split() == ["REDACTED", "sid=REDACTED", "markmember"]
    assert site.targets() == ["/", "/api/me"] and softstep.json("why", site.url("/api/logout"))["reason"] == "action"
    assert not [secret for secret in (cookie, token) if secret.encode() in everything_in(softstep.folder)]


@slow
def test_a_login_by_form_opens_the_data(serve, softstep):
    form = "<form method=post><input name=user><input type=password name=pw><button>Log in</button></form>"

    def guarded(answer):
        return lambda hit: answer if "sid=0123456789abcdef0" in hit.headers.get("cookie", "") else redirect("/login")

    def login(hit):
        return redirect("/", **{"Set-Cookie": "sid=0123456789abcdef0; HttpOnly"}) if hit.method == "POST" else form

    site = serve(
        {"/": guarded(scripted("get('/api').then(put)")), "/api": guarded(data("markmember")), "/login": login}
    )
    words = ("--login", site.url("/login"), "--login-user", "me", "--login-password", "env:PW")
    softstep.crawl(site.url(), *AUTO, *words, env={**os.environ, "PW": "open-sesame"})
    assert texts(softstep, site) == {"/": "markmember"}


@slow
def test_a_page_may_not_read_another_sites_answers_from_the_archive(serve, softstep):
    script = """for (const path of ['/open', '/closed'])
        get(`http://b.test:${location.port}` + path, {headers: {'X-A': 1}}).then(put, () => put('blocked'))"""
    site = serve(
        {
            "/": scripted(script),
            "/open": data("markopen", **{"Access-Control-Allow-Origin": "*"}),
            "/closed": data("markclosed"),
        }
    )
    softstep.crawl(site.url(), *AUTO, "--resolve", "b.test=127.0.0.1")
    assert sorted(texts(softstep, site)["/"].split()) == ["blocked", "markopen"]
    assert {hit.method for hit in site.log} == {"GET"}


@slow
def test_a_page_waits_for_a_later_run_while_its_scripts_host_is_down(serve, softstep):
    app = "<div id=root></div><script src='http://cdn.test:PORT/a.js'></script>"
    routes = {
        "/": lambda _: app.replace("PORT", str(site.port)),
        "cdn.test/robots.txt": Answer(status=503),
        "/a.js": code("root.append('markdrawn')"),
    }
    site = serve(routes)
    softstep.crawl(site.url(), *AUTO, "--resolve", "cdn.test=127.0.0.1", "--retries", 0, code=None)
    assert "/a.js" in warnings(softstep)["deferred"]["message"] and softstep.json("status")["state"] == "stopped"
    routes["cdn.test/robots.txt"] = plain("")
    softstep.crawl()
    assert texts(softstep, site) == {"/": "markdrawn"} and site.targets() == ["/", "/a.js"] and warnings(softstep) == {}


@slow
def test_a_page_with_words_of_its_own_does_not_wait_for_another_sites_script(serve, softstep):
    article = f"<p>{'Herons wade in the shallows. ' * 30}<script src='http://cdn.test:PORT/a.js'></script>"
    site = serve({"/": lambda _: article.replace("PORT", str(site.port)), "cdn.test/robots.txt": Answer(status=503)})
    softstep.crawl(
        site.url(), *AUTO, "--render", "always", "--resolve", "cdn.test=127.0.0.1", "--retries", 0, code=None
    )
    assert "Herons" in texts(softstep, site)["/"] and "/a.js" in warnings(softstep)["render_refused"]["message"]


@slow
def test_missing_data_is_warned_of_only_if_a_page_got_no_other(serve, softstep):
    routes = {
        "/": scripted("fetch('/maybe.json'); fetch('/', {method: 'OPTIONS'}); get('/a.json').then(put); link('/b')"),
        "/b": scripted("get('/gone.json').then(put, () => put('Sorry'))"),
        "/a.json": data("heron"),
    }
    site = serve(routes)
    softstep.crawl(site.url(), *AUTO)
    warning = warnings(softstep)["render_refused"]
    assert (warning["count"], warning["example"]) == (1, site.url("/b")) and "/gone.json" in warning["message"]
    assert "/maybe.json" in softstep.json("why", site.url())["detail"]


@slow
def test_an_anchor_in_a_route_is_no_page(serve, softstep):
    site = serve({"/": scripted("put('at ' + location.hash); link('#/a#one'); link('#/a#two')")})
    softstep.crawl(site.url(), *AUTO)
    assert texts(softstep, site).keys() == {"/", "/#/a"}


@slow
def test_data_that_failed_is_warned_of_and_a_retry_renders_the_page_again(serve, softstep):
    routes = {
        "/": scripted("get('/a.json').then(put, () => put('Sorry')); get('/b.json').then(put)"),
        "/a.json": Answer(status=500),
        "/b.json": data("b"),
    }
    site = serve(routes)
    softstep.crawl(site.url(), *AUTO, "--retries", 0)
    assert "--retry-failed" in warnings(softstep)["render_refused"]["message"]
    routes["/a.json"], asked = data("markdata"), len(site.log)
    softstep.crawl("--retry-failed")
    assert "markdata" in texts(softstep, site)["/"] and warnings(softstep) == {}
    assert [hit.target for hit in site.log[asked:]] == ["/a.json"]


@slow
def test_a_tab_that_waits_too_long_is_dropped_and_asks_for_the_same_urls_again(serve, softstep):
    script = "get('/a?' + Math.random() + crypto.randomUUID() + Date.now()).then(a => get('/b').then(b => put(a + b)))"
    site = serve(
        lambda hit: (
            plain("User-agent: *\nCrawl-delay: 33")
            if hit.target == "/robots.txt"
            else scripted(script)
            if hit.target == "/"
            else data("mark")
        )
    )
    softstep.crawl(site.url(), *AUTO, timeout=300)
    assert texts(softstep, site) == {"/": "markmark"} and len(site.targets()) == 3 and min(site.host_gaps()) >= 33
    (rendering,) = [record for record in records(softstep.folder) if record.type == "conversion"]
    assert rendering.fields["Softstep-Used"].endswith(site.url("/b"))


@slow
@pytest.mark.parametrize("limit", ["--max-pages", "--max-pages-per-host"])
def test_a_route_leaves_the_last_place_to_its_document(serve, softstep, limit):
    site = serve({"/": page("/app#/a", "/other"), "/app": scripted("fetch('/other').catch(() => {}); put('at')")})
    for pages in (2, 3, 4):
        softstep.crawl(site.url(), *AUTO, limit, pages, "--delay", "0.2", timeout=50)
        assert softstep.json("status")["fetched"] == pages
    assert site.repeats() == {}
