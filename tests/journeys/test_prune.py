"""Old captures go, and every other one still reads, verifies and replays."""

import itertools
import os
import pty
import shutil
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest
from journeys import test_replay
from warcio.archiveiterator import ArchiveIterator
from web import Answer, page, plain

from softstep import open_crawl, prune
from softstep.store.queries import lookup as queries

SAME = page(text="the same on two pages")
BODIES = {"/tagged": page(text="has an ETag"), "/a": SAME, "/b": SAME}
KILLED = """
import os, sys, softstep
from softstep.store.db.sqlite import Sqlite
left = int(sys.argv[3])
def deadly(function):
    def call(*arguments, **options):
        global left
        if (left := left - 1) == 0:
            os.kill(os.getpid(), 9)
        return function(*arguments, **options)
    return call
Sqlite.run, os.fsync, os.unlink = deadly(Sqlite.run), deadly(os.fsync), deadly(os.unlink)
softstep.prune(sys.argv[1], sys.argv[2])
print(int(sys.argv[3]) - left)
"""


def tagged(body):
    return lambda hit: (
        Answer(status=304) if "if-none-match" in map(str.lower, hit.headers) else Answer(body, headers={"ETag": '"1"'})
    )


def now():
    time.sleep(0.01)
    return datetime.now(UTC).isoformat()


def records(folder):
    for path in sorted((folder / "warc").iterdir()):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                record.content_stream().read()
                if record.rec_type in ("response", "revisit"):
                    yield dict(record.rec_headers.headers)


def ids(folder, since=""):
    return sorted(each["WARC-Record-ID"] for each in records(folder) if each["WARC-Date"][:23] >= since[:23])


def assert_whole(folder, site):
    crawl = open_crawl(folder)
    assert crawl.verify().problems == []
    assert {path: crawl.body(site.url(path)).decode() for path in BODIES} == BODIES


def assert_revisits_name_responses(folder):
    found = list(records(folder))
    full = {(r["WARC-Target-URI"], r["WARC-Date"]) for r in found if r["WARC-Type"] == "response"}
    named = {(r["WARC-Refers-To-Target-URI"], r["WARC-Refers-To-Date"]) for r in found if r["WARC-Type"] == "revisit"}
    assert named and named <= full


@pytest.fixture
def site(serve):
    return serve(
        {
            "/robots.txt": plain("User-agent: *\nAllow: /\n"),
            "/": page(*BODIES, "/news"),
            "/tagged": tagged(BODIES["/tagged"]),
            "/a": SAME,
            "/b": tagged(SAME),
            "/news": [page(text=f"story {word}") for word in ("one", "two", "three")],
        }
    )


@pytest.fixture
def cutoff(softstep, site):
    """A crawl, this moment, and two recrawls."""
    softstep.crawl(site.url())
    moment = now()
    for _ in range(2):
        softstep("recrawl", softstep.folder, "--all")
    return moment


def test_revisits_outlive_their_originals(softstep, site, cutoff):
    staying, between = ids(softstep.folder, cutoff), now()
    assert "Removed" in softstep("prune", softstep.folder, "--older-than", cutoff, "--yes").stdout
    assert ids(softstep.folder) == staying
    assert_whole(softstep.folder, site)
    assert_revisits_name_responses(softstep.folder)
    payloads = [r["WARC-Payload-Digest"] for r in records(softstep.folder) if r["WARC-Type"] == "response"]
    assert len(payloads) == len(set(payloads))
    assert softstep("cat", softstep.folder, site.url("/news"), "--at", cutoff, code=2).stdout == ""

    softstep("recrawl", softstep.folder, "--all")
    assert_revisits_name_responses(softstep.folder)
    assert prune(softstep.folder, between).pages == 0
    assert_whole(softstep.folder, site)


def test_a_page_with_no_capture_left_is_fetched_whole(softstep, site, cutoff):
    assert len(softstep.pages()) == 5
    assert prune(softstep.folder, now()).pages == 5
    assert not list((softstep.folder / "warc").iterdir()) and softstep.pages() == {}
    assert "pruned" in softstep.json("why", site.url("/tagged"))["detail"]
    softstep("verify", softstep.folder)
    softstep("recrawl", softstep.folder)
    assert_whole(softstep.folder, site)
    assert sum(row["duplicate_of"] is not None for row in softstep.export()) == 1


def test_nothing_goes_without_a_yes(softstep, site):
    softstep.crawl(site.url())
    before, words = ids(softstep.folder), ("prune", softstep.folder, "--older-than", "0d")
    assert "No capture" in softstep("prune", softstep.folder).stdout
    assert "ambiguous" in softstep(*words[:3], "6m", "--yes", code=2).stderr
    assert "Would remove 6 captures" in softstep(*words, "--dry-run").stdout
    assert "--yes" in softstep(*words, stdin=subprocess.DEVNULL, code=2).stderr
    for answer, left in ((b"\n", before), (b"y\n", [])):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        softstep(*words, stdin=terminal)
        os.close(keyboard)
        os.close(terminal)
        assert ids(softstep.folder) == left


@pytest.mark.slow
def test_a_kill_loses_nothing_that_was_to_stay(softstep, site, cutoff):
    staying = ids(softstep.folder, cutoff)

    def killed_at(call):
        folder = shutil.copytree(softstep.folder, softstep.cwd / f"{call}.crawl")
        return folder, subprocess.run([sys.executable, "-c", KILLED, folder, cutoff, str(call)], capture_output=True)

    for call in range(7, int(killed_at(0)[1].stdout), 7):
        folder, done = killed_at(call)
        assert done.returncode == -signal.SIGKILL
        assert_whole(folder, site)
        prune(folder, cutoff)
        assert ids(folder) == staying and len(list((folder / "warc").iterdir())) == 2
        assert_whole(folder, site)


def test_a_watch_prunes_its_own_open_file(softstep, site):
    softstep.crawl(site.url())
    intervals = ("--min-interval", "0.3", "--max-interval", "0.3")
    watch = softstep.start("recrawl", softstep.folder, "--watch", "--keep", "0.00002d", *intervals)
    deadline, asked = time.monotonic() + 60, len(site.log)
    while len(site.log) < asked + 5:
        assert time.monotonic() < deadline and watch.poll() is None
        time.sleep(0.05)
    moment = now()
    assert "--watch --keep" in softstep("prune", softstep.folder, "--yes", code=2).stderr
    while prune(softstep.folder, moment, dry_run=True).captures:
        assert time.monotonic() < deadline and watch.poll() is None
        time.sleep(0.1)
    watch.terminate()
    assert "Traceback" not in watch.communicate()[1]
    assert ids(softstep.folder) == ids(softstep.folder, moment)
    assert_whole(softstep.folder, site)


@test_replay.pytestmark
def test_pywb_replays_what_stays(softstep, site, cutoff):
    prune(softstep.folder, cutoff)
    site.close()
    with test_replay.replay(softstep) as pywb:
        for path, body in BODIES.items():
            assert pywb.get(f"/crawl/id_/{site.url(path)}") == (200, "text/html", body.encode())


def test_a_file_is_rewritten_in_steps(softstep, site, cutoff, monkeypatch):
    monkeypatch.setattr("softstep.store.retention.rewrite._STEP_ROWS", 1)
    staying = ids(softstep.folder, cutoff)
    prune(softstep.folder, cutoff)
    assert ids(softstep.folder) == staying
    assert_whole(softstep.folder, site)
    assert_revisits_name_responses(softstep.folder)


@pytest.mark.parametrize("lookup", [1, 2], ids=["revisit", "original"])
def test_a_reader_follows_a_record_that_a_prune_moves(softstep, site, cutoff, monkeypatch, lookup):
    stored, lookups = queries.stored, itertools.count(1)

    def overtaken(db, capture):
        found = stored(db, capture)
        if next(lookups) == lookup:
            prune(softstep.folder, cutoff)
        return found

    monkeypatch.setattr(queries, "stored", overtaken)
    assert open_crawl(softstep.folder).body(site.url("/tagged")).decode() == BODIES["/tagged"]
    assert ids(softstep.folder) == ids(softstep.folder, cutoff)
