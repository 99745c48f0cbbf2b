"""What does the user see, during a crawl and after it?"""

import hashlib
import json
import os
import pty
import re
import select
import signal
import time
from contextlib import contextmanager
from datetime import datetime

import pytest
from web import Answer, page, plain, redirect

from softstep import Crawler, open_crawl

ARTICLE = page(title="Café", text="crème").encode("latin-1")
ESCAPES = "\x1b]0;title\x07\x1b[5m\x9b[red]"


@pytest.fixture
def site(serve):
    return serve(
        {
            "/robots.txt": plain("User-agent: *\nDisallow: /private"),
            "/": page("/a", "/copy", "/moved", "/gone", "/junk", "/private", "/b.pdf"),
            "/a": Answer(ARTICLE, headers={"Content-Type": "text/html; charset=latin-1", "Server": "scripted"}),
            "/copy": Answer(ARTICLE),
            "/moved": redirect("/a"),
            "/junk": Answer(raw=b"junk\r\n\r\n"),
        }
    )


@pytest.fixture
def crawled(site, softstep):
    Crawler(softstep.folder, delay=0, retries=0).run(site.url())
    return site


@contextmanager
def on_terminal(softstep, stream, *words):
    """Gives the process, and a function that reads its terminal up to some text."""
    ours, theirs = pty.openpty()
    process = softstep.start(*words, **{stream: theirs}, env={**os.environ, "TERM": "xterm", "COLUMNS": "200"})
    os.close(theirs)
    seen = bytearray()

    def read_until(text):
        deadline = time.monotonic() + 30
        while text.encode() not in seen:
            assert time.monotonic() < deadline, seen
            if select.select([ours], [], [], 1)[0]:
                seen.extend(os.read(ours, 65536))
        return seen.decode(errors="replace")

    try:
        yield process, read_until
    finally:
        os.close(ours)


def test_a_crawl_ends_with_a_summary_and_the_status_as_json(site, softstep):
    done = softstep.crawl(site.url(), "--retries", 0, "--json")
    status = json.loads(done.stdout)
    assert status == softstep.json("status")
    expected = {"state": "finished", "fetched": 5, "failed": 1, "queued": 0, "parked": 0, "duplicates": 1, "hosts": 1}
    assert {key: status[key] for key in expected} == expected
    assert status["skipped"] == {"robots": 1, "type": 1}
    assert status["bytes"] == sum(row["bytes"] for row in softstep.export())
    assert status["elapsed_s"] > 0 and status["pages_per_s"] > 0
    for words in ("Finished", "5 pages from 1 host", "1 application/pdf", f"softstep export {softstep.folder}"):
        assert words in done.stderr


def test_why_tells_what_became_of_each_url(crawled, softstep):
    fates = {
        "/a#part": ("fetched", None, "200"),
        "/copy": ("fetched", "duplicate", crawled.url("/a")),
        "/moved": ("fetched", "redirect", crawled.url("/a")),
        "/gone": ("fetched", None, "404"),
        "/junk": ("failed", "error", "HTTP"),
        "/private": ("skipped", "robots", "line 2"),
        "/b.pdf": ("skipped", "type", "application/pdf"),
    }
    for path, (state, reason, detail) in fates.items():
        why = open_crawl(softstep.folder).why(crawled.url(path))
        assert (why.state, why.reason, why.found_on) == (state, reason, crawled.url()) and detail in why.detail
    unknown = softstep.json("why", crawled.url("/never"))
    assert unknown["state"] == "unknown" and unknown.keys() >= {"url", "reason", "detail", "found_on"}
    assert "Disallow: /private" in softstep("why", softstep.folder, crawled.url("/private")).stdout


def test_cat_gives_the_bytes_that_were_sent_even_for_a_copy(crawled, softstep):
    assert softstep("cat", softstep.folder, crawled.url("/copy")).raw == ARTICLE
    assert crawled.url("/a") in softstep("cat", softstep.folder, crawled.url("/moved")).stderr
    assert "not in the archive" in softstep("cat", softstep.folder, crawled.url("/private"), code=2).stderr


def test_export_writes_a_row_for_each_page(crawled, softstep):
    rows = softstep.pages()
    assert sorted(rows) == sorted(map(crawled.url, crawled.targets()))
    expected = {
        "status": 200,
        "error": None,
        "content_type": "text/html",
        "title": "Café",
        "depth": 1,
        "found_on": crawled.url(),
        "bytes": len(ARTICLE),
        "server": "scripted",
        "ip": "127.0.0.1",
        "digest": f"sha256:{hashlib.sha256(ARTICLE).hexdigest()}",
        "redirect_to": None,
        "truncated": False,
        "duplicate_of": None,
    }
    article = rows[crawled.url("/a")]
    assert {key: article[key] for key in expected} == expected
    assert abs(datetime.fromisoformat(article["fetched_at"]).timestamp() - crawled.log[2].began) < 10
    assert rows[crawled.url("/copy")]["duplicate_of"] == rows[crawled.url("/moved")]["redirect_to"] == article["url"]
    assert not softstep("export", softstep.folder, "-o", "out.jsonl").stdout
    assert list(map(json.loads, (softstep.cwd / "out.jsonl").read_bytes().splitlines())) == list(rows.values())


def test_export_ends_quietly_when_its_reader_leaves(serve, softstep):
    links = page(*(f"/{n}{'x' * 2000}" for n in range(100)))  # more than a pipe holds
    site = serve({"/": links})
    Crawler(softstep.folder, delay=0).run(site.url())
    export = softstep.start("export", softstep.folder)
    assert json.loads(export.stdout.readline())["url"] == site.url()
    export.stdout.close()
    assert (export.wait(30), export.stderr.read()) == (0, "")


def test_plain_lines_and_status_say_why_a_running_crawl_is_slow(serve, softstep):
    site = serve({"/": page(*map(str, range(200)))})
    crawl = softstep.start("crawl", site.url(), "-o", softstep.folder, "--delay", 0.3, "--max-time", 60)
    line = next(line for line in crawl.stderr if line.startswith("["))
    assert re.match(r"\[\d+ s\] \d+ pages?, [\d.]+/s, \d+ queued, 0 errors, .*left.*--delay changes that$", line)
    running = softstep("status", softstep.folder).stdout
    assert ": running" in running and "--delay changes that" in running
    assert softstep.json("why", site.url("/199"))["state"] == "queued"
    crawl.send_signal(signal.SIGINT)
    closing = crawl.stderr.read()
    assert crawl.wait(30) == 130 and not crawl.stdout.read()
    assert f"To go on: softstep crawl -o {softstep.folder}" in closing and "\x1b" not in closing
    assert open_crawl(softstep.folder).status().state == "stopped"


def test_the_live_display_names_the_flag_that_sets_the_pace_and_gives_the_cursor_back(serve, softstep):
    site = serve({"/": page(*map(str, range(50)))})
    with on_terminal(softstep, "stderr", "crawl", site.url(), "-o", softstep.folder) as (crawl, read_until):
        read_until("50 queued")
        shown = read_until("gets 1 s of rest after each answer, to be polite; --delay changes that")
        assert all(words in shown for words in ("1 page", "/s", "0 errors", " left"))
        crawl.send_signal(signal.SIGINT)
        shown = read_until("softstep why")
        assert crawl.wait(30) == 130
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")


def test_escapes_from_the_web_stay_text(serve, softstep):
    site = serve(
        {
            "/robots.txt": plain(f"User-agent: *\nDisallow: /{ESCAPES}"),
            "/": Answer(page(f"/{ESCAPES}", title=ESCAPES, text="END"), headers={"Server": "a\x1b[5m\x9b"}),
        }
    )
    outputs = [
        softstep.crawl(site.url()).stderr,
        softstep("export", softstep.folder).stdout,
        softstep("why", softstep.folder, site.url(f"/{ESCAPES}")).stdout,
    ]
    with on_terminal(softstep, "stdout", "cat", softstep.folder, site.url()) as (_, read_until):
        outputs.append(read_until("</html>"))
    assert not re.search("[\x07\x1b\x9b]", "".join(outputs))
    assert "\\u001b[5m" in outputs[1] and "\\x1b[5m" in outputs[2] and "\\x1b[5m" in outputs[3]
