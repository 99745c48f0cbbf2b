"""One small site, crawled twice, read through every table and format."""

import csv
import gzip
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import zipfile
import zlib
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from types import SimpleNamespace
from urllib.request import urlopen

import brotli
import duckdb
import pandas
import pyarrow.parquet
import pytest
from web import Answer, Site, page, redirect

from softstep import Crawler, open_crawl, prune
from softstep.cli.main import main
from softstep.model.errors import StorageError, UsageError
from softstep.results.export.cdxj import in_order, search_key
from softstep.results.export.fields import ON_REQUEST, TABLES
from softstep.results.export.markdown import file_name
from softstep.store.folder import Folder

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TESTS = Path(__file__).parents[1]
VENV = Path(os.environ.get("REPLAY_VENV", TESTS.parent / ".venv-replay"))
needs_replay = pytest.mark.skipif(not (VENV / "bin/wacz").exists(), reason="`make test` installs pywb and wacz")

STORY = "The otters were swimming upstream while the herons watched from the reeds along the river. " * 8
ARTICLE = f"""<html lang=en><head><title>Otters</title><meta name=description content=" About  otters">
<meta name=robots content=noarchive><link rel=canonical href=/article></head><body><nav><a href=/>Navigation</a></nav>
<article><h1>River <b>life</b></h1><p>{STORY}<a href=hostile rel=NoOpener>more</a></p><div class=ad><p>Buy pills</p>
</div><h2>Later</h2><p>{STORY[:90]}</p></article><script>tracker()</script></body></html>"""
TITLE = "=cmd|' /C calc'!A0 \x1b[2J <script>'); DROP TABLE url;--"
EVERYTHING = [f"+{name}" for name in ON_REQUEST]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # held, and not listening
        dead = f"http://dead.test:{closed.getsockname()[1]}/page"
        links = ["/article", "/zcopy", "/hostile", "/gone", "/moved", "/fine", "/loop", "/news", "/a.pdf", dead]
        site = Site(
            {
                "/": page(*links, title="Home", text="Welcome to the pages about the animals of our valley."),
                "/article": Answer(ARTICLE, headers={"X-Robots-Tag": "nosnippet"}),
                "/zcopy": ARTICLE,
                "/hostile": Answer(page(title=TITLE, text="Odd words " * 30), headers={"Server": "@SUM(1)"}),
                "/gone": Answer("no", status=404),
                "/moved": redirect("/gone"),
                "/fine": redirect("/article"),
                "/loop": redirect("/loop2"),
                "/loop2": redirect("/loop"),
                "/news": page(text="The first edition of the news is about apples."),
            }
        )
        folder = tmp_path_factory.mktemp("export") / "site.crawl"
        crawler = Crawler(folder, delay=0, retries=0, scope="web", resolve=["*.test=127.0.0.1"], order="bfs")

        @crawler.on_page(url="*/article")
        def facts(page):
            yield {"n": 1, "=key": "-1+2", "mixed": 1}
            yield {"n": 2.5, "mixed": {"a": [1]}}

        try:
            crawler.run(site.url())
            between = datetime.now(UTC)
            site.routes["/news"] = page(text="A second edition tells of pears and plums instead.")
            crawler.recrawl(all=True)
        finally:
            site.close()
    return SimpleNamespace(crawl=open_crawl(folder), folder=folder, url=site.url, dead=dead, between=between)


@pytest.fixture(scope="module")
def full(world):
    world.crawl.export(path := world.folder.parent / "full.jsonl", fields=EVERYTHING)
    return path, {row["url"]: row for row in map(json.loads, path.read_text().splitlines())}


def test_fields_on_request(world, full):
    row = full[1][world.url("/article")]
    assert list(row) == [*TABLES["pages"], *ON_REQUEST]
    for text in row["text"], row["markdown"]:
        assert "otters were swimming" in text and not any(word in text for word in ("Navigation", "pills", "tracker"))
    assert "## Later" in row["markdown"] and f"[more]({world.url('/hostile')})" in row["markdown"]
    assert {"otter", "swim"} <= set(row["content_stemmed"]) and "the" not in row["content_stemmed"]
    assert [row[name] for name in ("language", "description", "h1", "canonical", "robots", "inlinks")] == [
        *("en", "About otters", "River life", world.url("/article"), "noarchive, nosnippet", 3)
    ]
    assert row["rank"] > full[1][world.url("/news")]["rank"]
    assert full[1][world.url("/moved")]["text"] is None
    assert list(full[1]) == [row["url"] for row in world.crawl.pages(fields="url")]


def test_duckdb_and_pandas_load_json_lines(world, full):
    path, rows = full
    found = duckdb.execute("SELECT url, title, content_stemmed FROM read_json(?)", [str(path)]).fetchall()
    assert found == [(row["url"], row["title"], row["content_stemmed"]) for row in rows.values()]
    frame = pandas.read_json(path, lines=True).set_index("url")
    assert frame.title[world.url("/hostile")] == TITLE and frame.status[world.url("/gone")] == 404
    assert b"\x1b" not in path.read_bytes()


def test_captures_changes_since_and_clean(world):
    crawl, news = world.crawl, world.url("/news")
    assert [row["url"] for row in crawl.captures()].count(news) == 2
    assert [row["url"] for row in crawl.captures(since=world.between)].count(news) == 1
    assert list(crawl.changes(fields="url,change", since=world.between)) == [{"url": news, "change": "changed"}]
    assert not [*crawl.changes(since="2999-01-01"), *crawl.pages(since="2999-01-01"), *crawl.rows(since="2999-01-01")]
    clean = {row["url"] for row in crawl.pages(clean=True)}
    assert world.url("/article") in clean and clean.isdisjoint(map(world.url, ["/zcopy", "/gone", "/moved"]))


def test_broken_follows_redirects_and_counts_the_unchecked(world, capfd):
    assert main(["export", str(world.folder), "broken"]) == 0
    out, err = capfd.readouterr()
    rows = {row["target"]: row for row in map(json.loads, out.splitlines())}
    expected = {world.url("/gone"): 404, world.url("/moved"): 404, world.url("/loop"): 302, world.dead: None}
    assert {target: row["status"] for target, row in rows.items()} == expected
    assert rows[world.dead]["error"] and {row["source"] for row in rows.values()} == {world.url()}
    assert "4 broken links; 1 target went unchecked" in err


def test_a_link_through_an_alias_is_broken_if_its_end_is(serve, tmp_path):
    new = serve({})
    paths = [f"/p{n}" for n in range(12)]
    old = serve({path: redirect(new.url(path, "new.test"), 301) for path in paths})
    home = serve({"/": page(*(old.url(path, "old.test") for path in paths))})
    Crawler(tmp_path / "c", delay=0, scope="web", resolve=["*.test=127.0.0.1"]).run(home.url())
    crawl = open_crawl(tmp_path / "c")
    assert "alias" in {row["reason"] for row in crawl.skipped()}
    assert [(row["target"], row["status"]) for row in crawl.broken()] == [(old.url(p, "old.test"), 404) for p in paths]
    assert {row["host"]: row["alias_of"] for row in crawl.hosts()}["old.test"] == "new.test"


def test_hosts_links_and_skipped(world, full):
    hosts = {row["host"]: row for row in world.crawl.hosts()}
    own = hosts["127.0.0.1"]
    assert (own["ip"], own["fetched"], own["queued"]) == ("127.0.0.1", 10, 0) and own["mean_ms"] > 0
    assert (hosts["dead.test"]["fetched"], hosts["dead.test"]["mean_ms"]) == (0, None)
    link = {"source": world.url("/article"), "target": world.url("/hostile"), "text": "more", "rel": "noopener"}
    assert link in world.crawl.links()
    assert list(world.crawl.skipped()) == [{"url": world.url("/a.pdf"), "reason": "type", "found_on": world.url()}]


def test_csv_cells_are_no_formulas(world, tmp_path):
    def read(table):
        world.crawl.export(tmp_path / "out.CSV", table)
        with open(tmp_path / "out.CSV", newline="") as file:
            return list(csv.DictReader(file))

    row = next(row for row in read("pages") if row["url"] == world.url("/hostile"))
    assert (row["title"], row["server"]) == ("'" + TITLE.replace("\x1b", "\\u001b"), "'@SUM(1)")
    assert read("rows") == [
        {"n": "1", "'=key": "'-1+2", "mixed": "1"},
        {"n": "2.5", "'=key": "", "mixed": '{"a": [1]}'},
    ]


@pytest.mark.parametrize("table", TABLES)
def test_parquet_holds_each_table_and_an_empty_crawl_has_the_same_schema(world, tmp_path, table):
    count = world.crawl.export(tmp_path / "full.parquet", table)
    stored = pyarrow.parquet.read_table(tmp_path / "full.parquet")
    assert stored.num_rows == count == len(list(getattr(world.crawl, table)())) > 0
    empty = empty_crawl(tmp_path)
    assert [empty.export(tmp_path / f"empty.{ending}", table) for ending in ("parquet", "csv", "jsonl")] == [0, 0, 0]
    if table == "rows":
        assert stored.to_pydict() == {"n": [1, 2.5], "=key": ["-1+2", None], "mixed": ["1", '{"a": [1]}']}
    else:
        assert pyarrow.parquet.read_schema(tmp_path / "empty.parquet") == stored.schema
        assert (tmp_path / "empty.csv").read_text().replace('"', "").strip().split(",") == list(TABLES[table])


def empty_crawl(tmp_path):
    folder = Folder(tmp_path / "empty.crawl")
    folder.open_to_write().close()
    folder.unlock()
    return open_crawl(folder.path)


def test_a_crawl_of_one_page_in_each_format(serve, tmp_path):
    site = serve({"/": page(title="Otters", text=STORY)})
    Crawler(tmp_path / "one", delay=0, scope="seeds").run(site.url())
    for ending in ("jsonl", "csv", "parquet", "cdxj", "wacz"):
        open_crawl(tmp_path / "one").export(tmp_path / f"one.{ending}")
    for ending, read in {"jsonl": duckdb.read_json, "csv": duckdb.read_csv, "parquet": duckdb.read_parquet}.items():
        assert read(str(tmp_path / f"one.{ending}")).select("url, title").fetchall() == [(site.url(), "Otters")]
    assert f'"{site.url()}"' in (tmp_path / "one.cdxj").read_text()
    with zipfile.ZipFile(tmp_path / "one.wacz") as package:
        _, listed = package.read("pages/pages.jsonl").splitlines()
    assert json.loads(listed)["url"] == site.url()


def test_a_running_crawl_exports_what_it_has_and_goes_on(serve, softstep):
    asked, exported = threading.Event(), threading.Event()

    def held(_):
        asked.set()
        exported.wait(60)
        return Answer(page(text="late"))

    site = serve({"/": page("/held"), "/held": held})
    process = softstep.start("crawl", site.url(), "-o", softstep.folder, "--delay", "0")
    try:
        assert asked.wait(60)
        crawl = open_crawl(softstep.folder)
        crawl.export(early := softstep.cwd / "early.jsonl")
        assert crawl.status().state == "running"
    finally:
        exported.set()
    assert [json.loads(line)["url"] for line in early.read_text().splitlines()] == [site.url()]
    assert process.wait(60) == 0
    assert [row["status"] for row in crawl.pages()] == [200, 200]


def test_a_missing_extra_names_its_command(world, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[parquet\]'"):
        world.crawl.export(tmp_path / "out.parquet")


def test_markdown_is_a_file_for_each_clean_page(world, tmp_path):
    count = world.crawl.export(tmp_path / "md", format="markdown")
    names = {file_name(row["url"]) for row in world.crawl.pages(clean=True)}
    assert set(os.listdir(tmp_path / "md")) == names and count == len(names)
    text = (tmp_path / "md" / file_name(world.url("/article"))).read_text()
    assert text.startswith(f'---\nurl: "{world.url("/article")}"\ntitle: "Otters"\n') and "## Later" in text


def test_markdown_names_neither_escape_nor_collide():
    paths = ["A", "a", "a/", "a?", "a-", "../../x", "..%2f..%2fx", "a\\..\\b", "x" * 999, "x" * 998, "é"]
    names = [file_name(f"{scheme}://h.test/{path}") for path in paths for scheme in ("http", "https")]
    assert len({name.lower() for name in names}) == len(names)
    assert all(len(name) < 140 and name[:-3].replace("-", "").isalnum() for name in names)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("page", "did you mean pages?"),
        ("--fields url,titel", "did you mean title?"),
        ("rows --fields mixd", "did you mean mixed?"),
        ("--format parqet", "did you mean parquet?"),
        ("-o out.json", "did you mean .jsonl?"),
        ("--since soon", "expected a date"),
        ("hosts --clean", "--clean applies to"),
        ("--format markdown", "-o DIR"),
        ("-o out.wacz --since 2030-01-01", "whole archive"),
        ("-o nowhere/out.csv", "no folder"),
        ("-o site.crawl/crawl.db --format csv", "own files"),
        ("-o site.crawl/crawl.db-wal --format csv", "own files"),
        ("-o site.crawl/warc/x.csv", "own files"),
        ("-o site.crawl --format markdown", "own files"),
    ],
)
def test_wrong_usage(world, words, message, capfd, monkeypatch):
    monkeypatch.chdir(world.folder.parent)
    assert main(["export", "site.crawl", *words.split()]) == 2
    out, err = capfd.readouterr()
    assert message in err and not out


def test_a_link_to_the_database_is_not_written_through(world, tmp_path):
    (tmp_path / "out.csv").symlink_to(world.folder / "crawl.db")
    with pytest.raises(UsageError, match="own files"):
        world.crawl.export(tmp_path / "out.csv")


def test_a_failed_export_keeps_the_earlier_file(world, tmp_path):
    copy = shutil.copytree(world.folder, tmp_path / "c")

    def cut_a_file_that_was_found_sound(done, total):
        if 2 * done == total:
            os.truncate(max((copy / "warc").iterdir()), 100)

    (tmp_path / "out.wacz").write_text("good")
    with pytest.raises(StorageError, match="shorter"):
        open_crawl(copy).export(tmp_path / "out.wacz", progress=cut_a_file_that_was_found_sound)
    assert (tmp_path / "out.wacz").read_text() == "good" and sorted(os.listdir(tmp_path)) == ["c", "out.wacz"]


@pytest.mark.parametrize(("name", "format"), [("out.csv", "csv"), (".", "markdown")])
def test_an_export_clears_the_part_of_a_killed_one_but_not_of_a_live_one(world, tmp_path, name, format):
    script = """import sys, softstep
softstep.open_crawl(sys.argv[1]).export(sys.argv[2], fields="url", progress=lambda *_: input("writing\\n"))"""
    (tmp_path / ".softstep-notes.part").write_text("the user's")

    def parts_after_an_export():
        world.crawl.export(tmp_path / name, format=format, since="2999-01-01")
        return len(list(tmp_path.glob(".softstep-*.part")))

    words = [sys.executable, "-c", script, world.folder, tmp_path / "slow.jsonl"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as slow:
        assert slow.stdout.readline() == b"writing\n"
        assert parts_after_an_export() == 2
        slow.kill()
    assert parts_after_an_export() == 1 and (tmp_path / ".softstep-notes.part").exists()


def test_a_wacz_counts_the_records_that_viewers_cannot_decode(world, serve, softstep, caplog):
    world.crawl.export(softstep.cwd / "plain.wacz")
    assert not caplog.messages
    codings = {"gzip": gzip.compress, "br": brotli.compress, "deflate": zlib.compress, "zstd": zstd.compress}
    routes = {
        f"/{name}": Answer(encode(page(text=name).encode()), headers={"Content-Encoding": name.upper()})
        for name, encode in codings.items()
    }
    routes |= {"/revisit": routes["/zstd"], "/empty": Answer(headers={"Content-Encoding": "br"})}
    Crawler(softstep.folder, delay=0).run(*map(serve(routes).url, routes))
    said = softstep("export", softstep.folder, "-o", "out.wacz").stderr
    assert "4 of the WACZ's 7 records" in said and all(each in said for each in ("zstd: 2", "br: 1", "deflate: 1"))


def test_a_wacz_is_made_again_if_a_prune_moves_its_records(world, tmp_path, caplog):
    copy, pruned = shutil.copytree(world.folder, tmp_path / "c"), []

    def prune_once(done, total):
        pruned[:] = pruned or [prune(copy, world.between)]

    count = open_crawl(copy).export(tmp_path / "during.wacz", progress=prune_once)
    assert count == open_crawl(copy).export(tmp_path / "after.wacz") and not caplog.messages
    with zipfile.ZipFile(tmp_path / "during.wacz") as during, zipfile.ZipFile(tmp_path / "after.wacz") as after:
        assert during.read("indexes/index.cdx") == after.read("indexes/index.cdx")


def test_a_closed_pipe_ends_it_quietly(world, softstep):
    process = softstep.start("export", world.folder, "captures", "--fields", "+h1")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)
    softstep.started.clear()
    process.stderr.close()


def test_a_script_without_a_main_guard_runs_once_and_may_stop_early(world, tmp_path):
    script = f"""import softstep
print("began")
pages = softstep.open_crawl({str(world.folder)!r}).pages(fields="text", clean=True)
print(bool(next(pages)["text"]))"""
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=90)
    assert (done.stdout, done.stderr, done.returncode) == ("began\nTrue\n", "", 0)


def test_lines_are_sorted_through_many_files():
    lines = [b"%d\n" % n for n in Random(1).choices(range(999), k=500)]
    assert list(in_order(iter(lines), run_lines=3)) == sorted(lines)


@needs_replay
def test_search_keys_are_those_of_pywb():
    targets = [
        "",
        "A/b/",
        "a//b",
        "a%20b%2Fc%2541",
        "caf%C3%A9?Q=%C3%A9",
        "?b=2&a=1&a&a-b=1",
        "x?",
        "100%",
        "a/%2e%2e%2fb",
    ]
    targets += [f"?x=1&PHPSESSID={'a1' * 16}&y=2", f"(S({'a' * 24}))/p.aspx", "?a=%26b+c%23"]
    hosts = ["http://www.h.test", "https://www2.a.h.test:8443", "http://127.0.0.1:81", "http://[::1]:81"]
    urls = [f"{host}/{target}" for host in hosts for target in targets]
    code = "import sys; from pywb.utils.canonicalize import canonicalize as c; print(*map(c, sys.argv[1:]))"
    keys = subprocess.check_output([VENV / "bin/python", "-I", "-c", code, *urls], text=True).split()
    assert [search_key(url) for url in urls] == keys


@needs_replay
def test_wacz_is_valid_and_holds_only_committed_bytes(world, tmp_path):
    copy = shutil.copytree(world.folder, tmp_path / "c")
    with open(max((copy / "warc").iterdir()), "ab") as file:
        file.write(b"half a record")
    open_crawl(copy).export(path := tmp_path / "out.wacz")
    done = subprocess.run([VENV / "bin/wacz", "validate", "-f", path], capture_output=True, text=True)
    assert done.returncode == 0 and "Validation succeeded" in done.stdout, done
    with zipfile.ZipFile(path) as package:
        for warc in (world.folder / "warc").iterdir():
            assert package.read(f"archive/{warc.name}") == warc.read_bytes()
        assert world.url("/article").encode() in package.read("pages/pages.jsonl")


@needs_replay
def test_pywb_replays_through_our_index(world, tmp_path):
    world.crawl.export(index := tmp_path / "index.cdxj")
    assert any("/zcopy " in line and "warc/revisit" in line for line in index.read_text().splitlines())
    words = [VENV / "bin/python", "-I", TESTS / "replayer.py", "--index", index, *(world.folder / "warc").iterdir()]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            port = int(process.stdout.readline())
            for path in "/article", "/zcopy":
                with urlopen(f"http://127.0.0.1:{port}/crawl/id_/{world.url(path)}", timeout=60) as answer:
                    assert answer.read() == ARTICLE.encode()
        finally:
            process.kill()
    assert not (tmp_path / "outside.log").exists()
