"""Do we log in once and politely, notice when the session ends, and keep its secrets out of the crawl?"""

import gzip
import os
import pty
import signal
from urllib.parse import quote_plus

import pytest
from evidence import TEST_NAMES, assert_sound, records, wait_until
from members import FORM_MARK, PASSWORD, USER, Members, fields_of, notes, posts
from traces import holding, traces
from web import Answer, page, plain, redirect

from softstep import Crawler, LoginError

slow = pytest.mark.slow
LOGOUT, LOGIN = '<a href="/logout">Log out</a>', '<a href="/login">Log in</a>'
TWO_SERVERS = ["--resolve=a.site.test=127.0.0.1", "--resolve=b.site.test=127.0.0.2"]


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("WORD", PASSWORD)


def login(site, host=None):
    return ["--login", site.url(site.routes.login, host), "--login-user", USER, "--login-password", "env:WORD"]


def credentials(how, site, softstep):
    return login(site) if how == "login" else ["--cookies", site.routes.cookie_file(softstep.cwd / "cookies.txt")]


def titles(softstep):
    return sorted(row["title"] or "" for row in softstep.export() if row["status"] == 200)


def everything(count):
    return sorted(["Home", *(f"Note {n}" for n in range(count))])


def warned(softstep):
    return {warning["kind"]: warning["count"] for warning in softstep.json("status")["warnings"]}


def assert_no_wall_is_stored(softstep):
    assert [each.url for each in records(softstep.folder) if FORM_MARK.encode() in each.body] == []
    assert {row["status"] for row in softstep.export()} <= {200, None}


# The login


def test_a_login_is_one_paced_post_of_what_a_browser_would_send(serve, softstep):
    site = serve(Members(notes(2, LOGOUT + LOGIN)))
    softstep.crawl(site.url(), *login(site), "--login-field", "realm=north", "--delay", 0.05)
    asked = [(hit.method, hit.target) for hit in site.log]
    assert asked[:4] == [("GET", "/robots.txt"), ("GET", "/login"), ("POST", "/login"), ("GET", "/")]
    assert sorted(asked[4:]) == [("GET", "/"), ("GET", "/note/0"), ("GET", "/note/1")]
    (post,) = posts(site)
    assert fields_of(post) | {"token": ""} == {"token": "", "who": USER, "word": PASSWORD, "realm": "north"}
    assert (post.headers["referer"], post.headers["origin"]) == (site.url("/login"), site.url(""))
    assert min(site.host_gaps()) >= 0.05
    assert (titles(softstep), warned(softstep)) == (everything(2), {})


def test_a_multipart_form_beside_one_for_new_members(serve, softstep):
    members = Members(notes(1))
    usual = members.form(attributes="enctype=multipart/form-data")
    usual.body = (
        "<form method=post action=/register><input name=who><input type=password name=word></form>" + usual.body
    )
    members.form = lambda hit: usual
    site = serve(members)
    softstep.crawl(site.url(), *login(site))
    assert ([hit.target for hit in posts(site)], titles(softstep)) == (["/login"], everything(1))


def test_a_script_that_shows_the_form_may_serve_the_pages_too(serve, softstep):
    routes = {"/app.php": page("?id=1", "?id=old", title="Home"), "/app.php?id=1": page(title="Note 0")}
    members = Members(routes | {"/app.php?id=old": redirect("/app.php")}, login="/app.php")
    members.landing = "/app.php"
    site = serve(members)
    softstep.crawl(site.url("/app.php"), *login(site))
    assert (titles(softstep), warned(softstep)) == (everything(1), {})


def test_a_form_on_another_host(serve, softstep):
    members = Members(notes(2), domain="site.test")
    site = serve(members)
    members.landing = site.url("/", "app.site.test")
    softstep.crawl(members.landing, *login(site, "id.site.test"), TEST_NAMES)
    assert [hit.target for hit in site.log if hit.host == "id.site.test"] == ["/robots.txt", "/login", "/login"]
    assert titles(softstep) == everything(2)


REFUSALS = {
    "the form again": lambda members: members.form(),
    "a redirect to the form": pytest.param(lambda _: redirect("/login?failed"), marks=slow),
    "a 401": pytest.param(lambda _: Answer(status=401), marks=slow),
    "a 500": pytest.param(lambda _: Answer(status=500), marks=slow),
    "a dropped connection": lambda _: Answer(raw=b""),
    "a 307": pytest.param(lambda _: redirect("/elsewhere", 307), marks=slow),
    "a page that only says so": lambda _: page(text="Wrong."),
    "a public page": lambda _: redirect("/welcome"),
}


@pytest.mark.parametrize("refusal", REFUSALS.values(), ids=list(REFUSALS))
def test_a_refused_login_is_tried_once(serve, softstep, monkeypatch, refusal):
    members = Members(notes(2) | {"/welcome": page() + LOGIN}, public=["/welcome"])
    members.refusal = lambda hit: refusal(members)
    site = serve(members)
    monkeypatch.setenv("WORD", "a wrong one")
    done = softstep.crawl(site.url(), *login(site), code=1)
    assert f"cannot log in at {site.url('/login')}" in done.stderr and len(posts(site)) == 1
    assert softstep.export() == []


def test_python_raises_login_error_and_the_right_password_goes_on(serve, softstep):
    site = serve(Members(notes(1)))
    settings = {"delay": 0, "login": site.url("/login"), "login_user": USER}
    with pytest.raises(LoginError, match="showed its form again"):
        Crawler(softstep.folder, login_password="a wrong one", **settings).run(site.url())
    Crawler(softstep.folder, login_password=PASSWORD, **settings).run()
    assert (len(posts(site)), titles(softstep)) == (2, everything(1))


FIELDS = "<input name=who><input type=password name=word>"
UNUSABLE = {
    "robots.txt forbids it": ({"/robots.txt": plain("User-agent: *\nDisallow: /login")}, "robots.txt disallows"),
    "robots.txt forbids its target": (
        {"/robots.txt": plain("User-agent: *\nDisallow: /go"), "/login": f"<form method=post action=/go>{FIELDS}"},
        "robots.txt disallows",
    ),
    "it posts to another site": ({"/login": f"<form method=post action=//other.test/>{FIELDS}"}, "go to other.test"),
    "it is sent by GET": pytest.param({"/login": f"<form>{FIELDS}"}, "not by POST", marks=slow),
    "there is none": pytest.param({"/login": page()}, "shows no form", marks=slow),
    "it redirects for ever": pytest.param({"/login": redirect("/login")}, "without end", marks=slow),
    "its page is broken": pytest.param({"/login": Answer(status=500)}, "answered 500", marks=slow),
}


@pytest.mark.parametrize(("routes", "cause"), UNUSABLE.values(), ids=list(UNUSABLE))
def test_the_password_is_not_sent_if_the_form_cannot_be_used(serve, softstep, routes, cause):
    site = serve({"/": page(), **routes})
    flags = ["--login", site.url("/login"), "--login-user", USER, "--login-password", "env:WORD", TEST_NAMES]
    assert cause in softstep.crawl(site.url(), *flags, code=1).stderr
    assert {(hit.method, hit.target) for hit in site.log} <= {("GET", "/robots.txt"), ("GET", "/login")}


@slow
def test_a_terminal_is_asked_for_the_password(serve, softstep):
    site = serve(Members(notes(1)))
    words = ["crawl", site.url(), "-o", softstep.folder, "--delay", 0, *login(site)[:4]]
    assert "--login-password env:" in softstep(*words, input=b"", code=2).stderr and not site.log
    ours, theirs = pty.openpty()
    process, shown = softstep.start(*words, stdin=theirs, start_new_session=True), b""
    while b"Password for ann" not in shown:
        shown += os.read(process.stderr.fileno(), 1000) or pytest.fail(str(shown))
    os.write(ours, f"{PASSWORD}\n".encode())
    assert (process.wait(90), titles(softstep)) == (0, everything(1))
    os.close(ours)
    os.close(theirs)


# A session that ends

WALLS = {
    "a redirect": lambda members, hit: redirect(f"/login?next={hit.target}"),
    "the form": lambda members, hit: members.form(),
    "the form under a fixed menu": lambda members, hit: Answer(members.form().body + LOGOUT),
    "a 401": lambda members, hit: Answer(status=401),
    "a 403": lambda members, hit: Answer(status=403),
    "a redirect to a door": lambda members, hit: redirect(f"/door?back={hit.target}"),
    "a note": lambda members, hit: page(title="Login required", text=FORM_MARK) + LOGIN,
    "the page as strangers see it": lambda members, hit: page(title="Teaser", text=FORM_MARK) + LOGIN,
}


def walls(*quick):
    return [pytest.param(wall, id=name, marks=() if name in quick else slow) for name, wall in WALLS.items()]


def members_with(wall, routes, **options):
    members = Members(routes, **options)
    members.wall = lambda hit: wall(members, hit)
    return members


@pytest.mark.parametrize("wall", walls("a redirect", "a 403", "the page as strangers see it"))
@pytest.mark.parametrize("per_host", [1, pytest.param(4, marks=slow)])
def test_it_logs_in_again_and_loses_no_page(serve, softstep, wall, per_host):
    site = serve(members_with(wall, notes(30, LOGOUT), lasts=8))
    softstep.crawl(site.url(), *login(site), "--per-host", per_host)
    assert (titles(softstep), warned(softstep)) == (everything(30), {})
    assert 4 <= len(posts(site)) <= 7
    assert_no_wall_is_stored(softstep)


def test_public_pages_do_not_hide_that_the_session_has_ended(serve, softstep):
    site = serve(Members(notes(30), lasts=6, public=[f"/note/{n}" for n in range(1, 30, 2)]))
    softstep.crawl(site.url(), *login(site))
    assert (titles(softstep), warned(softstep)) == (everything(30), {})


@pytest.mark.parametrize("wall", walls("the form"))
def test_without_a_password_it_stops_and_fresh_cookies_go_on(serve, softstep, wall):
    site = serve(members := members_with(wall, notes(30, LOGOUT), lasts=11))
    done = softstep.crawl(site.url(), *credentials("cookies", site, softstep), code=None)
    assert "Give fresh --cookies" in " ".join(done.stderr.split()) and warned(softstep) == {"needs_login": 20}
    assert len(site.targets()) <= 11 + 4
    members.lasts = 100
    softstep.crawl(*credentials("cookies", site, softstep))
    assert (titles(softstep), warned(softstep), posts(site)) == (everything(30), {}, [])
    assert_no_wall_is_stored(softstep)


@pytest.mark.parametrize("wall", walls("the page as strangers see it"))
@pytest.mark.parametrize(("how", "lasts"), [("login", 5), ("cookies", 0), pytest.param("cookies", 5, marks=slow)])
def test_a_recrawl_takes_no_wall_for_a_change(serve, softstep, wall, how, lasts):
    site = serve(members := members_with(wall, notes(10, LOGOUT)))
    softstep.crawl(site.url(), *credentials(how, site, softstep))
    members.lasts = lasts
    softstep("recrawl", softstep.folder, "--all", *credentials(how, site, softstep), code=None)
    assert (softstep.export("changes"), titles(softstep)) == ([], everything(10))
    assert list(warned(softstep)) == ["needs_login"] * (how == "cookies")
    assert_no_wall_is_stored(softstep)


MENU = "".join(f'<a href="/note/{n}">{n}</a>' for n in range(5))


def blog(**options):
    """As WordPress: a stranger is offered no login, and is told that a private post does not exist."""

    def as_stranger(_, hit):
        is_private = hit.target.endswith(("3", "7"))
        return Answer(page(title="Stranger", text=FORM_MARK) + MENU, 404 if is_private else 200)

    return members_with(as_stranger, notes(30, MENU + LOGOUT), **options)


@pytest.mark.parametrize("how", ["login", "cookies"])
def test_a_logout_link_that_vanishes_ends_the_session_in_a_crawl_and_a_recrawl(serve, softstep, how):
    site = serve(members := blog(lasts=13))
    softstep.crawl(site.url(), *credentials(how, site, softstep))
    if how == "cookies":
        assert warned(softstep) == {"needs_login": 18}
        members.lasts = 100
        softstep.crawl(*credentials(how, site, softstep))
    assert (titles(softstep), warned(softstep)) == (everything(30), {})
    members.lasts = 13 * (how == "login")
    softstep("recrawl", softstep.folder, "--all", *credentials(how, site, softstep))
    assert (softstep.export("changes"), titles(softstep)) == ([], everything(30))
    assert list(warned(softstep)) == ["needs_login"] * (how == "cookies")


def test_pages_that_never_have_a_logout_link_or_are_really_gone_cost_few_requests(serve, softstep):
    routes = notes(60, MENU + LOGOUT) | {f"/note/{n}": page(title=f"Note {n}") + MENU for n in range(10, 60, 10)}
    site = serve(Members(routes))
    softstep.crawl(site.url(), *credentials("cookies", site, softstep))
    assert (titles(softstep), warned(softstep)) == (everything(60), {}) and len(site.targets()) <= 61 + 10
    for n in range(4):
        del routes[f"/note/{n}"]
    softstep("recrawl", softstep.folder, "--all")
    assert [row["change"] for row in softstep.export("changes")] == ["gone"] * 4


def test_a_login_may_land_on_a_page_that_robots_txt_disallows(serve, softstep):
    site = serve(members := Members(notes(3) | {"/robots.txt": plain("User-agent: *\nDisallow: /admin/")}))
    members.landing = "/admin/"
    softstep.crawl(site.url(), *login(site))
    assert (titles(softstep), len(posts(site))) == (everything(3), 1) and "/admin/" not in site.targets()


@slow
def test_a_public_home_page_does_not_vouch_for_stale_cookies(serve, softstep):
    site = serve(members := Members(notes(30), public=["/"]))
    softstep.crawl(site.url(), *credentials("cookies", site, softstep))
    members.sessions.clear()
    before = len(site.log)
    softstep("recrawl", softstep.folder, "--all", code=None)
    assert (softstep.export("changes"), list(warned(softstep))) == ([], ["needs_login"])
    assert len(site.log) - before < 10


@pytest.mark.parametrize(
    ("how", "menu", "logins"), [("login", LOGOUT, 1), pytest.param("login", "", 3, marks=slow), ("cookies", "", 0)]
)
def test_closed_pages_are_not_taken_for_the_sessions_end(serve, softstep, how, menu, logins):
    site = serve(Members(notes(50, menu), closed=[f"/note/{n}" for n in range(5, 50)]))
    softstep.crawl(site.url(), *credentials(how, site, softstep))
    assert (titles(softstep), warned(softstep), len(posts(site))) == (everything(5), {"needs_login": 45}, logins)
    assert len(site.log) < 3 * 50
    softstep.crawl("--retry-failed")  # now they are all that is asked for
    assert warned(softstep) == {"needs_login": 45} and len(posts(site)) <= 3 + logins


def test_what_only_looks_like_a_wall_is_stored(serve, softstep):
    others = {
        "/help": page(title="Help") + LOGIN,
        "/forbidden": Answer(status=403),
        "/old": redirect("/docs/oauth"),
        "/docs/oauth": page(title="OAuth"),
        "/profile": "<title>Profile</title><form method=post><input name=who><input type=password name=word>" + LOGOUT,
    }
    site = serve(Members({"/": page(*others, title="Home") + LOGOUT, **others}))
    softstep.crawl(site.url(), *login(site))
    assert (titles(softstep), len(posts(site))) == (["Help", "Home", "OAuth", "Profile"], 1)
    assert [softstep.pages()[site.url(each)]["status"] for each in ("/forbidden", "/old")] == [403, 302]


@slow
def test_a_seed_that_the_login_does_not_open_waits(serve, softstep):
    site = serve(Members(notes(20, LOGOUT)))
    softstep.crawl(site.url("/", "a.test"), site.url("/", "b.test"), *login(site, "a.test"), TEST_NAMES, code=None)
    assert (titles(softstep), warned(softstep), len(posts(site))) == (everything(20), {"needs_login": 1}, 1)


# Secrets


@pytest.mark.parametrize("how", ["login", "cookies", pytest.param("header", marks=slow)])
def test_the_secrets_are_left_nowhere(serve, softstep, tmp_path_factory, how):
    members = Members(notes(2))

    def echo(hit):
        text = f"{hit.headers['cookie']} {PASSWORD if how == 'login' else ''}"
        fresh = members.new_session()
        headers = [("Set-Cookie", f"sid={fresh}; Path=/"), ("X-Session", fresh), ("Content-Encoding", "gzip")]
        html = page("/my/first-page-1", title="Note 0", text=f"{text} {fresh}")
        return Answer(gzip.compress(html.encode()), headers=[*headers, ("Set-Cookie", "last=/my/first-page-1")])

    members.routes |= {"/note/0": echo, "/my/first-page-1": page(title="Note 2")}
    site = serve(lambda hit: redirect("/") if hit.target.startswith("/in;") else members(hit))
    members.landing = f"/in;sid={members.new_session()}?ticket={members.new_session()}"
    flags = {
        "login": ["--login", site.url("/login"), "--login-user", USER, "--login-password", "env:WORD"],
        "cookies": ["--cookies", members.cookie_file(tmp_path_factory.mktemp("own") / "cookies.txt")],
        "header": ["--header", f"Cookie: sid={members.new_session()}"],
    }[how]
    done = softstep.crawl(site.url(), *flags, "--log", "requests.jsonl")
    assert titles(softstep) == everything(3)
    assert holding(traces(softstep, done), PASSWORD, quote_plus(PASSWORD), *members.issued) == []
    (echoed,) = [each.body for each in records(softstep.folder) if b"Note 0" in each.body]
    assert b"sid=REDACTED" in echoed and not any(each.encode() in echoed for each in [PASSWORD, *members.issued])
    assert_sound(softstep)


def test_a_session_that_a_seeds_password_opens_is_secret_too(serve, softstep):
    site = serve({"/": Answer(page("/a"), headers={"Set-Cookie": "id=open-sesame"}), "/a": page()})
    done = softstep.crawl(site.url().replace("//", "//ann:word@"))
    assert site.log[-1].headers["cookie"] == "id=open-sesame"
    assert holding(traces(softstep, done), "open-sesame") == []


# Many workers, and resuming


@pytest.fixture(params=["sqlite", "postgres"])
def workers(request):
    if request.param == "sqlite":
        return ["--workers", 2]
    return ["--workers", 2, "--db", request.getfixturevalue("postgres").new_database()]


def two_hosts(serve, count, **options):
    routes = {
        f"{name}.site.test{target}": html.replace("<p>", f"<p>{f'{name}{target} ' * 9}")
        for name in "ab"
        for target, html in notes(count, LOGOUT).items()
    }
    site = serve(Members(routes, domain="site.test", **options), addresses=["127.0.0.1", "127.0.0.2"])
    return site, [site.url("/", "a.site.test"), site.url("/", "b.site.test"), *login(site, "a.site.test"), *TWO_SERVERS]


@slow
def test_each_worker_keeps_itself_logged_in(serve, softstep, workers):
    site, words = two_hosts(serve, 30, lasts=20)
    softstep.crawl(*words, *workers, "--delay", 0.03)
    assert (titles(softstep), warned(softstep)) == (sorted(everything(30) * 2), {})
    assert len(posts(site)) <= 6 and min(site.host_gaps()) >= 0.03
    assert_no_wall_is_stored(softstep)


@slow
def test_many_workers_try_a_wrong_password_once(serve, softstep, monkeypatch, workers):
    site, words = two_hosts(serve, 2)
    monkeypatch.setenv("WORD", "a wrong one")
    done = softstep.crawl(*words, *workers, "--delay", 0.3, code=1)
    assert (done.stderr.count("cannot log in"), len(posts(site))) == (1, 1)


@slow
def test_many_workers_go_on_after_a_kill(serve, softstep, workers):
    site, words = two_hosts(serve, 30)
    process = softstep.start("crawl", *words, *workers, "-o", softstep.folder, "--delay", 0.05, start_new_session=True)
    wait_until(lambda: len(site.log) > 25, process)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    site.routes.sessions.clear()
    softstep.crawl()
    assert (titles(softstep), warned(softstep)) == (sorted(everything(30) * 2), {})
    assert_no_wall_is_stored(softstep)


@slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_resumed_crawl_logs_in_anew(serve, softstep, stop):
    site = serve(members := Members(notes(40, LOGOUT)))
    process = softstep.start("crawl", site.url(), "-o", softstep.folder, "--delay", 0.05, *login(site))
    wait_until(lambda: len(site.log) > 20, process)
    process.send_signal(stop)
    process.wait(90)
    members.sessions.clear()
    done = softstep.crawl()
    assert (titles(softstep), warned(softstep), len(posts(site))) == (everything(40), {}, 2)
    assert holding(traces(softstep, done), PASSWORD, *members.issued) == []
    assert_sound(softstep)
