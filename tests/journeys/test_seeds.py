import asyncio
import gzip
import signal
import sqlite3
import time
from contextlib import closing, suppress

import pytest
from web import page

from softstep import Crawler

LOOPBACK = ("--resolve", "*.test=127.0.0.1")


def test_a_packed_list_on_stdin(serve, softstep):
    site = serve({"/a": page(), "/b": page()})
    data = gzip.compress(f"{site.url('/a')}\r\nftp://me:hunter2@x.test\r\n{site.url('/b')}".encode("utf-16"))
    done = softstep.crawl("-i", "-", "--allow-private", input=data)
    assert site.targets() == ["/a", "/b"]
    assert "line 2" in done.stderr and "hunter2" not in done.stderr


def test_a_list_is_not_trusted_with_private_addresses(serve, softstep):
    site = serve({"/": page()})
    (softstep.cwd / "list").write_text(site.url())
    assert "--allow-private" in softstep.crawl("-i", "list", code=1).stderr
    assert not site.log
    softstep.crawl("--allow-private")
    assert site.targets() == ["/"]


@pytest.mark.parametrize(
    ("text", "message"), [("from,to\na.test,b.test", "'from', 'to'; pick one with --column"), ("# none", "no URL")]
)
def test_a_refused_list_makes_no_folder(softstep, text, message):
    (softstep.cwd / "list").write_text(text)
    assert message in softstep.crawl("typed.test", "-i", "list", *LOOPBACK, code=2).stderr
    assert not softstep.folder.exists()


def test_flags_win_over_the_config(serve, softstep):
    site = serve({"/": page("/1", "/2", "/3"), "/1": page(), "/2": page(), "/3": page()})
    (job := softstep.cwd / "job").mkdir()
    (job / "list.csv").write_text(f"from,to\n{site.url('/no')},{site.url()}")
    (job / "c.toml").write_text(
        'input = "list.csv"\ncolumn = "to"\noutput = "out"\ndelay = 0\nmax-pages = 1\nallow_private = true'
    )
    softstep("crawl", "--config", "job/c.toml", "--max-pages", "2")
    assert site.targets() == ["/", "/1"]
    assert (job / "out" / "crawl.db").exists()


def test_a_list_from_python(serve, tmp_path):
    site = serve({"/a": page(), "/b": page()})
    (path := tmp_path / "list.csv").write_text(f"from,to\n{site.url('/a')},{site.url('/b')}")
    crawler = Crawler(tmp_path / "c", delay=0, allow_private=True)
    crawler.run(input=path, column="to")
    asyncio.run(crawler.arun(input=path, column=1))
    assert site.targets() == ["/b", "/a"]


def test_an_interrupted_list_is_completed_by_the_same_command(softstep):
    count, folder = 30_000, softstep.cwd / "h0.test.crawl"

    def loaded():
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{folder}/crawl.db?mode=ro", uri=True)) as db:
            return db.execute("SELECT count(*) FROM seed").fetchone()[0]
        return 0

    (softstep.cwd / "list").write_text("".join(f"h{n}.test\n" for n in range(count)))
    words = ("crawl", "-i", "list", *LOOPBACK, "--max-time", "0.1")
    process = softstep.start(*words)
    while not loaded():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    assert 0 < loaded() < count
    assert "give -i again" in softstep("crawl", "-o", folder, "--max-time", "0.1").stderr
    softstep(*words)
    assert loaded() == count
    assert "give -i again" not in softstep("crawl", "-o", folder, "--max-time", "0.1").stderr
