import json

import browser
import numpy as np
import pytest

from softstep.lab.audit import plots

AGENT = "</h2><script>alert(1)</script>\x1b[2J\u202ebot"
PATH = "/<img/src=x/onerror=alert(2)>\x1b]0;title\x07"


def line(agent, path, second, address="192.0.2.1"):
    time = f"2030-01-01T00:{second // 60:02}:{second % 60:02}Z"
    return json.dumps({"time": time, "remote_addr": address, "uri": path, "status": 200, "http_user_agent": agent})


def look(tab, path):
    tab.set_viewport_size(browser.PHONE)
    tab.goto(path.as_uri())
    labels = tab.locator("svg[role=img]").evaluate_all("all => all.map(each => each.ariaLabel)")
    loaded = [url for url in tab.asked if not url.startswith("data:")]
    return tab.inner_text("main"), labels, (tab.complaints, len(loaded), browser.overflow(tab))


def test_a_rude_crawler_beyond_the_top_is_shown_and_its_text_stays_text(softstep, tmp_path):
    lines = [line("treebot", f"/node_{n}.html", n, f"192.0.2.{n % 9}") for n in range(2000)]
    lines += [line(AGENT, PATH, 5)] * 12 + [line("rarebot", "/", 1), "<script>alert(3)</script>\x1b[0m"]
    lines += [line("Mozilla/5.0 Firefox", path, 9) for path in ("/", "/a.css", "/b.js")]
    log, report = tmp_path / "access.log", tmp_path / "audit.html"
    log.write_text("\n".join(lines) + "\n")

    printed = softstep("audit", log, "--top", "1", "-o", report).stdout
    assert "<script" not in report.read_text() and "<img" not in report.read_text()
    text, labels, troubles = browser.run(look, report)

    for each in (printed, text):
        assert "</h2><script>alert(1)</script>\\x1b[2J\\u202ebot" in each
        assert "/<img/src=x/onerror=alert(2)>\\x1b]0;title\\x07 12 times in a second" in each
        assert "access.log:2014: <script>alert(3)</script>\\x1b[0m" in each
        assert "1 more crawler made 1 request" in each and "1 browser made 3 requests" in each
        assert "nodes 0 to 1999 came first" in each
        assert not set(each) & set("\x1b\x07\u202e")
    assert troubles == ([], 1, 0)
    assert labels == [
        "Requests for each address",
        "Requests a second",
        "Node against time, linear scale",
        "Node against time, log2 scale",
    ]


def test_plots_stay_small_for_a_million_scattered_points():
    random = np.random.default_rng(0)
    at, node = np.sort(random.uniform(0, 1e6, 10**6)), random.integers(-5, 2**20, 10**6)
    drawn = [
        *plots.nodes_against_time(at, node, 2**20),
        *plots.nodes_against_time(at[::50], node[::50], 2**20),
        plots.requests_a_second(at),
        plots.requests_for_each_address(dict.fromkeys(range(1, 50_000), 3)),
    ]
    assert max(map(len, drawn)) < 25_000
    assert ">r19<" in drawn[0] and "data:image/png" in drawn[0]


def test_a_lone_node_is_drawn_and_other_paths_are_not():
    assert all("h0" in each for each in plots.nodes_against_time(np.array([7.0]), np.array([0]), 1))
    assert plots.nodes_against_time(np.array([7.0, 8.0]), np.array([-1, 99]), 10) is None


def test_requests_within_a_millisecond_have_a_rate(softstep, tmp_path):
    log = tmp_path / "access.log"
    log.write_text("".join(line("bot", f"/{n}", 0).replace("00Z", f"00.00000{n}Z") + "\n" for n in (1, 2)))
    assert "2 requests from 1 address, 2,000/s" in softstep("audit", log).stdout


def test_polite_is_never_said_alone_while_disallow_is_unchecked(softstep, tmp_path):
    (tmp_path / "log").write_text("\n".join(line("bot", "/robots.txt" if n == 0 else f"/{n}", 9 * n) for n in range(9)))
    (tmp_path / "robots").write_text("User-agent: *\nDisallow: /private\n")
    for flags, checked in ([], False), (["--robots", "robots"], True):
        printed = softstep("audit", "log", "-o", "audit.html", *flags).stdout
        found, html = json.loads(softstep.read("audit", "log", "--json", *flags)), (tmp_path / "audit.html").read_text()
        assert ("Polite: bot" if checked else "Polite (Disallow not checked): bot") in printed
        assert (found["robots_checked"], found["crawlers"][0]["verdict"]) == (checked, "polite")
        assert ("--robots" in "".join(found["caveats"])) != checked
        for each in printed, html, str(found["crawlers"][0]["evidence"]):
            assert ("not checked" in each) != checked
        assert (found["start"], found["end"]) == ("2030-01-01T00:00:00.000Z", "2030-01-01T00:01:12.000Z")


def test_a_log_without_user_agents_says_so(softstep, tmp_path):
    (tmp_path / "log").write_text("\n".join(line("", f"/{n}", n) for n in range(9)))
    assert "no User-Agent for 9 of its 9 requests" in softstep("audit", "log").stdout


@pytest.mark.slow
def test_the_report_has_its_dates_and_a_key_and_counts_no_browser_as_a_crawler(softstep, tmp_path):
    lines = [line(f"Mozilla/5.0 Firefox/{n}", f"/{page}", 9 * page) for n in range(45) for page in range(1 + n % 9)]
    lines += [line("Mozilla/5.0 Chrome/1", f"/{n}", n) for n in range(200)]  # too many pages for a person
    lines += [line("Mozilla/5.0 Chrome/2", f"/{n}", 0) for n in range(40)]  # too fast
    (tmp_path / "log").write_text("\n".join([*lines, line("x" * 290, "/", 1)]))
    found = json.loads(softstep.read("audit", "log", "--json", "--max-rate", "3", "-o", "audit.html"))
    assert [each["requests"] for each in found["crawlers"] if each["is_crawler"]] == [200, 40, 1]
    text, _, troubles = browser.run(look, tmp_path / "audit.html")
    assert "3 crawlers (1 careless, 1 rude, 1 unclear)" in text and "45 browsers made 225 requests" in text
    assert "From 2030-01-01 00:00:00 UTC to 2030-01-01 00:03:19 UTC" in text
    key = text.rpartition("What the verdicts mean")[2]
    assert "rude\nIt kept up more than 12 pages a second" in key and "careless\nIt kept up more than 3 pages" in key
    assert troubles == ([], 1, 0)
