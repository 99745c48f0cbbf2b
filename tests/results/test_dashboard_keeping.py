"""The dashboard's changes, content, check and figures, as a crawl is kept up to date."""

import threading
from urllib.parse import quote

import pytest
import turbohtml
from evidence import wait_until
from mazes import calendar, prose
from viewer import dashboard
from web import Answer, page

from softstep import Crawl, Crawler, open_crawl
from softstep.results.dashboard import readings
from softstep.results.dashboard.highlights import lines_of
from softstep.results.dashboard.structure import as_html
from softstep.store.queries.dashboard import Sent


def texts(shown, selector):
    return [" ".join(each.text.split()) for each in turbohtml.parse(shown).select(selector)]


def values(shown, selector, name="href"):
    return [each.attr(name) for each in turbohtml.parse(shown).select(selector)]


def test_changes_are_listed_and_any_two_versions_are_compared(serve, softstep, monkeypatch):
    def news(bird):
        return page(title="<News>", text=f"{prose(1)}</p><p>Today {bird} came to the pond.")

    routes = {
        "/": [page("/news", "/old"), page("/news", "/old", "/new")],
        "/news": [news("a heron"), news("an &lt;img&gt; egret"), news("a crane"), Answer(status=403)],
        "/old": [page(text=prose(2)), Answer(status=404)],
        "/new": page(text="A bittern."),
    }
    site = serve(routes)
    softstep.crawl(site.url())
    with dashboard(softstep.folder) as get:
        assert "No change has been seen" in get("/changes")
        assert "No earlier version" in get(f"/diff?url={quote(site.url('/news'))}")
        for _ in range(3):
            softstep("recrawl", softstep.folder, "--all", code=None)
        rows = softstep.export("changes")[::-1]
        assert texts(get("/changes"), ".changes .badge") == [row["change"] for row in rows]
        assert texts(get("/changes"), ".changes p") == [row["url"] for row in rows]
        (new,), (gone,) = (values(get(f"/changes?kind={kind}"), ".changes a") for kind in ("new", "gone"))
        assert texts(get(new), ".diff .added") == ["A bittern."] and texts(get(gone), ".diff .removed") == [prose(2)]

        latest = get(diff := f"/diff?url={quote(site.url('/news'))}")
        assert "egret" in texts(latest, "del")[0] and texts(latest, "ins") == ["a crane"] and "<img" not in latest
        failed, third, _, first = values(latest, "[name=to] option", "value")
        far = get(f"{diff}&from={first}&to={third}")
        assert (texts(far, "del"), texts(far, "ins")) == (["heron"], ["crane"])
        assert "are the same" in get(f"{diff}&from={first}&to={first}")
        assert "says nothing about the page" in get(f"{diff}&to={failed}")
        assert "has no version" in get(f"/diff?url={quote(site.url())}&to={first}", code=400)
        monkeypatch.setattr(readings, "CHANGES_PER_PAGE", len(rows) - 1)
        assert texts(get("/changes?page=9"), ".pager .muted, .changes p") == [rows[-1]["url"], "Page 2 of 2"]


MARKED = {
    "words in a row are one stretch": (["-a big old dog", "+a small new dog"], ["big old", "small new"]),
    "lines need not pair up": (["-one two", "+zero", "+one three"], ["two", "zero", "three"]),
    "text without spaces": (["-今日は晴れです", "+今日は雨です"], ["晴れ", "雨"]),
    "a new line is marked as a whole": ([" same", "+--- more"], []),
}


@pytest.mark.parametrize(("diff", "marked"), MARKED.values(), ids=list(MARKED))
def test_the_words_that_changed_are_marked(diff, marked):
    lines = lines_of(diff)
    assert [text for line in lines for text, is_marked in line.stretches if is_marked] == marked
    assert ["".join(text for text, _ in line.stretches) for line in lines] == [line[1:] for line in diff]


def test_a_long_line_is_shortened_only_where_it_did_not_change():
    same, added = prose(1) * 3, prose(2).upper() * 3
    (before, _), (new, _) = lines_of([f"-{same} ", f"+{same} {added}"])[-1].stretches
    assert "[…]" in before and len(before) < len(same) and new == added


def test_content_keeps_its_structure(serve, tmp_path):
    code = "if a &lt; b:\n    print(a)\n"
    table = "<table><tr><th>Bird<th>Count<tr><td>Heron<td>3<tr><td>Egret<td>4</table>"
    site = serve({"/": f"<main><h1>Birds</h1><p>{prose(1)}<ul><li>one<li>two</ul>{table}<pre>{code}</pre></main>"})
    Crawler(tmp_path, delay=0).run(site.url())
    with dashboard(tmp_path) as get:
        shown = get(f"/page?url={quote(site.url())}")
    assert texts(shown, ".text :is(h1, li, td)") == ["Birds", "one", "two", "Heron", "3", "Egret", "4"]
    assert turbohtml.parse(shown).select_one(".text pre").text == "if a < b:\n    print(a)\n"


def test_markdown_brings_no_markup_of_its_own():
    markdown = """<script>a</script>\n\n<img src=x> ![<b>](http://e.test/p) [a](javascript:a) [b](ftp://e.test)
[c](http://e.test/"x) <http://e.test/> x<sup>2</sup> <sup onclick=a>\n\n| a |\n|--:|\n| b<br>c |\n\n```"><i>\nd\n```"""
    found = list(turbohtml.parse(str(as_html(markdown))).select("body *"))
    assert {each.tag for each in found} == set("p span a sup table thead tbody tr th td br pre code".split())  # noqa: SIM905
    assert {name for each in found for name in each.attrs} == {"class", "href"}
    assert [each.attr("href")[:10] for each in found if "href" in each.attrs] == ["/page?url="] * 2


def test_the_check_is_made_once_for_each_state_and_blocks_nothing(serve, softstep, monkeypatch):
    site = serve({"/": page("/dead", title="Home"), "/dead": [Answer(status=404), page(title="Back")]})
    softstep.crawl(site.url())
    made, may_end, check = [], threading.Event(), Crawl.check

    def slow(crawl, **options):
        made.append(may_end.wait(60))
        return check(crawl, **options)

    monkeypatch.setattr(Crawl, "check", slow)
    with dashboard(softstep.folder) as get:
        waiting = get("/check")
        assert "being checked" in waiting and "ended in an error" in waiting and "Fetched" in get("/")
        may_end.set()
        wait_until(lambda: "Dead links" in get("/check"))
        assert texts(get("/check?kind=broken_link&page=7"), ".faults a") == [site.url("/dead"), site.url()]
        assert "expected one of" in get("/check?kind=x", code=400) and made == [True]
        softstep("recrawl", softstep.folder, "--all")
        wait_until(lambda: "Nothing wrong was found" in get("/check"))
    assert made == [True, True]


def test_a_mistake_keeps_the_form_and_no_page_is_beyond_the_last(serve, tmp_path):
    Crawler(tmp_path, delay=0).run(serve({"/": page(text="heron")}).url())
    with dashboard(tmp_path) as get:
        for route in ("/page", "/diff"):
            assert values(get(f"{route}?url=htp://a%22b", code=400), "[name=url]", "value") == ['htp://a"b']
        get.indexed("heron")
        for route in ("/hosts?", "/traps?", "/changes?", "/search?q=heron&"):
            assert texts(get(f"{route}page=9"), "main") == texts(get(route), "main")


def sent(*times):
    return [Sent(at, 0.1, 200, 0, 1) for at in times]


PACES = {
    "an earlier run does not count": (sent(*range(100), *range(1000, 1021, 2)), 1000, 1020, 0, (0.5, 200)),
    "nor does an earlier spurt": (sent(*(n / 10 for n in range(600)), *range(60, 121)), 0, 120, 0, (1, 100)),
    "a slow crawl has a rate too": (sent(*range(0, 601, 60)), 0, 600, 0, (1 / 60, 6000)),
    "the slowest host sets the end": (sent(*range(61)), 0, 60, 900, (1, 900)),
    "before the first page": (sent(1, 2), 50, 60, 0, (0, None)),
}


@pytest.mark.parametrize(("requests", "began", "now", "least_s", "expected"), PACES.values(), ids=list(PACES))
def test_the_rate_is_the_current_one(requests, began, now, least_s, expected):
    pace = readings.pace(requests, began, now, 100, least_s)
    assert (pace.pages_per_s, pace.left_s) == pytest.approx(expected)


def figures(folder):
    """Fetched and queued, as the tiles, the host's row and the bars have them."""
    with dashboard(folder) as get:
        shown = get("/")
    return [tuple(map(int, texts(shown, each)[:2])) for each in ("#totals .figure", ".hosts td.num", ".bars .num")]


@pytest.mark.slow
def test_a_recrawl_shows_its_progress_and_keeps_the_totals(serve, softstep):
    revisits, may_go_on = [], threading.Event()

    def route(hit):
        if hit.target.startswith("/p") and site.targets().count(hit.target) > 1:
            revisits.append(hit)
            if len(revisits) > 6:
                may_go_on.wait(120)
        return page(*(f"/p{n}" for n in range(9)), text=hit.target) if "." not in hit.target else None

    site = serve(route)
    softstep.crawl(site.url(), "--no-sitemaps")
    process = softstep.start("recrawl", softstep.folder, "--all", "--timeout", "120")
    wait_until(lambda: open_crawl(softstep.folder).status().revisits == 3)
    assert figures(softstep.folder) == [(10, 3), (10, 3), (10, 0)]
    with dashboard(softstep.folder) as get:
        shown = get("/")
        assert "3 of 10 stored pages still to revisit" in shown and "for what is queued now" in shown
        wait_until(lambda: texts(get("/hosts"), ".standing") == ["silent"])
        assert "has not answered" in get("/hosts")
    may_go_on.set()
    assert process.wait(120) == 0
    assert figures(softstep.folder) == [(10, 0)] * 3


@pytest.mark.slow
def test_the_totals_outlast_a_ruling_and_follow_a_prune(serve, softstep):
    days = calendar()
    site = serve(lambda hit: page("/calendar/2030-01-01") if hit.target == "/" else days(hit.target))
    softstep.crawl(site.url())
    crawl, stored = open_crawl(softstep.folder), len(softstep.pages())
    crawl.block(crawl.traps()[0].id)
    softstep("recrawl", softstep.folder, "--all")
    assert figures(softstep.folder) == [(stored, 0)] * 3
    softstep("prune", softstep.folder, "--older-than", "0.000001d", "--yes")
    with dashboard(softstep.folder) as get:
        assert texts(get("/"), "#totals .figure")[0] == str(len(softstep.pages()))
        assert "trouble" not in texts(get("/hosts"), ".standing")


def test_a_page_limit_is_named_as_the_cause(serve, softstep):
    softstep.crawl(serve({"/": page("/a", "/b")}).url(), "--max-pages", 1)
    with dashboard(softstep.folder) as get:
        assert "has reached --max-pages" in texts(get("/hosts"), ".reason")[0]
