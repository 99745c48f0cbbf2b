"""What journeys share: small sites, waiting for a sign, and reading a crawl's folder without softstep."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from typing import NamedTuple

from warcio.archiveiterator import ArchiveIterator
from web import page

TEST_NAMES = "--resolve=*.test=127.0.0.1"


def star(count, text=lambda number: f"page {number}"):
    """Routes for a home page that links to /0, /1 and so on."""
    leaves = {f"/{number}": page(text=text(number)) for number in range(count)}
    return {"/": page(*leaves), **leaves}


def wait_until(sign, process=None, timeout_s=60):
    give_up_at = time.monotonic() + timeout_s
    while not sign():
        assert process is None or process.poll() is None or sign(), f"it ended early: {process.communicate()}"
        assert time.monotonic() < give_up_at, "it never happened"
        time.sleep(0.005)


def start_up_s(softstep):
    """What starting the command and opening the crawl costs on this machine, under its present load."""
    began = time.monotonic()
    softstep("status", softstep.folder, stdin=subprocess.DEVNULL)  # with any option, it is started afresh
    return time.monotonic() - began


class Record(NamedTuple):
    file: str
    offset: int
    length: int
    type: str
    url: str
    fields: dict
    body: bytes


def warc_files(folder):
    return sorted((folder / "warc").iterdir())


def records(folder):
    found = []
    for path in warc_files(folder):
        with path.open("rb") as file:
            reader = ArchiveIterator(file)
            for record in reader:
                fields, body = dict(record.rec_headers.headers), record.content_stream().read()
                place = path.name, reader.get_record_offset(), reader.get_record_length()
                found.append(Record(*place, record.rec_type, fields.get("WARC-Target-URI"), fields, body))
    return found


def stored_pages(folder):
    """The URL of each response and revisit record, without robots.txt."""
    answers = [record.url for record in records(folder) if record.type in ("response", "revisit")]
    return sorted(url for url in answers if not url.endswith("/robots.txt"))


def assert_sound(softstep):
    """By softstep's own check and by warcio's."""
    assert softstep.json("verify")["problems"] == []
    words = [sys.executable, "-c", "from warcio.cli import main; main()", "check", "-v", *warc_files(softstep.folder)]
    check = subprocess.run(words, capture_output=True, text=True, timeout=90)
    assert (check.returncode, check.stderr) == (0, ""), check.stdout
    assert "digest pass" in check.stdout


def stored_statuses(folder):
    """Of every committed request, robots.txt too."""
    with closing(sqlite3.connect(folder / "crawl.db")) as db:
        return [status for (status,) in db.execute("SELECT status FROM capture ORDER BY id")]


def edit_database(folder, sql, *parameters):
    with closing(sqlite3.connect(folder / "crawl.db")) as db, db:
        assert db.execute(sql, parameters).rowcount > 0
