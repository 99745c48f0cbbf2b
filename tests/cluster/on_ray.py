"""Crawls on a Ray cluster of two nodes, judged from the server's log. Only test_ray.py runs this, in its namespaces."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from crosslinked import Crosslinked
from evidence import wait_until
from scripted import AUTO, data, scripted, texts

HEAD, OTHER = "127.0.0.2", "127.0.0.3"  # Ray swaps 127.0.0.1 for an outside address
ADDRESS = f"{HEAD}:6379"
WITNESS = """
import os, pathlib

def setup(crawler):
    @crawler.on_page
    def where(page):
        pathlib.Path(__file__).with_name(f"worker-{os.environ['NODE']}-{os.getpid()}").touch()
        yield {"url": page.url, "node": os.environ["NODE"]}
"""
SCRIPT = """
import json, os, sys, softstep

crawler, mark = softstep.Crawler("test.crawl", **json.loads(sys.argv[2])), "from the script"

@crawler.on_page
def where(page):
    if page.url.endswith("/3"):
        crawler.stop()
    yield {"node": os.environ["NODE"], "mark": mark}

print(crawler.run(sys.argv[1]).ending.name)
"""


def fault_seeds():
    spans = [span.split("-") for span in os.environ.get("FAULT_SEEDS", "1").split(",")]
    return [seed for span in spans for seed in range(int(span[0]), int(span[-1]) + 1)]


def family(pid):
    parents, found = {}, [pid]
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(path.parent.name)] = int(path.read_text().rpartition(")")[2].split()[1])
    for member in found:
        found += [child for child, parent in parents.items() if parent == member]
    return found


class Node:
    def __init__(self, ip, home):
        role = ["--head", "--port=6379", "--include-dashboard=false"] if ip == HEAD else [f"--address={ADDRESS}"]
        words = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", *role, f"--node-ip-address={ip}"]
        words += ["--num-cpus=2", "--object-store-memory=80000000", "--disable-usage-stats"]
        environment = {**os.environ, "NODE": ip, "PYTHONUNBUFFERED": "1"}
        with open(log := home / f"{ip}.log", "w") as file:
            self.process = subprocess.Popen(words, stdout=file, stderr=file, env=environment, cwd=home)
        wait_until(lambda: "Ray runtime started" in log.read_text() or self.process.poll() is not None, timeout_s=180)
        logs = [log, *home.glob("ray/session_latest/logs/raylet*")]
        assert self.process.poll() is None, "\n".join(each.read_text()[-2000:] for each in logs)

    def kill(self):
        for pid in family(self.process.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()


@pytest.fixture(scope="module", autouse=True)
def home():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("Ray must have loopback alone: run test_ray.py", 1)
    # The path is short, since Ray puts sockets under it.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as path, pytest.MonkeyPatch.context() as m:
        Path(path, "ray_bootstrap_config.yaml").write_text("{}")  # or it asks which cloud this is
        settings = {"HOME": path, "RAY_TMPDIR": path, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.urandom(32).hex()}
        settings |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_enable_worker_prestart": "0"}
        settings |= {"RAY_health_check_period_ms": "1000", "RAY_raylet_start_wait_time_s": "120"}
        for name, value in settings.items():
            m.setenv(name, value)
        yield Path(path)


@pytest.fixture(scope="module")
def nodes(home):
    started = {HEAD: Node(HEAD, home)}
    yield started
    for node in started.values():
        node.kill()


@pytest.fixture
def cluster(nodes, home):
    if OTHER not in nodes:
        nodes[OTHER] = Node(OTHER, home)
    return nodes


@pytest.fixture
def shared(postgres, tmp_path):
    (tmp_path / "witness.py").write_text(WITNESS)
    return ["--db", postgres.new_database(), "--archive", tmp_path / "archive", "--plugin", "witness.py"]


def start(softstep, *words):
    return softstep.start("crawl", "-o", softstep.folder, *words, "--ray", ADDRESS, "--workers", 2)


def workers(folder):
    """How many processes on each node have had a page."""
    return Counter(path.name.split("-")[1] for path in folder.glob("worker-*"))


def ended(process, code=0):
    said = process.communicate(timeout=120)[1]
    assert (process.returncode, "Traceback" in said) == (code, False), said
    print(said.partition("Next:")[0])
    return said


def test_both_nodes_work_and_a_stop_repeats_nothing(softstep, serve, cluster, shared, tmp_path):
    web = Crosslinked(serve, hosts=8, addresses=4, pages=20)
    crawl = start(softstep, *web.flags(delay=2), *shared, "--log", "log.jsonl")
    wait_until(lambda: len(workers(tmp_path)) == 2, crawl, timeout_s=120)
    crawl.send_signal(signal.SIGINT)
    ended(crawl, 130)
    web.assert_polite()
    assert workers(tmp_path) == {HEAD: 1, OTHER: 1}
    pids = [path.name.split("-")[2] for path in tmp_path.glob("worker-*")]
    wait_until(lambda: not any(Path("/proc", pid).exists() for pid in pids))
    assert softstep.json("verify")["problems"] == []

    ended(start(softstep, *web.flags(), "--log", "log.jsonl"))
    assert web.site.repeats() == {}
    web.assert_polite()
    web.assert_whole(softstep)
    rows = softstep.export("rows")
    assert sorted(row["url"] for row in rows) == web.urls
    assert {row["node"] for row in rows} == {HEAD, OTHER}
    logged = [json.loads(line)["url"] for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert sorted(logged) == sorted(web.site.url(hit.target, hit.host) for hit in web.site.log)


def test_a_scripts_hook_runs_on_a_node_and_can_stop_the_crawl(softstep, serve, cluster, postgres, tmp_path):
    site = serve(lambda hit: f'<a href="/{len(site.log)}">page {len(site.log)}</a>' if "." not in hit.target else None)
    settings = {"ray": ADDRESS, "db": postgres.new_database(), "archive": str(tmp_path / "archive"), "delay": 0.2}
    words = [sys.executable, "-c", SCRIPT, site.url(), json.dumps(settings)]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "STOPPED\n"), done.stderr
    assert {(row["mark"], row["node"] in cluster) for row in softstep.export("rows")} == {("from the script", True)}


def test_pages_are_rendered_on_the_nodes(softstep, serve, cluster, shared):
    routes = {f"/{n}": scripted(f"get('/{n}.json').then(put); link('/{(n + 1) % 4}')") for n in range(4)}
    site = serve(routes | {f"/{n}.json": data(f"mark{n}x") for n in range(4)})
    ended(start(softstep, site.url("/0"), *AUTO, "--delay", 0.05, *shared))
    assert [f"mark{n}x" in texts(softstep, site)[f"/{n}"] for n in range(4)] == [True] * 4
    assert site.repeats() == {} and min(site.host_gaps()) >= 0.05


def test_sigterm_stops_it_quietly(softstep, serve, nodes, shared):
    web = Crosslinked(serve)
    crawl = softstep.start("crawl", "-o", softstep.folder, *web.flags(delay=5), *shared, "--ray", ADDRESS)
    wait_until(lambda: web.site.log, crawl, timeout_s=120)
    crawl.terminate()
    said = ended(crawl, 130)
    assert "Stopped." in said
    assert "SIGTERM" not in said


@pytest.mark.parametrize("address", [f"{HEAD}:1", "no port"])
def test_a_wrong_address_is_named(softstep, serve, shared, address):
    site = serve({})
    done = softstep.crawl(site.url(), *shared, "--ray", address, code=None, timeout=60)
    assert done.returncode in (1, 2)
    print(done.stderr)
    assert address in done.stderr.splitlines()[-1], done.stderr
    assert site.log == []


def test_a_wrong_token_is_named(softstep, serve, nodes, shared, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "0" * 64)
    done = softstep.crawl(serve({}).url(), *shared, "--ray", ADDRESS, code=1, timeout=60)
    print(done.stderr)
    assert "token" in done.stderr.splitlines()[-1], done.stderr


def test_a_stop_does_not_wait_for_an_address_that_never_answers(softstep, serve, shared):
    with socket.create_server((HEAD, 0)) as silent:
        silent.settimeout(60)
        address = f"{HEAD}:{silent.getsockname()[1]}"
        crawl = softstep.start("crawl", serve({}).url(), "-o", softstep.folder, *shared, "--ray", address)
        with silent.accept()[0], silent.accept()[0]:  # softstep's look, and then Ray
            crawl.send_signal(signal.SIGINT)
            ended(crawl, 130)


@pytest.mark.parametrize("seed", fault_seeds())
def test_a_node_is_killed(softstep, serve, cluster, shared, tmp_path, seed):
    web = Crosslinked(serve, hosts=8, addresses=4, pages=40, seed=seed)
    crawl = start(softstep, *web.flags(delay=0.4), *shared, "--lease", 4)  # 16 s at least: time for a restart
    wait_until(lambda: len(workers(tmp_path)) == 2, crawl, timeout_s=120)
    moment = len(web.site.log) + random.Random(seed).randrange(40)
    wait_until(lambda: len(web.site.log) >= moment, crawl)
    cluster.pop(OTHER).kill()
    assert "is being replaced" in ended(crawl)
    assert workers(tmp_path) == {HEAD: 2, OTHER: 1}
    web.assert_polite()
    web.assert_whole(softstep)
    assert sorted(row["url"] for row in softstep.export("rows")) == web.urls
