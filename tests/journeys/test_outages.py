"""Outages, blocks and our own faults are never a page's answer. Judged from the server's log."""

import os
import signal
import time

import pytest
from evidence import assert_sound, star, wait_until
from names import Name, NameServer
from web import Answer, page, plain

TEST = "<title>Just a moment</title><a href=/cdn-cgi/x>Checking your browser</a>"
TROUBLES = {
    "403": Answer(TEST, 403),
    "Cloudflare": Answer(TEST, 403, {"cf-mitigated": "challenge"}),
    "AWS": Answer(TEST, 202, {"x-amzn-waf-action": "challenge"}),
    "Anubis": Answer(TEST + '<script id="anubis_challenge" type="application/json">{}</script>'),
    "503": Answer(TEST, 503),
}
EACH_TROUBLE = [pytest.param(name, marks=[pytest.mark.slow] * (name not in ("403", "AWS"))) for name in TROUBLES]
PAGES = 60


class Troubled:
    """Routes that give one answer to everything from a certain request on, until `lift`."""

    def __init__(self, routes):
        self.routes, self.answer, self.after, self.refused = routes, None, 0, []

    def __call__(self, hit):
        self.after -= 1
        if self.answer and self.after < 0:
            self.refused.append(hit)
            return self.answer
        return self.routes.get(hit.target)

    def begin(self, answer, after=0):
        self.answer, self.after = answer, after

    def lift(self):
        self.answer = None


def kinds(softstep):
    return [warning["kind"] for warning in softstep.json("status")["warnings"]]


def assert_backed_off(routes, done, softstep, name):
    assert 3 <= len(routes.refused) <= 25
    assert routes.refused[-1].began - routes.refused[-2].ended >= 0.2
    assert kinds(softstep) == ["deferred" if name == "503" else "blocked"]
    assert "warning" in done.stderr and "Finished" not in done.stderr


@pytest.mark.parametrize("name", EACH_TROUBLE)
def test_trouble_in_a_first_crawl(serve, softstep, name):
    site = serve(routes := Troubled(star(PAGES)))
    routes.begin(TROUBLES[name], after=20)
    assert_backed_off(routes, softstep.crawl(site.url()), softstep, name)
    assert [row["status"] for row in softstep.export()] == [200] * 19
    assert softstep.json("status")["queued"] == PAGES + 1 - 19

    routes.lift()
    before = len(site.log)
    softstep.crawl()
    assert len(site.log) - before == PAGES + 1 - 19
    assert [row["status"] for row in softstep.export()] == [200] * (PAGES + 1)
    assert kinds(softstep) == []
    assert_sound(softstep)


@pytest.mark.parametrize("name", EACH_TROUBLE)
def test_trouble_in_a_recrawl(serve, softstep, name):
    site = serve(routes := Troubled(star(PAGES, lambda n: f"The heron number {n} waits. " + f"word{n} " * 30)))
    softstep.crawl(site.url())
    clean = softstep.export("--clean")
    routes.begin(TROUBLES[name])
    assert_backed_off(routes, softstep("recrawl", softstep.folder, "--all"), softstep, name)
    assert (softstep.export("changes"), softstep.export("--clean")) == ([], clean)
    assert softstep.json("search", "heron")["total"] == PAGES
    assert all(softstep.read("cat", softstep.folder, site.url(hit.target)) != TEST for hit in routes.refused)

    routes.lift()
    before = len(site.log)
    softstep("recrawl", softstep.folder)
    assert sorted(hit.target for hit in site.log[before:]) == sorted(routes.routes)
    assert (softstep.export("changes"), kinds(softstep)) == ([], [])


def test_a_chain_outlasts_an_outage(serve, softstep):
    def routes(hit):
        if 5 <= len(site.log) <= 9:
            return Answer(status=503)
        return page(f"/{min(int(hit.target[1:]) + 1, 9)}") if hit.target[1:].isdigit() else None

    site = serve(routes)
    assert "Finished." in softstep.crawl(site.url("/0")).stderr
    assert [row["status"] for row in softstep.export()] == [200] * 10
    assert site.repeats() == {("127.0.0.1", "/3"): 6}


def test_a_forbidden_section_does_not_stop_its_host(serve, softstep):
    closed, routes = [f"/staff/{n}" for n in range(9)], star(4)
    routes |= {"/3": page(*closed), **dict.fromkeys(closed, Answer(status=403))}
    site = serve(routes)
    softstep.crawl(site.url())
    assert sorted(row["status"] for row in softstep.export()) == [200] * 5 + [403] * 9
    assert (softstep.json("status")["state"], kinds(softstep)) == ("finished", ["errors"])
    assert len(site.targets()) <= len(routes) + 3


def test_one_challenged_page_fails_and_is_not_stored(serve, softstep):
    site = serve({**star(3), "/0": TROUBLES["AWS"]})
    softstep.crawl(site.url())
    row = softstep.pages()[site.url("/0")]
    assert (row["status"], row["error"].partition(":")[0], kinds(softstep)) == (None, "challenged", ["blocked"])
    assert "/cdn-cgi/x" not in site.targets()


@pytest.mark.parametrize("name", ["Cloudflare", "AWS", "Anubis"])
def test_a_challenged_robots_txt_allows_nothing(serve, softstep, name):
    site = serve({**star(2), "/robots.txt": TROUBLES[name]})
    assert "never takes a challenge" in softstep.crawl(site.url(), code=1).stderr
    assert (site.targets(), kinds(softstep)) == ([], ["blocked"])


def test_rules_that_a_block_hid_are_read_when_it_lifts(serve, softstep):
    site = serve(routes := Troubled({**star(2), "/robots.txt": plain("User-agent: *\nDisallow: /1")}))
    routes.begin(TROUBLES["403"])
    softstep.crawl(site.url())
    assert kinds(softstep) == ["blocked"]
    routes.lift()
    softstep.crawl("--retry-failed")
    assert (site.targets(), kinds(softstep)) == (["/", "/", "/0"], [])


def test_retry_failed_asks_for_what_may_pass_and_nothing_else(serve, softstep):
    def slowly():
        yield b"<p>slow"
        time.sleep(1.5)

    passing = {
        "/500": Answer(status=500),
        "/403": Answer(status=403),
        "/challenge": TROUBLES["Cloudflare"],
        "/dropped": Answer(raw=b""),
        "/short": Answer(raw=b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 99\r\n\r\n<p>"),
        "/slow": lambda hit: Answer(slowly()),
    }
    lasting = {"/404": None, "/401": Answer(status=401), "/large": "x" * 3000}
    links = [link for n, bad in enumerate([*passing, *lasting]) for link in (bad, f"/ok{n}")]
    site = serve({"/": page(*links), **dict.fromkeys(links, page()), **passing, **lasting})
    softstep.crawl(site.url(), "--retries", 0, "--timeout", 0.7, "--max-size", 2000)
    site.routes |= dict.fromkeys(passing, page(title="whole"))
    before = len(site.log)
    softstep.crawl()
    assert len(site.log) == before
    softstep.crawl("--retry-failed")
    assert sorted(hit.target for hit in site.log[before:]) == sorted(passing)
    assert {softstep.pages()[site.url(target)]["title"] for target in passing} == {"whole"}
    assert "--retry-failed" not in softstep.crawl().stderr.partition("This crawl")[0]


def test_retry_failed_keeps_a_pause_that_the_site_asked_for(serve, softstep):
    site = serve({**star(2), "/0": Answer(status=500), "/1": Answer(status=429, headers={"Retry-After": 86400})})
    softstep.crawl(site.url(), "--retries", 0)
    softstep.crawl("--retry-failed")
    assert site.targets() == ["/", "/0", "/1"]


def test_a_stop_of_our_process_cuts_no_page(serve, softstep):
    def stopping():
        os.kill(process.pid, signal.SIGSTOP)
        yield b"<p>first half"
        time.sleep(2.5)
        os.kill(process.pid, signal.SIGCONT)
        time.sleep(0.5)

    site = serve({"/": [Answer(stopping()), page(title="whole")]})
    process = softstep.start("crawl", site.url(), "-o", softstep.folder, "--delay", 0, "--timeout", 2, "--retries", 0)
    assert process.wait(60) == 0
    assert [(row["title"], row["truncated"]) for row in softstep.export()] == [("whole", False)]


def test_a_pause_outlasts_a_kill_before_its_commit(serve, softstep):
    (softstep.cwd / "die.py").write_text(
        """import os
from softstep.crawl.steps.triage import Triage

def setup(crawler):
    judge = Triage.judge
    Triage.judge = lambda self, each, now: os._exit(9) if each.reply.status == 429 else judge(self, each, now)
"""
    )
    site = serve({**star(3), "/0": Answer(status=429, headers={"Retry-After": 600})})
    softstep.crawl(site.url(), "--plugin", "die.py", code=9)
    asked = len(site.log)
    softstep.crawl("--plugin", "none", "--max-time", 1)
    assert len(site.log) == asked
    assert "Retry-After" in softstep.json("status")["waiting"][0]["reason"]


def test_a_quota_sets_the_pace(serve, softstep):
    quota = {"RateLimit": '"burst";r=4;t=1'}
    site = serve({target: Answer(html, headers=quota) for target, html in star(3).items()})
    softstep.crawl(site.url())
    assert len(site.targets()) == 4 and min(site.host_gaps()[1:]) >= 0.25
    assert not list(softstep.folder.glob("pause-*"))


@pytest.mark.parametrize("from_the_start", [False, True])
def test_a_dns_outage_fails_no_host(serve, softstep, from_the_start):
    hosts = [f"h{n}.test" for n in range(25)]
    zone = dict.fromkeys(["home.test", *hosts], Name())

    def home(hit):
        names.zone = {}
        return page(*(site.url("/", host) for host in [*hosts, "gone.test"]))

    with NameServer({} if from_the_start else zone) as names:
        site = serve({"home.test/": home, "/": page()})
        seeds = [site.url("/", host) for host in ([*hosts, "gone.test"] if from_the_start else ["home.test"])]
        process = softstep.start("crawl", *seeds, "-o", softstep.folder, names.flag, "--delay", 0, "--scope", "web")
        wait_until(lambda: all(map(names.asked, hosts)), process)
        asked = len(names.log)
        wait_until(lambda: len(names.log) >= asked + 4, process)  # it has asked its witnesses
        time.sleep(0.5)
        names.zone = zone
        assert process.wait(60) == 0
    assert all(site.targets(host) == ["/"] for host in hosts)
    assert [row["url"] for row in softstep.export() if row["error"]] == [site.url("/", "gone.test")]
