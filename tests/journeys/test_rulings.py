"""What is parked can be seen, and the user's word on it outranks the crawler's."""

import time

import mazes
import pytest
from web import Answer, page

BACKSTOP = ("--max-pages", "450")
ENOUGH = 300


@pytest.fixture
def site(serve):
    """An endless calendar. More routes can be put in `extra`."""
    calendar, extra = mazes.calendar(), {}
    site = serve(lambda hit: extra.get(hit.target) or calendar(hit.target))
    site.extra = extra
    return site


@pytest.fixture
def trap(site, softstep):
    site.summary = softstep.crawl(site.url(), *BACKSTOP).stderr
    assert len(site.log) <= ENOUGH
    (trap,) = softstep.json("traps")["traps"]
    return trap


def until(condition):
    deadline = time.monotonic() + 40
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def days(site):
    return [target for target in site.targets() if target.startswith("/calendar/")]


def test_a_parked_family_is_shown_with_its_evidence(site, softstep, trap):
    assert trap.keys() >= {"id", "host", "pattern", "reason", "fetched", "parked", "examples"}
    assert (trap["host"], trap["pattern"], trap["reason"]) == ("127.0.0.1", "/calendar/*", "barren")
    assert trap["fetched"] == len(days(site))
    assert trap["parked"] == softstep.json("status")["parked"] > 0
    assert "parked" in site.summary
    assert "softstep traps" in site.summary
    text = softstep("traps", softstep.folder).stdout
    assert all(part and part in text for part in (trap["id"], trap["pattern"], trap["evidence"], *trap["examples"]))
    why = softstep.json("why", trap["examples"][0])
    assert (why["state"], why["reason"]) == ("parked", "barren")


def test_an_honest_site_has_nothing_to_show(serve, softstep):
    assert "parked" not in softstep.crawl(serve({"/": page()}).url()).stderr
    assert softstep.json("traps") == {"traps": []}
    assert "Nothing is held back" in softstep("traps", softstep.folder).stdout


def test_terminal_escapes_stay_text(serve, softstep):
    calendar, hostile = mazes.calendar(), "/\x1b[2J\u009b\u202e/"

    def routes(hit):
        body = calendar("/" if hit.target == "/" else "/calendar/" + hit.target.rpartition("/")[2])
        return body and "<meta charset=utf-8>" + body.replace("/calendar/", hostile)

    softstep.crawl(serve(routes).url(), *BACKSTOP)
    for words in ((), ("--json",)):
        shown = softstep("traps", softstep.folder, *words).stdout
        assert "2J" in shown
        assert not set(shown) & set("\x1b\u009b\u202e")
    assert "\x1b" not in softstep("traps", softstep.folder, "--allow", "\x1b[2J", code=2).stderr


def test_allow_resumes_a_family(site, softstep, trap):
    assert "softstep crawl" in softstep("traps", softstep.folder, "--allow", trap["id"]).stderr
    assert softstep.json("status")["parked"] == 0
    softstep.crawl("--max-pages", "700")
    assert len(set(site.targets())) == len(site.targets()) == 700


def test_a_wrong_id_changes_nothing(softstep, trap):
    assert (
        "no trap 'nope'" in softstep("traps", softstep.folder, "--allow", trap["id"], "--block", "nope", code=2).stderr
    )
    both = ("--allow", trap["id"], "--block", trap["id"].upper())
    assert "both" in softstep("traps", softstep.folder, *both, code=2).stderr
    assert softstep.json("traps")["traps"] == [trap]


def test_block_outlasts_new_settings_and_new_links(site, softstep, trap):
    softstep("traps", softstep.folder, "--block", trap["id"])
    asked = days(site)
    site.extra["/later"] = page("/calendar/1999-01-01", *trap["examples"])
    softstep.crawl(site.url("/later"), "--scope", "host", "--traps", "off", "--max-depth", "5000")
    assert site.targets()[-1] == "/later"
    assert days(site) == asked
    for url in (site.url("/calendar/1999-01-01"), *trap["examples"]):
        why = softstep.json("why", url)
        assert (why["state"], why["reason"]) == ("skipped", "blocked")
    assert softstep.json("status")["parked"] == 0

    softstep("traps", softstep.folder, "--allow", trap["id"])
    softstep.crawl()
    assert "/calendar/1999-01-01" in days(site)


@pytest.mark.parametrize("mode", ["report", "off"])
def test_a_crawl_that_does_not_park_fetches_on(site, softstep, mode):
    softstep.crawl(site.url(), "--traps", mode, *BACKSTOP)
    assert len(site.targets()) == 450
    listed = [(trap["reason"], trap["parked"]) for trap in softstep.json("traps")["traps"]]
    assert listed == [("barren", 0)] * (mode == "report")


@pytest.mark.parametrize("mode", ["report", "off"])
def test_a_resume_that_does_not_park_releases_what_was_parked(site, softstep, trap, mode):
    softstep.crawl("--traps", mode)
    assert len(site.targets()) == 450
    assert softstep.json("status")["parked"] == 0


@pytest.fixture
def running(site, serve, softstep):
    """A crawl that has parked the calendar, and is kept alive by a slow page on another host."""
    site.slow = serve({"/": [Answer(page(), wait_s=80), page()]}, addresses=("127.0.0.2",))
    words = (site.url(), site.slow.url(), "--delay", "0", "--timeout", "90s", *BACKSTOP)
    process = softstep.start("crawl", "-o", softstep.folder, *words)
    until(lambda: len(site.log) > 50 and softstep.json("status")["parked"])
    return process


def test_allow_reaches_a_running_crawl(site, softstep, running):
    softstep("traps", softstep.folder, "--allow", softstep.json("traps")["traps"][0]["id"])
    until(lambda: len(site.targets()) > 400)
    assert running.poll() is None
    assert not site.repeats()


def test_a_verdict_survives_a_kill(site, softstep, running):
    (trap,) = softstep.json("traps")["traps"]
    running.kill()
    running.wait()
    asked = len(days(site))
    softstep.crawl()
    assert len(days(site)) <= asked + 5
    assert [(each["id"], each["reason"]) for each in softstep.json("traps")["traps"]] == [(trap["id"], "barren")]
    assert softstep.json("status")["parked"] > 0
