"""Damage, then `repair`, then `crawl`: every page reads, and the site is asked only for what was lost."""

import json
import random
import shutil
import signal
import subprocess
import sys
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path

import damage
import pytest
from evidence import records, wait_until, warc_files
from test_stored_crawls import CRAWLS, HOME, ROUTES, through
from warcio.archiveiterator import ArchiveIterator
from web import Answer, page, plain, redirect

import softstep as package

PAGES = 40
SMALL_FILES = ("--warc-size", "12kB")
STEADY = ("url", "status", "title", "depth", "digest", "duplicate_of", "redirect_to", "content_type", "fetched_at")


class Tree:
    """Pages with validators, and beside them a copy, a redirect, a missing page and a forbidden one."""

    def __init__(self, serve):
        self.texts = {f"/{n}": damage.words(n) for n in range(PAGES)}
        self.site = serve(self._answer)
        self.home = self.site.url("/0")
        self.urls = {self.site.url(target) for target in [*self.texts, "/copy", "/moved", "/missing"]}

    def body(self, target):
        n = int(target[1:])
        links = [f"/{each}" for each in (3 * n + 1, 3 * n + 2, 3 * n + 3) if each < PAGES]
        links += ["/moved", "/missing", "/private"] * (n == 2) + ["/copy"] * (n == 12)
        return page(*links, title=f"Page {n}", text=self.texts[target])

    def _answer(self, hit):
        target = "/20" if hit.target == "/copy" else hit.target
        if target not in self.texts:
            return {"/robots.txt": plain("User-agent: *\nDisallow: /private\n"), "/moved": redirect("/5")}.get(target)
        tag = f'"{self.texts[target][:20]}"'
        if hit.headers.get("if-none-match") == tag:
            return Answer(status=304, headers={"ETag": tag})
        return Answer(self.body(target), headers={"ETag": tag})

    def asked(self):
        """Since this was last called."""
        urls = sorted(self.site.url(target) for target in self.site.targets())
        self.site.log.clear()
        return urls

    def assert_whole(self, softstep):
        assert softstep.json("verify")["problems"] == []
        assert softstep.json("status")["state"] == "finished"
        assert softstep.pages().keys() == self.urls
        with_bodies = package.open_crawl(softstep.folder)
        for target in self.texts:
            assert with_bodies.body(self.site.url(target)).decode() == self.body(target)


@pytest.fixture
def tree(serve):
    return Tree(serve)


def steady(softstep):
    return softstep.pages("--fields", ",".join(STEADY))


def history(softstep):
    return sorted((row["fetched_at"], row["url"], row["status"]) for row in softstep.export("captures"))


def archive_bytes(folder):
    return {path.name: path.read_bytes() for path in warc_files(folder)}


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "-shm" not in path.name}


def now():
    return datetime.now(UTC).isoformat()


def repair(softstep, *words):
    return json.loads(softstep("repair", softstep.folder, "--json", *words).stdout)


@pytest.mark.parametrize("harm", damage.ALL, ids=lambda harm: harm.__name__)
def test_only_lost_bytes_are_asked_for_again(tree, softstep, harm):
    softstep.crawl(tree.home, *SMALL_FILES)
    before, _ = steady(softstep), tree.asked()
    lost = harm(softstep.folder, random.Random(1))
    left = archive_bytes(softstep.folder)
    if harm in (damage.delete_a_file, damage.cut_a_file):
        assert softstep.json("status")["warnings"][0]["kind"] == "needs_repair"
    assert "softstep repair" in (done := softstep("verify", softstep.folder, code=1)).stdout + done.stderr

    assert repair(softstep)["needed"]
    assert (tree.asked(), archive_bytes(softstep.folder)) == ([], left)
    softstep("crawl", "-o", softstep.folder)
    assert tree.asked() == sorted(lost)
    tree.assert_whole(softstep)
    after = steady(softstep)
    assert {url: after[url] for url in tree.urls - lost} == {url: before[url] for url in tree.urls - lost}
    assert not repair(softstep)["needed"]


@pytest.mark.parametrize("harm", damage.TO_THE_DATABASE, ids=lambda harm: harm.__name__)
def test_a_crawl_beside_a_broken_database_touches_nothing(tree, softstep, harm):
    softstep.crawl(tree.home, *SMALL_FILES)
    harm(softstep.folder, random.Random(1))
    left, _ = archive_bytes(softstep.folder), tree.asked()
    assert "softstep repair" in softstep.crawl(tree.home, code=1).stderr
    assert (tree.asked(), archive_bytes(softstep.folder)) == ([], left)


def test_an_old_backup_is_brought_up_to_date(tree, softstep, tmp_path):
    softstep.crawl(tree.home, *SMALL_FILES, "--max-pages", 10)
    backup = damage.back_up(softstep.folder, tmp_path / "backup.db")
    softstep.crawl("--max-pages", 30)
    damage.put_back(backup, softstep.folder)
    left, fetched = archive_bytes(softstep.folder), tree.asked()
    newest = max(left)
    for done in softstep.crawl(code=1), softstep("prune", softstep.folder, "--older-than", "1d", "--yes", code=1):
        assert "softstep repair" in done.stderr
    assert "older copy" in softstep.json("status")["warnings"][0]["message"]
    assert any(newest in problem for problem in softstep.json("verify", code=1)["problems"])
    assert (tree.asked(), archive_bytes(softstep.folder)) == ([], left)

    result = repair(softstep)
    assert (result["database"], result["restored"], result["lost"]) == ("outdated", 20, 0)
    assert (Path(result["set_aside"]) / "crawl.db").is_file()
    softstep("crawl", "-o", softstep.folder)
    assert tree.asked() == [], "the later limit is the one that holds"
    softstep.crawl("--max-pages", "none")
    assert sorted(fetched + tree.asked()) == sorted(tree.urls)
    tree.assert_whole(softstep)


def test_a_killed_crawl_that_lost_its_write_ahead_log(tree, softstep):
    softstep.crawl(tree.home, "--max-pages", 3)
    process = softstep.start("crawl", "-o", softstep.folder, "--delay", "0.05", "--max-pages", "none")
    wait_until(lambda: len(tree.site.log) > 30, process)
    process.kill()
    process.wait()
    (softstep.folder / "crawl.db-wal").unlink()
    left, stored = archive_bytes(softstep.folder), {record.url for record in records(softstep.folder)}
    assert "softstep repair" in softstep.crawl(code=1).stderr
    assert archive_bytes(softstep.folder) == left
    tree.asked()
    repair(softstep)
    softstep.crawl()
    assert tree.asked() == sorted(tree.urls - stored)
    tree.assert_whole(softstep)


def test_validators_changes_and_history_come_back(tree, softstep):
    softstep.crawl(tree.home, *SMALL_FILES)
    tree.texts["/7"] = damage.words("new")
    softstep("recrawl", softstep.folder, "--all")
    changes, captures = softstep.export("changes"), history(softstep)
    status, times = softstep.json("status"), softstep.pages("--fields", "url,elapsed_ms")
    assert [row["url"] for row in changes] == [tree.site.url("/7")]
    damage.delete_the_database(softstep.folder)
    repair(softstep)
    assert softstep.export("changes") == changes
    assert history(softstep) == captures
    assert softstep.json("status")["bytes"] == status["bytes"]
    assert 0 < softstep.json("status")["elapsed_s"] < 60
    for url, row in softstep.pages("--fields", "url,elapsed_ms").items():
        assert row["elapsed_ms"] == pytest.approx(times[url]["elapsed_ms"], abs=0.11)
    tree.site.log.clear()
    softstep("recrawl", softstep.folder, "--all")
    assert all("if-none-match" in hit.headers for hit in tree.site.log if hit.target in tree.texts)
    assert softstep.export("changes") == changes
    tree.assert_whole(softstep)


def test_a_recrawl_does_not_build_on_a_lost_file(tree, softstep):
    softstep.crawl(tree.home, *SMALL_FILES)
    damage.delete_a_file(softstep.folder, random.Random(1))
    softstep("recrawl", softstep.folder, "--all")
    assert softstep.json("status")["warnings"][0]["kind"] == "needs_repair"
    crawl = package.open_crawl(softstep.folder)
    assert all(crawl.body(tree.site.url(target)).decode() == tree.body(target) for target in tree.texts)
    tree.asked()
    repair(softstep)
    softstep.crawl()
    assert tree.asked() == []
    assert [warning["kind"] for warning in softstep.json("status")["warnings"]] == ["errors"]
    tree.assert_whole(softstep)


@pytest.mark.parametrize("harm", damage.TO_THE_ARCHIVE, ids=lambda harm: harm.__name__)
def test_the_other_commands_work_after_it(tree, softstep, harm, tmp_path):
    softstep.crawl(tree.home, *SMALL_FILES)
    harm(softstep.folder, random.Random(2))
    repair(softstep)
    softstep.crawl()
    tree.texts, between = {target: damage.words(f"new {target}") for target in tree.texts}, now()
    softstep("recrawl", softstep.folder, "--all")
    softstep("export", softstep.folder, "--format", "wacz", "-o", tmp_path / "all.wacz")
    softstep("move", softstep.folder, "--archive", tmp_path / "elsewhere")
    tree.assert_whole(softstep)
    softstep("prune", softstep.folder, "--older-than", between, "--yes")
    tree.assert_whole(softstep)
    assert not repair(softstep)["needed"]


def test_a_backup_from_before_a_prune(tree, softstep, tmp_path):
    softstep.crawl(tree.home, *SMALL_FILES)
    between = now()
    for target in list(tree.texts)[::3]:
        tree.texts[target] = damage.words(f"new {target}")
    softstep("recrawl", softstep.folder, "--all")
    backup = damage.back_up(softstep.folder, tmp_path / "backup.db")
    softstep("prune", softstep.folder, "--older-than", between, "--yes")
    damage.put_back(backup, softstep.folder)
    tree.asked()
    assert "softstep repair" in softstep.crawl(code=1).stderr
    assert "Rewritten by a prune" in " ".join(repair(softstep)["notes"])
    softstep.crawl()
    assert tree.asked() == []
    assert softstep.json("status")["bytes"] > 0
    assert "new" not in {row["change"] for row in softstep.export("changes")}
    tree.assert_whole(softstep)


def test_a_pause_that_the_site_asked_for_outlasts_the_database(serve, softstep):
    site = serve({"/": page("/a", "/b"), "/a": Answer(status=429, headers={"Retry-After": "7200"})})
    softstep.crawl(site.url())
    damage.delete_the_database(softstep.folder)
    repair(softstep)
    assert "Retry-After" in softstep.crawl().stderr
    assert site.targets() == ["/", "/a"]


def test_a_dry_run_changes_nothing(tree, softstep):
    softstep.crawl(tree.home, *SMALL_FILES)
    lost = damage.delete_a_file(softstep.folder, random.Random(1))
    before = everything_in(softstep.folder)
    foreseen = repair(softstep, "--dry-run")
    assert {path: data for path, data in everything_in(softstep.folder).items() if data} == before
    done = repair(softstep)
    assert (foreseen["done"], foreseen["queued"]) == (False, len(lost))
    assert {**foreseen, "done": True, "set_aside": done["set_aside"]} == done


KILLED_AT = """
import os, sys, softstep
from softstep.store.db.sqlite import Sqlite
from softstep.crawl import rebuild

rebuild._BATCH_RECORDS, left, transaction = 8, int(sys.argv[2]), Sqlite.transaction

def die_or_begin(db):
    global left
    if (left := left - 1) < 0:
        os.kill(os.getpid(), 9)
    return transaction(db)

Sqlite.transaction = die_or_begin
softstep.repair(sys.argv[1])
"""


@pytest.mark.parametrize("harm", [damage.lose_both, damage.cut_a_file], ids=lambda harm: harm.__name__)
def test_it_survives_a_kill_before_each_of_its_transactions(tree, softstep, harm):

    softstep.crawl(tree.home, *SMALL_FILES)
    lost, _ = harm(softstep.folder, random.Random(1)), tree.asked()
    for kills in range(100):
        code = subprocess.run([sys.executable, "-c", KILLED_AT, softstep.folder, str(kills)], timeout=60).returncode
        if code != -signal.SIGKILL:
            break
        if kills == 4:
            assert "softstep repair" in softstep.crawl(code=1).stderr
    assert code == 0
    assert kills > 4
    softstep("crawl", "-o", softstep.folder)
    assert tree.asked() == sorted(lost)
    tree.assert_whole(softstep)


def test_another_crawls_file_is_left_alone(tree, serve, softstep, tmp_path):
    other = serve({"/": page()})
    for _ in range(3):  # so that the file's name is none of this crawl's
        softstep(
            "recrawl" if other.log else "crawl", *(["other", "--all"] if other.log else [other.url(), "-o", "other"])
        )
    softstep.crawl(tree.home, *SMALL_FILES)
    foreign = Path(shutil.copy(warc_files(tmp_path / "other")[-1], softstep.folder / "warc"))
    assert foreign.name in softstep.crawl(code=1).stderr
    assert foreign.name in " ".join(repair(softstep)["notes"])
    softstep("recrawl", softstep.folder, "--all")
    tree.assert_whole(softstep)
    assert foreign.read_bytes() == (tmp_path / "other" / "warc" / foreign.name).read_bytes()


def test_settings_come_back_and_secrets_are_not_archived(tree, softstep, monkeypatch):
    monkeypatch.setenv("KEY", "s3cret")
    flags = ["--header", "X-Key: env:KEY", "--exclude", "/3", "--user-agent", "heron/1", "--max-pages", 5]
    softstep.crawl(tree.home.replace("//", "//ann:s3cret@"), *flags)
    assert not any(b"s3cret" in record.body for record in records(softstep.folder))
    damage.delete_the_database(softstep.folder)
    repair(softstep)
    tree.site.log.clear()
    softstep.crawl(tree.home.replace("//", "//ann:s3cret@"), "--max-pages", "none")
    assert {(hit.headers["user-agent"], hit.headers["x-key"]) for hit in tree.site.log} == {("heron/1", "s3cret")}
    assert "/3" not in tree.site.targets()


def test_a_long_list_of_seeds_comes_back(serve, softstep, tmp_path):
    site = serve(lambda hit: page(text=hit.target))
    (tmp_path / "seeds.txt").write_text("".join(site.url(f"/s{n}\n") for n in range(1200)))
    softstep.crawl("-i", "seeds.txt", "--scope", "seeds", "--allow-private", "--max-pages", 20)
    damage.delete_the_database(softstep.folder)
    repair(softstep)
    softstep.crawl("--max-pages", "none")
    assert sorted(site.targets()) == sorted(f"/s{n}" for n in range(1200))


@pytest.mark.parametrize("stored", sorted(CRAWLS.glob("format-*")), ids=lambda path: path.name)
def test_a_released_crawl_is_rebuilt(softstep, serve, stored):
    shutil.copytree(stored, softstep.folder)
    before = steady(softstep)
    damage.delete_the_database(softstep.folder)
    repair(softstep)
    assert steady(softstep) == before
    site = serve(ROUTES)
    softstep.crawl(HOME, "--max-pages", "none", "--resolve", "fixture.test=127.0.0.1", *through(site))
    assert sorted(set(site.targets()) - {HOME + "robots.txt"}) == [HOME + path for path in "bcd"]
    assert softstep.json("verify")["problems"] == []


@pytest.mark.parametrize("gone", ["the schema", "a table", "an object", "the schema and the folder"])
@pytest.mark.slow
def test_on_postgresql_and_s3(tree, softstep, postgres, s3, gone):
    db, place, lost = postgres.new_database(), s3.new_place(), set()
    softstep.crawl(tree.home, *SMALL_FILES, "--db", db, "--archive", place)
    tree.asked()
    if gone == "an object":
        name = [name for name in s3.names(place) if name.endswith(".warc.gz")][2]
        held = ArchiveIterator(BytesIO(s3.store(place).get(name).bytes()))
        lost = {record.rec_headers["WARC-Target-URI"] for record in held if record.rec_type == "response"}
        s3.store(place).delete(name)
    else:
        postgres.sql("DROP TABLE capture CASCADE" if gone == "a table" else "DROP SCHEMA softstep CASCADE", db)
    names = s3.names(place)
    if gone.endswith("folder"):
        shutil.rmtree(softstep.folder)
        assert "softstep repair" in softstep.crawl(tree.home, "--db", db, "--archive", place, code=2).stderr
        repair(softstep, "--db", db, "--archive", place)
    else:
        assert gone != "the schema" or "softstep repair" in softstep.crawl(code=1).stderr
        repair(softstep)
    assert s3.names(place) == names
    softstep("crawl", "-o", softstep.folder)
    assert tree.asked() == sorted(lost)
    tree.assert_whole(softstep)


@pytest.mark.slow
def test_an_old_backup_of_postgresql_beside_s3(tree, softstep, postgres, s3):
    db, place = postgres.new_database(), s3.new_place()
    name = db.rpartition("/")[2]
    softstep.crawl(tree.home, *SMALL_FILES, "--db", db, "--archive", place, "--max-pages", 10)
    postgres.sql(f"CREATE DATABASE {name}_backup TEMPLATE {name}")
    softstep.crawl("--max-pages", "none")
    postgres.sql(f"DROP DATABASE {name}")
    postgres.sql(f"ALTER DATABASE {name}_backup RENAME TO {name}")
    names, _ = s3.names(place), tree.asked()
    assert "softstep repair" in softstep.crawl(code=1).stderr
    assert repair(softstep)["database"] == "outdated"
    softstep.crawl()
    assert (tree.asked(), s3.names(place)) == ([], names)
    tree.assert_whole(softstep)


def test_what_is_no_crawl_gets_a_clear_error(softstep, tmp_path):
    assert "is not a folder" in softstep("repair", "nowhere", code=2).stderr
    (tmp_path / "empty").mkdir()
    assert "nothing to rebuild from" in softstep("repair", "empty", code=2).stderr
    assert list((tmp_path / "empty").iterdir()) == []
