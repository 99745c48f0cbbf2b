"""After any sequence of crawl, kill, backup, restore and resume, no record that was ever committed is gone."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import damage
import pytest
from conftest import Command
from evidence import wait_until
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from web import Site, page

PAGES = 150
STEPS = ["crawl", "kill", "back_up", "restore", "restore_the_oldest", "lose_the_log", "repair"]


class History:
    def __init__(self, softstep, site):
        self.softstep, self.site, self.folder = softstep, site, softstep.folder
        self.committed, self.backups = {}, []
        softstep.crawl(site.url("/0"), "--warc-size", "12kB", "--max-pages", 2)
        self.back_up()

    def crawl(self, pages):
        done = self.softstep.crawl("--max-pages", len(self.committed) + pages, code=None)
        assert done.returncode == 0 or "softstep repair" in done.stderr, done.stderr

    def kill(self, pages):
        goal = len(self.site.log) + pages + 8
        process = self.softstep.start("crawl", "-o", self.folder, "--max-pages", "none", "--delay", "0.04")
        wait_until(lambda: len(self.site.log) >= goal or process.poll() is not None)
        process.kill()
        process.communicate()

    def back_up(self, _=None):
        self.backups.append(damage.back_up(self.folder, self.softstep.cwd / f"backup{len(self.backups)}.db"))

    def restore(self, _):
        damage.put_back(self.backups[-1], self.folder)

    def restore_the_oldest(self, _):
        damage.put_back(self.backups[0], self.folder)

    def lose_the_log(self, _):
        (self.folder / "crawl.db-wal").unlink(missing_ok=True)
        (self.folder / "crawl.db-shm").unlink(missing_ok=True)

    def repair(self, _=None):
        self.softstep("repair", self.folder)

    def check(self):
        """Read-only, so that the look leaves the write-ahead log as it is."""
        with closing(sqlite3.connect(f"file:{self.folder}/crawl.db?mode=ro", uri=True)) as db:
            sql = "SELECT name, warc_offset, warc_length FROM capture JOIN warc ON warc.id = capture.warc"
            places = db.execute(sql).fetchall()
        files = {path.name: path.read_bytes() for path in (self.folder / "warc").iterdir()}
        for name, offset, length in places:
            self.committed.setdefault((name, offset), files[name][offset : offset + length])
        for (name, offset), record in self.committed.items():
            assert files[name][offset : offset + len(record)] == record
        return {(name, offset) for name, offset, _ in places}


def live_through(steps):
    routes = {
        f"/{n}": page(*(f"/{k}" for k in range(n + 1, min(n + 4, PAGES))), text=damage.words(n)) for n in range(PAGES)
    }
    with tempfile.TemporaryDirectory() as cwd, closing(Site(routes)) as site:
        history = History(Command(Path(cwd)), site)
        for name, pages in steps:
            getattr(history, name)(pages)
            history.check()
        history.repair()
        history.softstep.crawl("--max-pages", "none")
        assert history.check() == history.committed.keys(), "the database knows every one of them again"
        assert history.softstep.json("verify")["problems"] == []
        assert len(history.softstep.pages()) == PAGES


SEQUENCES = st.lists(st.tuples(st.sampled_from(STEPS), st.integers(1, 12)), min_size=4, max_size=10)
SEEDED = {"deadline": None, "derandomize": True, "database": None, "suppress_health_check": list(HealthCheck)}


@settings(**SEEDED, phases=[Phase.explicit])
@given(SEQUENCES)
@example([("kill", 9), ("back_up", 0), ("crawl", 9), ("restore", 0), ("crawl", 9), ("repair", 0), ("kill", 3)])
@example([("kill", 9), ("lose_the_log", 0), ("kill", 3), ("repair", 0), ("restore", 0), ("crawl", 3)])
def test_the_likeliest_sequences(steps):
    live_through(steps)


@pytest.mark.slow
@settings(**SEEDED, max_examples=20, phases=[Phase.generate])
@given(SEQUENCES)
def test_any_sequence(steps):
    live_through(steps)
