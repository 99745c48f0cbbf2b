import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest
import tantivy
from hypothesis import given, settings
from hypothesis import strategies as st
from web import Answer, Site, page

from softstep import Crawler, open_crawl, prune
from softstep.cli.progress import progress_bar
from softstep.cli.search import hit_lines
from softstep.results.search import Index, updating

ESSAY = " ".join(f"glacier{n} moraine" for n in range(150))


def written_in(language, text):
    return f"<html lang={language}><meta charset=utf-8><title>{language}</title><p>{text}"


PAGES = {
    "/titled": page(title="Walrus", text="A big animal of the north"),
    "/mentioned": page(title="Animals", text="A big walrus of the north"),
    "/dogs": page(title="Dogs", text=f"{'Filler comes first. ' * 30}The happy dogs were running home. {'End. ' * 60}"),
    "/docs/home": page(title="Home", text="Running water at home, for dogs"),
    "/de": written_in("de", "Die Häuser der Katzen"),
    "/ja": written_in("ja", "これは第3章です。東京都に住む黒猫"),
    "/essay": page(title="Essay", text=ESSAY),
    "/exact": page(title="Essay", text=ESSAY),
    "/near": page(title="Essay", text=ESSAY + " printed"),
    "/meta": "<meta name=robots content=noindex><p>hidden walrus",
    "/header": Answer(page(text="another hidden walrus"), headers={"X-Robots-Tag": "noindex"}),
    "/soft": page(title="Page not found", text="No walrus"),
    "/error": Answer(page(text="A missing walrus"), status=404),
    "/code": "<title>Code</title><nav>walrus</nav><p>Plain <b>bo</b>ld, too<script>walrus</script>",
    "/evil": page(title="\x1b[2J&lt;b&gt;'; DROP--", text="\x1b]0;owned\x07 mischief \x1b[31m"),
    "/lonely": page(title="One", text="heron fish"),
    "/popular": page(title="Two", text="heron frog"),
    **{f"/fan{n}": page("/popular", title=f"Fan {n}", text=f"fan number{n}") for n in range(3)},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search") / "c"
    others = {f"{host}/own": page(title=host, text=f"otter of {host}") for host in ("sub.a.test", "nota.test")}
    site = Site({"/": page(*PAGES), **PAGES, **others})
    try:
        seeds = [site.url("/", "a.test"), site.url("/own", "sub.a.test"), site.url("/own", "nota.test")]
        Crawler(folder, delay=0, resolve=["*.test=127.0.0.1"], scope="host", order="bfs").run(*seeds)
    finally:
        site.close()
    return folder


@pytest.fixture(scope="module")
def index(folder):
    index = Index(folder)
    assert index.catch_up()
    return index


@pytest.fixture
def copy(folder, index, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


def paths(found):
    return [urlsplit(hit.url).path for hit in found.hits]


def marked(hit):
    return [hit.snippet[start:end] for start, end in hit.highlights]


MATCHES = {
    "dog runs": {"/dogs", "/docs/home"},
    '"running home"': {"/dogs"},
    '"running home': {"/dogs"},
    "dogs -water": {"/dogs"},
    'dogs -"running home"': {"/docs/home"},
    "dogs site:a.test/docs/": {"/docs/home"},
    f"site:a.test/{'é(' * 400}": set(),
    "haus katze": {"/de"},
    "京都": {"/ja"},
    "東京都": {"/ja"},
    "猫": {"/ja"},
    "第3章": {"/ja"},
    "京東": set(),
    "犬": set(),
    "hidden": set(),
    "bold": {"/code"},
    "dogs:": {"/dogs", "/docs/home"},
    "": set(),
}


@pytest.mark.parametrize(("query", "expected"), MATCHES.items(), ids=range(len(MATCHES)))
def test_what_a_query_matches(index, query, expected):
    found = index.search(query)
    assert (set(paths(found)), found.total) == (expected, len(expected))


def test_a_title_counts_more_and_noise_noindex_errors_and_menus_not_at_all(index):
    assert paths(index.search("walrus")) == ["/titled", "/mentioned"]


def test_of_copies_one_is_found(index):
    assert index.search("moraine").total == 1


def test_links_decide_between_equals(index):
    first, second = index.search("heron").hits
    assert first.url.endswith("/popular") and first.score > second.score
    assert index.search("heron", 1, 1).hits == [second]


def test_a_site_has_its_subdomains(index):
    def titles(query):
        return {hit.title for hit in index.search(query).hits}

    assert titles("otter site:A.test") == titles("site:sub.a.test") == {"sub.a.test"}
    assert titles("otter -site:a.test") == {"nota.test"}
    assert titles("otter site:a.test site:nota.test") == {"sub.a.test", "nota.test"}


@pytest.mark.parametrize(
    ("query", "words"),
    [("happiness run", ["happy", "running"]), ("haus", ["Häuser"]), ("東京都 猫", ["東京都", "猫"])],
)
def test_a_snippet_marks_the_forms_that_the_page_uses(index, query, words):
    (hit,) = index.search(query).hits
    assert marked(hit) == words and len(hit.snippet) < 210


@settings(max_examples=60, deadline=None, database=None, derandomize=True)
@given(st.lists(st.text(max_size=4) | st.sampled_from([*'"-:*([\\ \ud800猫', "site:", "dogs", "AND"])).map("".join))
def test_no_query_is_an_error(index, query):
    found = index.search(query, 3)
    assert len(found.hits) == min(found.total, 3)


def test_the_command_shows_escapes_as_text(softstep, folder, index):
    shown = softstep("search", folder, "mischief").stdout
    assert "\\x1b[2J<b>'; DROP--" in shown and "\x1b" not in shown and "\x07" not in shown
    styled = "".join(hit_lines(index.search("mischief").hits[0], styled=True))
    assert "]0;owned \x1b[1;33mmischief\x1b[0m [31m" in styled
    found = json.loads(softstep("search", folder, "walrus", "-n", "1", "--json").stdout)
    assert found["total"] == 2 and [hit["title"] for hit in found["hits"]] == ["Walrus"]


def test_an_empty_crawl_has_no_hits(serve, tmp_path):
    site = serve({"/robots.txt": "User-agent: *\nDisallow: /other", "/": Answer(status=204)})
    Crawler(tmp_path / "c", delay=0).run(site.url())
    assert Index(tmp_path / "c").search("a").total == open_crawl(tmp_path / "c").search("a").total == 0


def test_it_follows_recrawls_and_pruning(serve, tmp_path):
    routes = {f"/{word}": page(title=word, text=f"{word} fruit") for word in ("apple", "pear", "plum", "fig")}
    routes |= {"/first": page(text=ESSAY), "/second": page(text=ESSAY), "/third": page(text=ESSAY)}
    site, crawler = serve(routes), Crawler(tmp_path / "c", delay=0, retries=0, order="bfs")
    crawler.run(*map(site.url, routes))
    index = Index(tmp_path / "c")

    def found(query):
        assert index.catch_up()
        return set(paths(index.search(query)))

    assert len(found("fruit")) == 4
    (original,) = found("moraine")
    routes |= {"/apple": page(text="quince"), "/pear": None, "/plum": Answer(status=500), original: page(text="new")}
    crawler.recrawl(all=True)
    assert (found("fruit"), found("quince")) == ({"/plum", "/fig"}, {"/apple"})
    assert len(found("moraine")) == 1 and original not in found("moraine")
    time.sleep(0.01)
    prune(tmp_path / "c", datetime.now(UTC))
    assert found("site:127.0.0.1") == set()


def test_it_answers_while_the_crawl_runs(serve, tmp_path):
    def last(hit):
        deadline = time.monotonic() + 30
        while not (seen := paths(open_crawl(tmp_path / "c").search("early"))) and time.monotonic() < deadline:
            time.sleep(0.05)
        return page(text=f"late, after {len(seen)}")

    site = serve({"/": page("/last", text="early"), "/last": last})
    Crawler(tmp_path / "c", delay=0).run(site.url())
    assert [hit.snippet for hit in open_crawl(tmp_path / "c").search("late").hits] == ["late, after 1"]


@pytest.mark.parametrize("damage", ["delete", "cut", "flip"])
@pytest.mark.parametrize("name", ["meta.json", "note.npz", "*.idx", "*.store"])
def test_a_damaged_index_is_mended(copy, index, name, damage):
    file = next((copy / "index").glob(name))
    data = file.read_bytes()
    if damage == "delete":
        file.unlink()
    else:
        file.write_bytes(data[:20] if damage == "cut" else bytes(byte ^ 1 for byte in data[:60]) + data[60:])
    assert open_crawl(copy).search("walrus") == index.search("walrus")


def test_an_index_with_unfolded_words_is_rebuilt(copy, index):
    writer = tantivy.Index.open(str(copy / "index")).writer(15_000_000, 1)
    writer.delete_all_documents()
    writer.commit()
    writer.wait_merging_threads()
    assert open_crawl(copy).search("walrus").total == 0
    (copy / "index/version").write_text("2")
    assert open_crawl(copy).search("walrus") == index.search("walrus")


def test_searchers_rebuild_a_deleted_index_side_by_side(copy, index):
    shutil.rmtree(copy / "index")
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(open_crawl(copy).search, ["walrus"] * 3)) == [index.search("walrus")] * 3


def test_a_killed_catch_up_is_finished_by_the_next(copy, index):
    shutil.rmtree(copy / "index")
    script = """import os, sys, softstep
from softstep.results.search import updating
updating._COMMIT_EVERY = 3
softstep.open_crawl(sys.argv[1]).search("a", progress=lambda done, total: done > 0.7 * total and os._exit(9))"""
    assert subprocess.run([sys.executable, "-c", script, copy], timeout=90).returncode == 9
    everything = index.search("site:test", 50)
    assert 0 < Index(copy).search("site:test").total < everything.total
    assert sorted(paths(open_crawl(copy).search("site:test", 50))) == sorted(paths(everything))


def test_a_catch_up_stops_at_its_limit_and_goes_on_later(copy):
    shutil.rmtree(copy / "index")
    index = Index(copy)
    assert not index.catch_up(0) and index.search("site:test").total == 1
    assert index.catch_up() and index.search("walrus").total == 2


@pytest.mark.parametrize("built", [True, False])
def test_a_read_only_crawl_is_searched_and_left_alone(copy, index, monkeypatch, built):
    if built:
        monkeypatch.setattr(updating, "document", None)  # nothing is indexed again
    else:
        shutil.rmtree(copy / "index")
    access = os.access  # root may write whatever the modes say
    monkeypatch.setattr(os, "access", lambda path, mode: not str(path).startswith(str(copy)) and access(path, mode))
    before = {file: file.stat().st_mtime_ns for file in copy.glob("index/*")}
    assert open_crawl(copy).search("walrus") == index.search("walrus")
    assert {file: file.stat().st_mtime_ns for file in copy.glob("index/*")} == before


def test_progress_is_an_occasional_line_without_a_terminal(capsys):
    now = 0
    with progress_bar("Indexing", lambda: now) as progress:
        for now in range(25):
            progress(now, 100)
    assert capsys.readouterr() == ("", "Indexing: 10%\nIndexing: 20%\n")
