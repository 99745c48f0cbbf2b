"""A crawl that an earlier version stored opens whole, and goes on. Never change the folders under `crawls/`.

To add one for a new format: python tests/test_stored_crawls.py
Those under `crawls/postgresql/` were made by the same command with `--db`, and `pg_dump --inserts --no-owner`.
"""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from web import Site, page, plain, redirect

CRAWLS = Path(__file__).parent / "crawls"
HOME = "http://fixture.test/"
PAGES = {
    "": page("/a", "/copy", "/moved", "/missing", "/private", "/map.pdf", title="Home", text="Où est le héron?"),
    "a": page("/b", title="A", text="The heron stands in the pond."),
    "copy": page("/b", title="A", text="The heron stands in the pond."),
    "moved": redirect("/c", 301),
    "b": page("/d", title="B", text="Newts were seen in March."),
    "c": page(title="C", text="The gate is shut."),
    "d": page(title="D", text="Three hives stand behind the hedge."),
    "robots.txt": plain("User-agent: *\nDisallow: /private\n"),
}
ROUTES = {HOME + path: answer for path, answer in PAGES.items()}
KILLED_UPGRADE = """
import os, signal, sys, softstep
from softstep.store.db import schema

def upgrade_and_die(db, version, steps):
    for statement in [statement for step in steps[version:] for statement in step][: int(sys.argv[2])]:
        db.run(statement)
    os.kill(os.getpid(), signal.SIGKILL)

schema.upgrade = upgrade_and_die
softstep.open_crawl(sys.argv[1]).status()
"""


def through(site):
    """The site plays a proxy, so that no stored URL holds its port."""
    return ["--proxy", site.url("")]


@pytest.mark.parametrize("stored", sorted(CRAWLS.glob("format-*")), ids=lambda path: path.name)
def test_it_opens_verifies_and_resumes(softstep, serve, stored):
    shutil.copytree(stored, softstep.folder)
    opens_verifies_and_resumes(softstep, serve)


@pytest.mark.parametrize("stored", sorted(CRAWLS.glob("postgresql/format-*")), ids=lambda path: path.name)
def test_the_same_in_postgresql(softstep, serve, postgres, stored):
    restore(softstep, postgres, stored)
    opens_verifies_and_resumes(softstep, serve)


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
@pytest.mark.parametrize("statements", [1, 15, -1])
@pytest.mark.slow
def test_an_upgrade_from_format_2_is_killed_and_run_again(softstep, serve, request, store, statements):
    if store == "sqlite":
        shutil.copytree(CRAWLS / "format-2", softstep.folder)
    else:
        restore(softstep, request.getfixturevalue("postgres"), CRAWLS / "postgresql/format-2")
    killed = subprocess.run([sys.executable, "-c", KILLED_UPGRADE, softstep.folder, str(statements)], timeout=60)
    assert killed.returncode == -signal.SIGKILL
    opens_verifies_and_resumes(softstep, serve)


def restore(softstep, postgres, stored):
    shutil.copytree(stored, softstep.folder)
    postgres.sql((stored / "dump.sql").read_text(), db := postgres.new_database())
    pointer = json.loads((stored / "crawl.json").read_text())
    (softstep.folder / "crawl.json").write_text(json.dumps({**pointer, "db": db}))


def opens_verifies_and_resumes(softstep, serve):
    assert softstep.json("verify") == {"ok": True, "records": 13, "problems": []}
    before = softstep.pages()
    assert {url.removeprefix(HOME): row["status"] for url, row in before.items()} == {
        "": 200, "a": 200, "copy": 200, "moved": 301, "missing": 404
    }  # fmt: skip
    assert before[HOME + "copy"]["duplicate_of"] == HOME + "a"
    assert softstep.read("cat", softstep.folder, HOME + "copy") == PAGES["a"]
    assert softstep.json("why", HOME + "private")["reason"] == "robots"
    assert [hit["url"] for hit in softstep.json("search", "pond")["hits"]] == [HOME + "a"]

    site = serve(ROUTES)
    softstep("crawl", "-o", softstep.folder, "--max-pages", "none", *through(site))
    assert sorted(set(site.targets()) - {HOME + "robots.txt"}) == [HOME + path for path in "bcd"]
    assert site.repeats() == {}
    assert softstep.pages().items() >= before.items()
    assert (softstep.json("status")["state"], softstep.json("verify")["problems"]) == ("finished", [])


def test_todays_format_has_a_stored_crawl():
    from softstep.store.db.schema import VERSION

    assert (CRAWLS / f"format-{VERSION}" / "crawl.db").is_file()


if __name__ == "__main__":
    from softstep.store.db.schema import VERSION

    with closing(Site(ROUTES)) as site:
        words = ["crawl", HOME, "-o", CRAWLS / f"format-{VERSION}", "--resolve", "fixture.test=127.0.0.1"]
        words += ["--delay", "0", "--order", "bfs", "--max-pages", "5", *through(site)]
        subprocess.run([sys.executable, "-m", "softstep", *words], check=True)
