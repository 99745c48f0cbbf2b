import json
import shlex
import signal
import subprocess
from functools import partial

import pytest

from softstep import Crawler, Watcher
from softstep.cli.main import main
from softstep.lab import demo
from softstep.lab.server import Response, Server


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def interrupted_demo(softstep):
    process = softstep.start("demo", "-o", softstep.folder)
    assert "Crawling into" in process.stderr.readline()
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 130


@pytest.mark.slow
def test_the_demo_runs_twice_and_its_next_commands_work(softstep):
    softstep.folder = softstep.cwd / "demo.crawl"
    softstep("demo")
    done = softstep("demo")
    assert done.stdout.count("  ok  ") == 5
    assert "on 6 of 6 hosts" in done.stdout
    met = done.stdout.partition("What the crawl met:\n")[2].partition("\n\n")[0]
    assert {line.split()[0] for line in met.splitlines()} == {"copy", "broken", "alias", "mirror", "trap"}
    assert "Rye bread" in done.stdout.partition("A search for")[2]
    (visitor,) = json.loads(softstep.read("audit", softstep.folder / "access.log", "--json"))["crawlers"]
    assert visitor["verdict"] == "polite"
    assert f"0 in {visitor['requests']} requests" in done.stdout

    pages = softstep.export()
    assert {page["status"] for page in pages} == {200, 301, 404}
    assert sum("/cellar/" in page["url"] for page in pages) == 4
    assert len(list((softstep.folder / "warc").iterdir())) == 1

    assert "demo.crawl/report.html" in done.stderr
    assert "village.test" in (softstep.folder / "report.html").read_text()

    *commands, dashboard = done.stderr.partition("Next:\n")[2].splitlines()
    assert dashboard.endswith(" serve demo.crawl")
    forbidden, copy, home, rows, verdict, hits, traps, audit = (
        subprocess.run(shlex.split(line), cwd=softstep.cwd, capture_output=True, text=True, check=True).stdout
        for line in commands
    )
    assert "Disallow: /staff/" in forbidden
    assert "copy" in copy
    assert "<h1>The village</h1>" in home
    assert len(rows.splitlines()) == len(pages)
    assert verdict.startswith("ok")
    assert "village.test" in hits
    assert "allotments.village.test" in traps
    assert "polite" in audit


def test_a_hasty_crawler_fails_the_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(demo, "Crawler", partial(Crawler, delay=0))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert main(["demo", "-o", str(tmp_path / "hasty.crawl")]) == 1
    assert "BROKEN  least host gap" in capsys.readouterr().out


def test_other_folders_are_left_as_they_are(softstep):
    (softstep.cwd / "notes").mkdir()
    (softstep.cwd / "notes" / "demo.txt").write_text("mine")
    with Server(lambda _: Response()) as server:
        softstep.crawl(f"http://127.0.0.1:{server.port}/")
    before = contents(softstep.cwd)
    for place in ("notes", "notes/demo.txt", softstep.folder, "."):
        assert "with -o" in softstep("demo", "-o", place, code=2).stderr
    assert contents(softstep.cwd) == before


def test_a_demo_folder_that_the_user_added_to_is_kept(softstep):
    interrupted_demo(softstep)
    interrupted_demo(softstep)
    added = softstep.folder / "warc" / "mine.txt"
    added.write_text("mine")
    before = contents(softstep.folder)
    assert "warc/mine.txt" in softstep("demo", "-o", softstep.folder, code=2).stderr
    assert contents(softstep.folder) == before

    added.unlink()
    url, crawler, watcher = "http://mine.village.test/", Crawler(softstep.folder), Watcher()
    watcher.started = lambda _: crawler.stop()  # the seed is taken in, and nothing is sent
    crawler.run(url, watcher=watcher)
    assert "another crawl" in softstep("demo", "-o", softstep.folder, code=2).stderr
    assert softstep.json("why", url)["state"] == "queued"
