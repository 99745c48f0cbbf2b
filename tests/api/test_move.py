"""`softstep move`: nothing is lost or fetched again, wherever the move is cut short."""

import shutil
import signal
import subprocess
import sys

import pytest
from crosslinked import Crosslinked
from evidence import star

import softstep as package

DYING = """
import os, pkgutil, sys
from softstep.cli.main import main
owner, name = pkgutil.resolve_name(sys.argv[1]), sys.argv[2]
step = getattr(owner, name)
setattr(owner, name, lambda *args, **more: (step(*args, **more), os.kill(os.getpid(), 9)))
main(sys.argv[3:])
"""


def tables(softstep):
    return [softstep.export(table) for table in ("hosts", "pages", "captures", "links")]


def half_crawled(softstep, serve):
    web = Crosslinked(serve, hosts=4, addresses=2, pages=6)
    softstep.crawl(*web.flags(0.02, 0.01), "--max-pages=10", "--warc-size=5kB")
    return web, tables(softstep)


def assert_goes_on(softstep, web, folder):
    shutil.rmtree(softstep.folder / "before-move")
    softstep("crawl", *folder, "--max-pages=none")
    assert web.site.repeats() == {}
    web.assert_polite()
    web.assert_whole(softstep)


@pytest.mark.parametrize("part", ["db", "archive"])
def test_one_part_is_moved_from_python(softstep, serve, postgres, s3, part):
    web, before = half_crawled(softstep, serve)
    target = {part: postgres.new_database() if part == "db" else s3.new_place()}
    moved = package.move(softstep.folder, **target)
    assert getattr(moved, part) == target[part] and moved.left_behind == [str(softstep.folder / "before-move")]
    again = package.move(softstep.folder, **target)
    assert (again.db, again.archive) == (None, None)
    assert tables(softstep) == before
    assert_goes_on(softstep, web, ["-o", softstep.folder])


@pytest.mark.slow
def test_a_move_that_is_killed_after_each_step_ends_when_run_again(softstep, serve, postgres, s3):
    (web, before), url = half_crawled(softstep, serve), postgres.new_database()
    words = ["move", str(softstep.folder), "--db", url, "--archive", s3.new_place()]
    for step in [
        ("softstep.store.move", "_copy_file"),
        ("softstep.store.db.postgres.connection:Postgres", "copy_in"),
        ("softstep.store.move", "copy_rows"),
        ("softstep.store.folder:Folder", "save"),
    ]:
        assert subprocess.run([sys.executable, "-c", DYING, *step, *words], timeout=90).returncode == -signal.SIGKILL
        assert tables(softstep) == before and softstep.json("verify")["problems"] == []
        softstep.read("crawl", "-o", "b", "--db", url, code=2)
    softstep.read(*words)
    assert tables(softstep) == before
    assert_goes_on(softstep, web, ["-o", "b", "--db", url])


def test_no_move_or_later_run_can_split_or_overwrite_a_crawl(softstep, serve, postgres, tmp_path):
    site, taken = serve(star(3)), postgres.new_database()
    softstep("crawl", "-o", "other", site.url(), "--delay=0", "--db", taken, "--archive=others")
    softstep.crawl(site.url(), "--archive=first")
    other = softstep.read("export", "other")
    for target, reason in [
        ({"db": taken}, "holds a crawl already"),
        ({"archive": tmp_path / "others"}, "another crawl's archive"),
        ({"archive": tmp_path / "other" / ".." / "first" / "inner"}, "a place outside"),
        ({"archive": softstep.folder / "before-move"}, "a place outside"),
    ]:
        with pytest.raises(package.UsageError, match=reason):
            package.move(softstep.folder, **target)
    assert softstep.read("export", "other") == other

    (tmp_path / "alias").symlink_to(tmp_path / "first")
    assert package.move(softstep.folder, archive=tmp_path / "alias").left_behind == []
    with pytest.raises(ZeroDivisionError):
        package.move(softstep.folder, archive=tmp_path / "half", progress=lambda *_: 1 / 0)
    assert package.move(softstep.folder, archive=tmp_path / "second").left_behind == [str(tmp_path / "alias")]
    for stale in ("first", "half"):
        assert "a copy that a move left" in softstep.crawl("--archive", stale, code=2).stderr
    shutil.rmtree(tmp_path / "first")
    softstep.crawl("--archive=second")
    assert softstep.json("verify")["problems"] == []
