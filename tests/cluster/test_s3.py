"""A crawl in S3: what outlives a machine, and where the keys come from."""

import os
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest
from evidence import star, wait_until
from web import page

PACED = """
from softstep.store.archive import s3_upload

def setup(crawler):
    s3_upload.PART_EVERY_S = {}
"""


class Killed:
    """A crawl whose worker died when it had committed half of the pages."""

    def __init__(self, softstep, serve, s3, db, part_every_s, first_run_pages=0):
        self.softstep, self.s3, self.place, self.routes = softstep, s3, s3.new_place(), star(20)
        self.db, let_go = ["--db", db] if db else [], threading.Event()
        self.routes["/12"] = lambda _: let_go.wait(90) and page(text="at last")
        self.site = site = serve(self.routes)
        (softstep.cwd / "paced.py").write_text(PACED.format(part_every_s))
        words = [site.url(), "--delay=0.05", "--timeout=90", "--lease=3", "--plugin=paced.py", *self.db]
        words = ["crawl", "-o", softstep.folder, "--archive", self.place, *words]
        if first_run_pages:
            softstep(*words, "--max-pages", first_run_pages)
        process = softstep.start(*words, "--max-pages=none")
        wait_until(lambda: "/12" in site.targets(), process)
        self.stored = site.targets()[:-1]
        wait_until(lambda: len(softstep.pages()) >= len(self.stored), process)
        process.kill()
        process.wait()
        let_go.set()

    def assert_finishes(self, *, repeating=()):
        softstep, asked = self.softstep, len(self.site.targets())
        softstep("crawl", "-o", softstep.folder, "--max-pages=none", *self.db)
        assert set(self.stored).intersection(self.site.targets()[asked:]) == set(repeating)
        assert sorted(softstep.pages()) == sorted(map(self.site.url, self.routes))
        assert softstep.json("verify")["problems"] == []
        assert not [name for name in self.s3.names(self.place) if name.startswith("parts/")]


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request):
    return request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None


@pytest.mark.slow
@pytest.mark.parametrize("part_every_s", [0.3, 3600])
def test_another_machine_finishes_with_the_database_and_the_bucket_alone(softstep, serve, s3, db, part_every_s):
    crawl = Killed(softstep, serve, s3, db, part_every_s)
    dead, softstep.folder = softstep.folder, softstep.cwd / "second.crawl"
    if not db:
        softstep.folder.mkdir()
        with closing(sqlite3.connect(dead / "crawl.db")) as copied:
            copied.execute("VACUUM INTO ?", [str(softstep.folder / "crawl.db")])
    shutil.rmtree(dead)
    crawl.assert_finishes()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["repair", "move", "prune"])
def test_commands_keep_the_bytes_that_only_the_database_has(softstep, serve, s3, db, command):
    crawl = Killed(softstep, serve, s3, db, 3600)
    assert s3.names(crawl.place) == ["softstep-archive.txt"]
    assert softstep.json("repair", "--dry-run")["needed"] is False
    words = {"move": ["--archive", s3.new_place()], "prune": ["--older-than=30d"]}.get(command, [])
    softstep(command, softstep.folder, *words)
    assert softstep.read("cat", softstep.folder, crawl.site.url(crawl.stored[-1])) == crawl.routes[crawl.stored[-1]]
    crawl.assert_finishes()


@pytest.mark.slow
def test_what_was_lost_with_the_database_is_fetched_again(softstep, serve, s3, postgres):
    crawl = Killed(softstep, serve, s3, db := postgres.new_database(), 3600, first_run_pages=5)
    postgres.sql("DROP SCHEMA softstep CASCADE", db)
    softstep("repair", softstep.folder)
    crawl.assert_finishes(repeating=crawl.stored[5:])


@pytest.fixture
def aws_home(s3, tmp_path, monkeypatch):
    """A user's ~/.aws, with nothing in the environment."""
    for name in s3.environment.keys() - {"AWS_EC2_METADATA_DISABLED"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    server = f"region = eu-north-1\nendpoint_url = {s3.environment['AWS_ENDPOINT_URL']}\n"
    (folder := tmp_path / ".aws").mkdir()
    (folder / "config").write_text(
        "".join(f"[{name}]\n{server}" for name in ("default", "profile work", "profile wrong", "profile keyless"))
        + f"[profile broken]\n{server}credential_process = false\n"
    )
    secrets = {"default": "s3cret-key", "work": "s3cret-key", "wrong": "wrong"}
    (folder / "credentials").write_text(
        "".join(
            f"[{name}]\naws_access_key_id = tester\naws_secret_access_key = {key}\n" for name, key in secrets.items()
        )
    )
    return folder


KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "s3cret-key"}


@pytest.mark.slow
@pytest.mark.isolated
def test_keys_and_server_come_from_a_profile(softstep, serve, s3, aws_home):
    site = serve(star(1))
    for number, given in enumerate([{}, {"AWS_PROFILE": "work"}, {"AWS_PROFILE": "wrong", **KEYS}]):
        softstep.folder, place = softstep.cwd / f"{number}.crawl", s3.new_place()
        softstep.crawl(site.url(), "--archive", place, env=os.environ | given)
        remembered = (softstep.folder / "crawl.json").read_text()
        assert len(s3.names(place)) == 2 and "s3cret" not in remembered
        assert "region=eu-north-1" in remembered and s3.environment["AWS_ENDPOINT_URL"] in remembered

    for profile, reason in {
        "absent": "no AWS profile named 'absent'",
        "keyless": "found no AWS credentials",
        "wrong": "access denied",
        "broken": "cannot get AWS credentials",
    }.items():
        words = ["crawl", "-o", "new", site.url(), "--archive", s3.new_place()]
        assert reason in softstep(*words, env=os.environ | {"AWS_PROFILE": profile}, code=2).stderr
        assert not (softstep.cwd / "new").exists()

    shutil.rmtree(aws_home)
    assert softstep.json("status")["fetched"] == 2
    assert "found no AWS credentials" in softstep("cat", softstep.folder, site.url(), code=1).stderr
