"""A rendered crawl through recrawls, a prune, a repair and a move."""

import time

import pytest
from evidence import assert_sound, records, wait_until, warc_files
from scripted import AUTO, NEEDS_BROWSER, code, data, scripted, texts, warnings
from web import Answer

pytestmark = [*NEEDS_BROWSER, pytest.mark.slow]

SCRIPT = """const name = (location.hash || location.pathname).split('/')[1] || 'home';
get(`/${name}.json`).then(put);
if (name == 'home') ['/a', '/b', '/#/c'].forEach(link);"""
SHELL = scripted("", "<script defer src=/app.js></script>")
PAGES = {"/": "home", "/a": "a", "/b": "b", "/#/c": "c"}


@pytest.fixture
def shop(serve):
    """Its shell and its script answer 304. `shop.words` is what its data says."""

    def routes(hit):
        if hit.target.endswith(".json"):
            return data(site.words[hit.target[1:-5]])
        if hit.target in site.broken:
            return Answer(status=site.broken[hit.target])
        if "if-none-match" in hit.headers:
            return Answer(status=304)
        answer = code(SCRIPT) if hit.target == "/app.js" else Answer(SHELL)
        return Answer(answer.body, headers={**dict(answer.headers), "ETag": '"1"'})

    site = serve(routes)
    site.words, site.broken = {name: f"first{name}" for name in PAGES.values()}, {"/robots.txt": 404}
    return site


def assert_shows(softstep, shop, *words):
    found = texts(softstep, shop, *words)
    assert {path: text.split()[-1] for path, text in found.items()} == {
        path: shop.words[name] for path, name in PAGES.items()
    }


def changes(softstep, shop):
    return [(row["url"].removeprefix(shop.url("")), row["change"]) for row in softstep.export("changes")]


def recrawl(softstep, shop):
    """Gives what it asked for."""
    asked = len(shop.log)
    softstep("recrawl", softstep.folder, "--all")
    return sorted(hit.target for hit in shop.log[asked:])


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_a_recrawl_notices_changed_data_behind_an_unchanged_shell(shop, softstep, request, store):
    db = ["--db", request.getfixturevalue("postgres").new_database()] if store == "postgresql" else []
    softstep.crawl(shop.url(), *AUTO, *db)
    everything = sorted(shop.targets())
    assert recrawl(softstep, shop) == everything and changes(softstep, shop) == []
    shop.words |= {"a": "seconda", "c": "secondc"}
    assert recrawl(softstep, shop) == everything
    assert sorted(changes(softstep, shop)) == [("/#/c", "changed"), ("/a", "changed")]
    assert_shows(softstep, shop)
    assert softstep.read("diff", softstep.folder, shop.url("/a")).splitlines()[-2:] == ["-firsta", "+seconda"]
    assert [softstep.json("search", word)["total"] for word in ("firsta", "seconda", "secondc")] == [0, 1, 1]
    assert softstep.read("cat", softstep.folder, shop.url("/a")) == SHELL
    status = softstep.json("status")
    assert (status["fetched"], status["duplicates"], len(softstep.export("captures"))) == (4, 0, 12)
    assert_sound(softstep)


def test_an_error_keeps_the_last_rendering_and_a_404_ends_it(shop, softstep):
    softstep.crawl(shop.url(), *AUTO, "--retries", 0)
    shop.broken |= {"/a": 500, "/app.js": 500}
    recrawl(softstep, shop)
    assert_shows(softstep, shop, "--clean")
    shop.broken = {"/b": 404}
    recrawl(softstep, shop)
    assert changes(softstep, shop) == [("/b", "gone")] and texts(softstep, shop)["/a"] == "firsta"


def test_a_watch_notices_too(shop, softstep):
    softstep.crawl(shop.url(), *AUTO)
    shop.words["b"] = "secondb"
    process = softstep.start("recrawl", softstep.folder, "--watch", "--max-interval", "2s")
    wait_until(lambda: changes(softstep, shop), process)
    shop.words["c"] = "secondc"
    wait_until(lambda: len(changes(softstep, shop)) > 1, process)
    assert changes(softstep, shop) == [("/b", "changed"), ("/#/c", "changed")]


def test_turning_it_on_in_a_recrawl_is_no_change(shop, softstep):
    softstep.crawl(shop.url())
    softstep("recrawl", softstep.folder, "--all", *AUTO)
    assert_shows(softstep, shop)
    assert {change for _, change in changes(softstep, shop)} == {"new"} and shop.targets().count("/") == 2


def test_turning_it_off_reads_what_was_waiting_as_it_was_served(serve, softstep):
    site = serve(
        {
            "/": scripted("get('/slow')", "<div id=root></div><a href=/a>a</a>"),
            "/slow": Answer(wait_s=30),
            "/a": "heron",
        }
    )
    process = softstep.start("crawl", site.url(), "-o", softstep.folder, *AUTO, "--delay", "0")
    wait_until(lambda: "/slow" in site.targets(), process)
    process.terminate()
    process.wait(20)
    assert softstep.json("why", site.url())["reason"] == "browser"
    softstep.crawl("--render", "off")
    assert site.targets() == ["/", "/slow", "/a"] and softstep.json("status")["state"] == "finished"


def test_a_prune_takes_old_renderings_with_their_shells(shop, softstep):
    softstep.crawl(shop.url(), *AUTO)
    time.sleep(1)
    between = time.time()
    shop.words["a"] = "seconda"
    recrawl(softstep, shop)
    softstep(
        "prune", softstep.folder, "--older-than", time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(between)), "--yes"
    )
    kept = [record.body for record in records(softstep.folder) if record.type == "conversion"]
    assert len(kept) == 4 and not any(b"firsta" in body for body in kept)
    assert_shows(softstep, shop)
    assert softstep.read("cat", softstep.folder, shop.url("/#/c")) == SHELL
    assert_sound(softstep)
    recrawl(softstep, shop)
    assert changes(softstep, shop) == [("/a", "changed")]


def test_a_repair_brings_back_the_renderings_with_no_browser_and_no_request(shop, softstep):
    softstep.crawl(shop.url(), *AUTO)
    shop.words |= {"a": "seconda", "c": "secondc"}
    recrawl(softstep, shop)

    def state():
        status = softstep.json("status")
        tables = [sorted(map(str, softstep.export(table))) for table in ("pages", "captures", "changes", "links")]
        return tables, [status[name] for name in ("state", "fetched", "duplicates", "warnings", "bytes")]

    before, asked = state(), len(shop.log)
    assert not softstep.json("repair")["needed"]
    for path in softstep.folder.glob("crawl.db*"):
        path.unlink()
    softstep("repair", softstep.folder)
    assert state() == before
    assert_sound(softstep)
    softstep.crawl("--browser", "false")
    assert len(shop.log) == asked


def test_a_rendering_that_is_damaged_is_drawn_again_from_the_archive(shop, softstep):
    softstep.crawl(shop.url(), *AUTO)
    asked = len(shop.log)
    with warc_files(softstep.folder)[0].open("r+b") as file:
        for record in [each for each in records(softstep.folder) if each.type == "conversion"][1:]:
            file.seek(record.offset + record.length // 2)
            file.write(bytes(8))
    assert softstep.json("verify", code=1)["problems"]
    softstep("repair", softstep.folder)
    softstep.crawl()
    assert_shows(softstep, shop)
    assert len(shop.log) == asked and warnings(softstep) == {} and softstep.json("verify")["ok"]


def test_it_goes_on_in_postgresql_and_s3(shop, softstep, postgres, s3):
    softstep.crawl(shop.url(), *AUTO, "--max-pages", 1)
    softstep("move", softstep.folder, "--db", postgres.new_database(), "--archive", f"s3://{s3.BUCKET}/rendered")
    softstep.crawl("--max-pages", "none")
    assert_shows(softstep, shop)
    assert shop.repeats() == {} and softstep.json("verify")["ok"]
