"""A corpus stays fresh at little cost, says what changed, and no page can stop its readers."""

import json
import os
import shutil
from contextlib import closing
from types import SimpleNamespace

import pytest
from mazes import prose
from viewer import dashboard
from web import Answer, Site, page

from softstep import Crawler, UsageError, open_crawl
from softstep.results.export.markdown import file_name
from softstep.results.reading import jobs, pool
from softstep.results.search import updating

NUMBERS = range(12)


def manual(numbers=NUMBERS, **texts):
    menu = "".join(f"<li><a href=/p{n}>Chapter {n}</a>" for n in numbers)

    def chapter(name):
        own = f"<h1>{name}</h1><p>{prose(name, 80)}<h2>More</h2><p class=more>{texts.get(name, f'All of {name}.')}"
        return f"<title>{name}</title><ul class=l>{menu}</ul><div class=c>{own}</div><p>{prose('licence', 30)}"

    return {f"/p{n}": chapter(f"p{n}") for n in numbers}


def revisit(folder):
    Crawler(folder, delay=0).recrawl(all=True)


def contents(folder):
    return {path.name: (path.read_text(), path.stat().st_ino) for path in folder.iterdir()}


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """/p3 is edited, /p11 is gone and /p12 is new, so every page's menu differs. `before` is the first corpus."""
    home = tmp_path_factory.mktemp("corpus")
    folder = home / "test.crawl"
    with closing(Site(manual())) as site:
        Crawler(folder, delay=0).run(site.url("/p0"))
        open_crawl(folder).export(home / "before", format="markdown")
        site.routes = manual([*range(11), 12], p3="Now with pears.")
        revisit(folder)
    crawl = open_crawl(folder)
    since = min(row["fetched_at"] for row in crawl.pages())
    return SimpleNamespace(crawl=crawl, folder=folder, url=site.url, before=home / "before", since=since)


def test_a_change_is_to_the_content_or_to_the_template(edited):
    rows = {row["url"]: row for row in edited.crawl.changes(fields="+part,diff")}
    assert len(rows) == 13
    content = {url for url, row in rows.items() if row["part"] == "content"}
    assert content == set(map(edited.url, ["/p3", "/p11", "/p12"]))
    assert {(row["part"], row["diff"]) for url, row in rows.items() if url not in content} == {("template", "")}
    assert rows[edited.url("/p3")]["diff"].endswith(" ## More\n \n-All of p3.\n+Now with pears.\n")


def test_diff_shows_the_latest_change_or_that_between_two_times(edited, softstep):
    url = edited.url("/p3")
    assert "\n-All of p3.\n+Now with pears.\n" in softstep("diff", edited.folder, url).stdout
    assert "template alone" in softstep("diff", edited.folder, edited.url("/p4")).stderr
    assert "+# p3\n" in softstep("diff", edited.folder, url, "--from", "2001-01-01").stdout
    assert "+All of p3.\n" in edited.crawl.diff(url, "2001-01-01", edited.since)
    assert "not in the archive" in softstep("diff", edited.folder, edited.url("/none"), code=2).stderr


def test_since_leaves_out_pages_whose_content_is_as_it_was(edited, tmp_path):
    edited.crawl.export(tmp_path, format="markdown", since=edited.since)
    assert set(os.listdir(tmp_path)) == {file_name(edited.url(path)) for path in ("/p3", "/p12")}


def test_sync_touches_only_what_changed_and_only_its_own_files(edited, tmp_path):
    corpus = shutil.copytree(edited.before, tmp_path / "corpus")
    for name in ("notes.md", file_name("http://other.test/")):
        (corpus / name).write_text("mine")
    before = contents(corpus)
    assert edited.crawl.export(corpus, format="markdown", sync=True) == 2
    after = contents(corpus)
    differing = {name for name in before | after if before.get(name) != after.get(name)}
    assert differing == {file_name(edited.url(path)) for path in ("/p3", "/p11", "/p12")}
    assert file_name(edited.url("/p11")) not in after


def test_chunks_and_select(edited, softstep):
    rows = [json.loads(line) for line in softstep("export", edited.folder, "chunks").stdout.splitlines()]
    url = edited.url("/p3")
    last = {"url": url, "title": "p3", "headings": ["p3", "More"], "markdown": "## More\n\nNow with pears.", "n": 1}
    assert len(rows) == 24 and last in rows
    assert max(len(row["markdown"]) for row in edited.crawl.chunks(chunk_size=100)) <= 100
    assert {"url": url, "text": "Now with pears."} in edited.crawl.pages(fields="url,text", select=".more")
    said = softstep("export", edited.folder, "--format", "markdown", "-o", "none", "--select", "#absent").stderr
    assert "finds no content in 12 pages" in said
    with pytest.raises(UsageError, match="no CSS selector"):
        edited.crawl.pages(fields="text", select="p[")


def test_the_template_is_in_no_readers_idea_of_a_page(edited):
    assert edited.crawl.search(f'"{prose("licence", 30)}"').total == 0
    assert [hit.url for hit in edited.crawl.search("pears").hits] == [edited.url("/p3")]
    assert not any("Chapter" in row["text"] for row in edited.crawl.pages(fields="text", clean=True))


def test_each_body_is_read_once_for_all_readers_and_recrawls(serve, tmp_path, monkeypatch):
    site, read, indexed = serve(manual() | {"/copy": manual()["/p1"]}), [], []
    run, document = jobs.Read.run, updating.document
    monkeypatch.setattr(jobs.Read, "run", lambda job: read.append(job.url) or run(job))
    monkeypatch.setattr(updating, "document", lambda *parts: indexed.append(parts) or document(*parts))
    Crawler(tmp_path, delay=0).run(site.url("/p0"), site.url("/copy"))
    crawl = open_crawl(tmp_path)
    for _ in range(2):
        assert crawl.search("more").total == len(list(crawl.pages(fields="markdown", clean=True))) == 12
        crawl.report()
        assert len(read) == len(indexed) == 12
        revisit(tmp_path)


def test_files_stay_put_as_a_site_grows(serve, tmp_path):
    site, folder, corpus = serve(manual(range(80))), tmp_path / "test.crawl", tmp_path / "corpus"
    for pages, written in ((30, 30), (80, 50)):
        Crawler(folder, delay=0, max_pages=pages).run(site.url("/p0"))
        assert open_crawl(folder).export(corpus, format="markdown", sync=True) == written


@pytest.mark.parametrize("version", ["/file?id=9f3c2a1b", "/file/3"])
def test_the_original_is_the_page_with_the_plainer_url(serve, tmp_path, version):
    old = page("/file", title="file", text=prose("file", 300))
    site = serve({version: old, "/file": page(title="file", text=f"{prose('file', 300)} mended")})
    Crawler(tmp_path, delay=0, scope="host").run(site.url(version))
    assert [row["url"] for row in open_crawl(tmp_path).pages(clean=True)] == [site.url("/file")]


def test_use_leaves_out_each_no_and_any_other_export_counts_them(serve, softstep):
    closed = Answer(page(text=prose(1)), headers={"Content-Signal": "ai-train=no, search=yes"})
    site = serve({"/": page("/closed", text=prose(0)), "/closed": closed})
    softstep.crawl(site.url())
    usage = softstep.pages("--fields", "url,usage")[site.url("/closed")]["usage"]
    assert usage == {"search": "yes", "ai-input": None, "ai-train": "no"}
    done = softstep("export", softstep.folder, "chunks", "--use", "ai-train")
    assert "/closed" not in [json.loads(line)["url"][-7:] for line in done.stdout.splitlines()]
    assert site.url() in done.stdout and "Left out 1 page" in done.stderr
    for words in (["--use", "search"], ["--format", "markdown", "-o", "md"], ["-o", "all.wacz"]):
        assert "includes 1 page whose site says no" in softstep("export", softstep.folder, *words).stderr


def test_a_hook_gets_a_pages_markdown(serve, tmp_path):
    site, seen = serve({"/": "<nav>menu</nav><main><h1>A</h1><pre>b</pre><a href=/c>c</a></main>"}), []
    crawler = Crawler(tmp_path, delay=0, scope="seeds")
    crawler.on_page(lambda page: seen.append(page.markdown))
    crawler.run(site.url())
    assert seen == [f"# A\n\n```\nb\n```\n\n[c]({site.url('/c')})"]


HOSTILE = {
    "/marquees": "<a href=#x><marquee>" * 300 + prose(1, 2000),
    "/divs": "<div>" * 5000,
    "/bold": "<b>" * 40_000,
    "/quotes": "<blockquote><ul><li>" * 2000 + "a<br>" * 5000,
    "/spans": "<table>" + "<tr><td colspan=1000 rowspan=1000>a<td>b" * 3000,
    "/base": f"<base href=/{'a' * 100_000}/>" + "<a href=#b>c</a>" * 3000,
    "/scripts": "<sup>1<sub>2" * 3000,
    "/greek": "<html lang=el>Η τιμή είναι η ίδια",
}


def test_hostile_pages_cost_work_in_proportion(serve, tmp_path):
    site = serve({path: f"{html} heron {prose(path)}" for path, html in HOSTILE.items()})
    Crawler(tmp_path, delay=0, scope="seeds").run(*map(site.url, HOSTILE))
    crawl = open_crawl(tmp_path)
    rows = {row["url"]: row for row in crawl.pages(fields="url,markdown,bytes")}
    assert all(0 < len(row["markdown"]) < 10 * row["bytes"] for row in rows.values())
    assert crawl.search("heron").total == len(HOSTILE)
    assert "set aside" not in repr(crawl.report())


def test_a_page_that_takes_too_long_is_set_aside_counted_and_named(serve, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(pool, "PAGE_CPU_S", 0.05)
    site = serve({"/": page("/slow", text="heron"), "/slow": "<p>heron" + "<table><td><sup>a</table>" * 60_000})
    Crawler(tmp_path, delay=0).run(site.url())
    crawl, named = open_crawl(tmp_path), f"{site.url('/slow')} takes over 0.05 s"
    for read in (lambda: crawl.search("heron"), lambda: list(crawl.pages(fields="text"))):
        caplog.clear()
        read()
        assert "1 page had to be set aside" in caplog.text and named in caplog.text
    assert site.url() in [hit.url for hit in crawl.search("heron").hits]
    assert "set aside" in crawl.why(site.url("/slow")).detail
    with dashboard(tmp_path) as get:
        get.indexed("heron")
        assert named in get("/search?q=heron")


def test_the_dashboard_shows_why_its_index_cannot_catch_up(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(updating, "document", lambda *_: [][0])
    Crawler(tmp_path, delay=0).run(serve({"/": page(text="heron")}).url())
    with dashboard(tmp_path) as get:
        assert any("cannot catch up: IndexError" in get("/search?q=heron") for _ in range(500))
