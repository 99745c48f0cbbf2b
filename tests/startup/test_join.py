"""Machines that join and leave a crawl. A second folder stands for a second machine."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from crosslinked import Crosslinked
from evidence import star, wait_until
from servers import free_ports
from web import page


def state_of(softstep, folder):
    return json.loads(softstep.read("status", folder, "--json"))["state"]


def ended(process, code=0):
    said = "".join(process.communicate(timeout=90))
    assert process.returncode == code and "Traceback" not in said, said
    return said


def endless(hit):
    return None if hit.target == "/robots.txt" else page(f"/{len(hit.target)}{os.urandom(3).hex()}", text=hit.began)


def test_the_same_command_on_two_machines_at_once_makes_one_crawl(softstep, serve, postgres, tmp_path):
    web = Crosslinked(serve, hosts=8, addresses=4, pages=12)
    words = [*web.flags(), "--db", postgres.new_database(), "--archive", tmp_path / "shared"]
    for process in [softstep.start("crawl", "-o", folder, *words) for folder in (softstep.folder, "b")]:
        ended(process)
    assert web.site.repeats() == {}
    web.assert_polite()
    web.assert_whole(softstep)
    assert softstep.read("export", "b") == softstep.read("export", softstep.folder)


@pytest.mark.slow
def test_a_machine_joins_leaves_and_comes_back_and_can_change_nothing(softstep, serve, postgres, tmp_path):
    hosts = {f"h{n}.test": f"127.0.0.{10 + n}" for n in range(4)}
    site, url = serve(endless, addresses=list(hosts.values())), postgres.new_database()
    seeds = [word for host, at in hosts.items() for word in (site.url("/", host), f"--resolve={host}={at}")]
    flags = ["--delay=0.1", "--traps=off", "--db", url, "--archive", "shared"]
    first = softstep.start("crawl", "-o", softstep.folder, *seeds, *flags)
    wait_until(site.targets, first)
    (tmp_path / "empty").mkdir()
    (tmp_path / "mount").symlink_to(tmp_path / "shared")
    (tmp_path / "hook.py").write_text("def setup(crawler):\n    crawler.on_page(lambda page: None)\n")

    before = set(tmp_path.iterdir())
    for words, reason in [
        (["--archive", "empty"], "cannot reach the crawl's archive"),
        (["--delay=0", "--log=b.log"], "cannot change --delay"),
        ([site.url("/new", "h0.test")], "holds a crawl of"),
    ]:
        assert reason in softstep("crawl", "-o", "b", "--db", url, *words, code=2).stderr
        assert set(tmp_path.iterdir()) == before and not any((tmp_path / "empty").iterdir())

    for words in (["--db", url, "--archive", "mount"], []):
        log = tmp_path / f"b{len(words)}.log"
        second = softstep.start("crawl", "-o", "b", "--log", log, *words)
        wait_until(lambda log=log: log.exists() and log.stat().st_size, second)
        second.send_signal(signal.SIGINT)
        ended(second, 130)

    assert state_of(softstep, "b") == state_of(softstep, softstep.folder) == "running"
    pointer = (tmp_path / "b" / "crawl.json").read_bytes()
    for words, reason in [
        (["crawl", "-o", "b", site.url("/new", "h0.test"), "--archive=shared"], "cannot add the seed"),
        (["recrawl", "b", "--all"], "cannot start this recrawl"),
        (["prune", "b", "--older-than=1d"], "in use"),
        (["move", "b", "--archive=elsewhere"], "another machine is using it"),
        (["reprocess", "b", "--plugin=hook.py"], "another machine is using it"),
    ]:
        assert reason in softstep(*words, code=2).stderr
    assert (tmp_path / "b" / "crawl.json").read_bytes() == pointer
    first.send_signal(signal.SIGINT)
    ended(first, 130)
    assert state_of(softstep, "b") != "running"
    assert site.repeats() == {} and min(site.host_gaps()) >= 0.1
    assert softstep.json("verify")["problems"] == []


@pytest.mark.slow
def test_a_recrawl_is_joined(softstep, serve, postgres, tmp_path):
    web, url = Crosslinked(serve, hosts=4, addresses=4, pages=2), postgres.new_database()
    softstep.crawl(*web.flags(), "--db", url, "--archive=shared")
    first = softstep.start("recrawl", softstep.folder, "--watch", "--all", "--min-interval=1s", "--max-interval=1s")
    wait_until(web.site.repeats, first)
    second, log = softstep.start("crawl", "-o", "b", "--db", url, "--log=b.log"), tmp_path / "b.log"
    wait_until(lambda: log.exists() and log.stat().st_size, second)
    for process in (first, second):
        process.send_signal(signal.SIGINT)
        ended(process, 130)
    web.assert_polite()
    assert softstep.json("verify")["problems"] == []


def test_an_archive_inside_the_first_folder_cannot_be_joined_even_by_a_copy(softstep, serve, postgres, tmp_path):
    site, url = serve(endless), postgres.new_database()
    first = softstep.start("crawl", "-o", softstep.folder, site.url(), "--delay=0.1", "--traps=off", "--db", url)
    wait_until(lambda: len(site.targets()) > 2, first)
    assert "softstep move" in softstep("crawl", "-o", "b", "--db", url, code=2).stderr
    assert not (tmp_path / "b").exists()
    shutil.copytree(softstep.folder, tmp_path / "copy")
    assert "archive is inside" in softstep("crawl", "-o", "copy", code=2).stderr
    first.send_signal(signal.SIGINT)
    ended(first, 130)
    softstep.crawl("--max-pages", len(site.targets()) + 2)
    assert "the folder that ran it last" in softstep("crawl", "-o", "copy", code=2).stderr


def test_passwords_are_written_nowhere(softstep, serve, postgres, s3, tmp_path):
    routes, commands, url, place = star(3), [], postgres.new_database("guarded"), s3.new_place()
    site, secret = serve(routes), postgres.PASSWORD

    def look_at_the_workers(_):
        for children in Path(f"/proc/{softstep.started[0].pid}/task").glob("*/children"):
            commands.extend(Path(f"/proc/{pid}/cmdline").read_text() for pid in children.read_text().split())
        return page()

    routes["/0"] = look_at_the_workers
    words = ["--db", url.replace("@", f":{secret}@"), "--archive", place, "--workers=2", "--log=log", "--json"]
    said = [ended(softstep.start("crawl", "-o", softstep.folder, site.url(), "--delay=0", *words))]
    said.append(ended(softstep.start("crawl", "-o", "b", "--db", f"{url}?pass%77ord={secret}")))
    said.append(ended(softstep.start("report", "b", env={**os.environ, "PGPASSWORD": secret})))
    assert "PGPASSWORD" in softstep("status", "b", code=1).stderr
    assert commands or sys.platform != "linux"
    said += [*commands, repr(postgres.sql("SELECT * FROM meta", url.replace("guarded", "trusted")))]
    said += [path.read_text(errors="replace") for path in tmp_path.rglob("*") if path.is_file()]
    said += [
        repr(gzip.decompress(s3.store(place).get(name).bytes())) for name in s3.names(place) if name.endswith(".gz")
    ]
    assert [text for text in said if "s3cret" in text] == []


def test_mistakes_get_a_reason_with_no_password_and_leave_nothing(softstep, serve, postgres, s3, tmp_path, capsys):
    url, (closed,) = postgres.new_database("guarded"), free_ports(1)
    wrong, good = url.replace("@", ":s3cret@"), url.replace("@", f":{postgres.PASSWORD}@")
    (tmp_path / "quotes.toml").write_text(f"db = {wrong}\n")
    (tmp_path / "name.toml").write_text(f"workers = '{wrong}'\n")
    site = serve({})
    crawl = ["crawl", "-o", "new", site.url()]
    for words, reason in [
        ([*crawl, "--db", wrong], "password authentication failed"),
        ([*crawl, "--db", f"{url}?PASSWORD=s3cret"], "does not understand"),
        ([*crawl, "--db", f"{url}?password=a&s3cret"], "%26"),
        ([*crawl, "--db", wrong.replace("s3cret", "a@s3cret")], "%40"),
        ([*crawl, "--db", "postgresql://127.0.0.1:s3cret/name"], "a number for the port"),
        ([*crawl, "--db", "password=s3cret"], "expected a URL"),
        ([*crawl, "--db", good + "x"], "createdb"),
        ([*crawl, "--db", postgres.url("x", "guarded:s3cret", closed)], "Check that the server is running"),
        (["crawl", "-o", "new", "--db", good], "holds no crawl"),
        ([*crawl, f"--dbs={wrong}"], "did you mean --db"),
        ([*crawl, "--workers", wrong], "--workers"),
        ([*crawl, wrong], "softstep: "),
        ([*crawl, "--config=quotes.toml"], "not valid TOML"),
        ([*crawl, "--config=name.toml"], "line 1"),
        (["crawl", site.url(), "-o", wrong], "not a URL"),
        (["status", wrong], "not a URL"),
        (["move", "new", f"{url}?password=s3cret"], "unexpected argument"),
        ([*crawl, "--archive=s3://tester:s3cret@crawls/x"], "AWS_SECRET_ACCESS_KEY"),
        ([*crawl, f"--archive=s3://crawls/x?endpoint=127.0.0.1:{closed}"], "expected a URL"),
        ([*crawl, f"--archive=s3://crawls/x?endpoint=http://127.0.0.1:{closed}"], "cannot reach s3://crawls/x"),
        ([*crawl, "--archive=name.toml/x", "--log=log"], "cannot write there"),
        ([*crawl, "--db", good, "--archive=shared", "--plugin=absent.py"], "absent.py"),
    ]:
        softstep.read(*words, code=None)
        said = capsys.readouterr().err
        assert reason in said and "s3cret" not in said, words
        assert sorted(os.listdir(tmp_path)) == ["name.toml", "quotes.toml"], words
    keys = {**os.environ, "AWS_SECRET_ACCESS_KEY": "wrong"}
    assert "access denied" in softstep(*crawl, "--archive", s3.new_place(), env=keys, code=2).stderr
    for module, flag, extra in [("psycopg", f"--db={good}", "postgres"), ("obstore", "--archive=s3://crawls/x", "s3")]:
        program = f"import sys; sys.modules['{module}'] = None; from softstep.cli.main import main; sys.exit(main())"
        done = subprocess.run([sys.executable, "-c", program, *crawl, flag], cwd=tmp_path, capture_output=True)
        assert done.returncode == 2 and f"needs the {extra} extra".encode() in done.stderr
    assert site.log == [] and not (tmp_path / "new").exists()
