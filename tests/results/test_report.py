import json
import sqlite3
import statistics
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import browser
import pytest
from web import Answer, Site, page

import softstep
from softstep.cli.main import main
from softstep.model.units import show_duration
from softstep.results.report import outlook
from softstep.results.report.survey import product_of
from softstep.store.folder import Folder

HOSTILE = "'; DROP TABLE url;-- <script>alert(1)</script><img src=x> =1+1 \x1b[31m {{7*7}}"
HEADERS = {
    **{f"blog{n}.platform.test": "GSE" for n in range(3)},
    "a.test": "nginx/1.24.0 (Ubuntu)",
    "b.test": "nginx",
    "joke.test": HOSTILE,
    "bare.test": None,
}


def crawl(folder, *seeds, **settings):
    softstep.Crawler(folder, **{"delay": 0, "proxy": "direct", "resolve": "*.test=127.0.0.1", **settings}).run(*seeds)
    return softstep.open_crawl(folder)


def edit(folder, *statements):
    with closing(sqlite3.connect(folder / "crawl.db")) as db, db:
        return [db.execute(each).fetchall() for each in statements][-1]


def route(hit):
    bodies = {
        "/": page("/x", "/x", "/copy", "/gone", "http://elsewhere.test/", text="the running runs"),
        "/x": page("/gone", title=HOSTILE.replace("<", "&lt;")),
        "/copy": page("/gone", title=HOSTILE.replace("<", "&lt;")),
    }
    body = bodies.get(hit.target) if hit.host == "a.test" else page(text=hit.host) if hit.target == "/" else None
    return Answer(body or "none", status=200 if body else 404, headers={"Server": HEADERS[hit.host]})


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    with closing(Site(route)) as site:
        return crawl(tmp_path_factory.mktemp("report") / "c", *(site.url("/", host) for host in HEADERS))


@pytest.fixture
def small(serve, tmp_path):
    site = serve({"/": page("/a", "/a", text="The dogs were running"), "/a": page(text="a dog runs 42 races")})
    return crawl(tmp_path / "c", site.url())


def test_a_thousand_pages_in_125_seconds():
    assert [show_duration(each) for each in outlook.scaled(125, 1000).values()] == ["14.5 days", "3.96 years"]


@pytest.mark.parametrize(
    ("header", "product"),
    {
        "Apache/2.4.6 (CentOS) OpenSSL/1.0.2k": "apache",
        "Microsoft-IIS/10.0": "microsoft-iis",
        "BunnyCDN-DE1-1080": "bunnycdn",
        "Jetty(9.4.z)": "jetty",
        "Homemade 1.2": "homemade",
        "My toaster, since you ask": "?",
        " ": "",
    }.items(),
)
def test_versions_are_folded(header, product):
    assert product_of(header) == product


def test_traps_are_listed_as_text(surveyed):
    trap = softstep.Trap("ab12", "a.test", "/<b>/*", "barren", 50, 1234, [], "nothing new", "block")
    html = replace(surveyed.report(), traps=[trap]).html()
    assert "a.test/&lt;b&gt;/*" in html and "barren, blocked" in html and "1,234" in html


def test_the_survey_counts_a_platform_once(surveyed):
    servers = {each.name: each for each in surveyed.report().servers}
    counts = {name: (each.hosts, each.domains) for name, each in servers.items()}
    assert counts == {"GSE": (3, 1), "nginx": (2, 2), "other": (1, 1), "no header": (1, 1)}
    times = [
        ms
        for (ms,) in edit(
            surveyed.folder, "SELECT elapsed_s * 1000 FROM capture WHERE kind = 0 AND server LIKE 'nginx%'"
        )
    ]
    nginx = servers["nginx"]
    expected = (5, 2 / 7, statistics.mean(times), statistics.median(times), statistics.stdev(times))
    assert (nginx.samples, nginx.share, nginx.mean_ms, nginx.median_ms, nginx.stdev_ms) == pytest.approx(
        expected, abs=0.01
    )


def test_links_statuses_and_copies(surveyed):
    report = surveyed.report()
    assert (report.pages, report.urls_extracted, report.urls_crawlable) == (10, 7, 6)
    assert report.findings.statuses == {"200": 9, "404": 1}
    assert [(each.url[-5:], each.inlinks) for each in report.findings.broken] == [("/gone", 3)]
    assert [each.exact for each in report.findings.copies] == [True]


def test_the_command_keeps_text_as_text(surveyed, capsys):
    assert main(["report", str(surveyed.folder)]) == 0
    assert "nginx" in (out := capsys.readouterr().out) and "\x1b" not in out
    html = (surveyed.folder / "report.html").read_text()
    assert "&lt;script&gt;" in html and "<script" not in html and "\x1b" not in html
    assert main(["report", str(surveyed.folder), "--json", "--quick"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert {"pages", "keywords", "urls_extracted", "urls_crawlable"} < set(found)
    assert list(found["estimate_s"]) == ["10M", "1B"]
    assert {"name", "hosts", "domains", "share", "mean_ms", "median_ms"} < set(found["servers"][0])


@pytest.mark.parametrize("name", ["crawl.db", "missing/report.html"])
def test_a_bad_output_is_refused(surveyed, name, capsys):
    assert main(["report", str(surveyed.folder), "-o", str(surveyed.folder / name)]) == 2
    assert "-o" in capsys.readouterr().err


def test_keywords_are_stemmed_and_follow_the_crawl(serve, tmp_path):
    site = serve({"/": page("/a", text="the dogs running"), "/a": page(text="a dog runs 42 races")})
    assert crawl(tmp_path / "c", site.url(), max_pages=1).report().keywords == 3  # dog, run, link
    both = crawl(tmp_path / "c", site.url(), max_pages=2)
    assert both.report().keywords == 4
    (both.folder / "derived.db").unlink()
    assert both.report().keywords == 4


def test_a_damaged_archive_is_told_and_read_once_mended(small):
    (small.folder / "warc").rename(small.folder / "away")
    assert (small.report().unreadable, small.report().keywords) == (2, 0)
    (small.folder / "away").rename(small.folder / "warc")
    assert small.report().unreadable == 0 < small.report().keywords


def test_time_between_runs_is_left_out(small):
    edit(small.folder, "UPDATE capture SET at = at + 86400 WHERE url LIKE '%/a'")
    report = small.report()
    assert report.growth[-1].at_s == pytest.approx(report.status.elapsed_s, abs=0.01)
    assert report.growth[-1].pages == 2


def test_retries_and_revisits_are_no_repeats(serve, tmp_path):
    site = serve({"/": page("/a"), "/a": [Answer(status=500), page()]})
    found = crawl(tmp_path / "c", site.url())
    assert main(["recrawl", str(found.folder), "--all"]) == 0
    report = found.report()
    assert (report.manners.retries, report.manners.revisits, report.manners.repeats, report.pages) == (1, 2, 0, 2)
    assert report.manners.requests == len(site.log)
    edit(found.folder, "UPDATE capture SET previous = NULL")
    assert found.report().manners.repeats == 2


def test_the_rate_counts_revisits_and_outlasts_a_prune(serve, tmp_path):
    found = crawl(tmp_path / "c", serve({"/": page("/a"), "/a": page()}).url())
    between = datetime.now(UTC).isoformat()
    assert main(["recrawl", str(found.folder), "--all"]) == 0
    edit(found.folder, "UPDATE tally SET n = 2000 WHERE name = 'elapsed_ms'")
    assert found.status().pages_per_s == found.report().pages_per_s == 2
    assert main(["prune", str(found.folder), "--older-than", between, "--yes"]) == 0
    assert len(list(found.captures())) == 2
    assert found.status().pages_per_s == found.report().pages_per_s == 2


def test_a_watch_that_waits_spends_no_time_crawling(serve, softstep):
    found = crawl(softstep.folder, serve({"/": page()}).url())
    before_s = found.status().elapsed_s
    watch = softstep.start("recrawl", softstep.folder, "--watch")
    watch.stderr.readline()
    time.sleep(3)
    watch.terminate()
    assert watch.wait(30) == 130
    assert found.status().elapsed_s - before_s < 2


def test_gaps_and_the_limit_come_from_the_recorded_times(small):
    def timed(every_s, delay_s):
        edit(
            small.folder,
            f"UPDATE capture SET at = 1000 + id * {every_s}, elapsed_s = 0.01",
            "UPDATE tally SET n = 100000 WHERE name = 'elapsed_ms'",
            f"UPDATE meta SET value = json_set(value, '$.delay', {delay_s}) WHERE name = 'settings'",
        )
        report = small.report()
        return report.manners.hosts[0].shortest_s, report.manners.addresses[0].shortest_s, report.limit.by

    assert timed(1.01, 1) == (1, 1.01, "politeness")
    assert timed(0.1, 0) == (0.09, 0.1, "machine")
    assert timed(0.005, 0)[0] == -0.005


def test_an_empty_crawl_and_one_of_a_page(serve, tmp_path, capsys):
    empty = Folder(tmp_path / "empty")
    empty.open_to_write().close()
    empty.unlock()
    assert main(["report", str(empty.path)]) == 0
    assert "Nothing has been requested" in (empty.path / "report.html").read_text()
    assert softstep.open_crawl(empty.path).report().estimate_s == {"10M": None, "1B": None}
    one = crawl(tmp_path / "one", serve({"/": page(text="alone")}).url()).report()
    assert (one.pages, one.keywords, one.servers[0].share) == (1, 1, 1)
    assert "From only 1 page," in one.html()


def look(tab, path):
    tab.set_viewport_size(browser.PHONE)
    tab.goto(path.as_uri())
    assert (tab.asked, tab.complaints) == ([path.as_uri()], [])
    assert "<script>alert(1)</script>" in tab.inner_text("#servers")
    assert tab.locator("script, img").count() == 0
    assert tab.locator(".chart .line").count() == 4
    assert tab.locator(".tiles").first.evaluate("e => getComputedStyle(e).display") == "grid"
    tab.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
    assert tab.evaluate("window.ran") is None
    return browser.overflow(tab)


def test_in_a_browser_it_loads_nothing_runs_nothing_and_fits_a_phone(surveyed, tmp_path):
    (path := tmp_path / "report.html").write_text(surveyed.report().html())
    assert browser.run(look, path) == 0
