"""What do a second worker and PostgreSQL gain and cost, on many hosts that share addresses?

Pages, speed, gaps and repeats come from the server's log. Speed is taken from the first request to the last; CPU is the
whole command's, start-up included. The pages are generated. nginx and PostgreSQL share the crawler's cores.
"""

import random
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from importlib.util import find_spec
from itertools import pairwise, product
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import urlsplit

from bench import machine, nginx, postgres
from bench.measure import measure
from bench.suites import Options

PAGES, PAGES_PER_HOST, HOSTS_PER_ADDRESS, MAX_HOSTS = 20_000, 50, 2, 400
# Short enough that the gaps do not set the pace: 400 hosts may give 8,000 pages a second.
DELAY_S, IP_DELAY_S = 0.05, 0.02
CLOCK_S = 0.002  # nginx rounds both times of a gap to milliseconds
SOFTSTEP = str(Path(sys.executable).with_name("softstep"))


class Row(NamedTuple):
    pages_per_s: float
    crawler_ms: float
    database_ms: float
    host_gap_ms: float
    address_gap_ms: float


def write_web(root: Path, places: dict[str, str], each: int, port: int | None) -> None:
    chance, hosts = random.Random(0), list(places)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(3, 9))) for _ in range(20_000)]
    for host in hosts:
        (root / host).mkdir()
        for n in range(each):
            links = [f"/{child}.html" for child in range(4 * n + 1, min(4 * n + 5, each))]
            links += [f"/{chance.randrange(each)}.html" for _ in range(15)]
            links += [f"http://{chance.choice(hosts)}:{port}/{chance.randrange(each)}.html" for _ in range(3)]
            anchors = "".join(f'<a href="{link}">{chance.choice(words)}</a> ' for link in links)
            text = "".join(f"<p>{' '.join(chance.choices(words, k=100))}</p>" for _ in range(12))
            (root / host / f"{n}.html").write_text(f"<!doctype html><title>{host} {n}</title>{text}{anchors}")


def least_gap(requests: Sequence[nginx.Request], key: str, since: Callable[[nginx.Request], float]) -> float:
    groups = defaultdict(list)
    for request in sorted(requests, key=lambda request: request.began):
        groups[getattr(request, key)].append(request)
    return min(later.began - since(earlier) for group in groups.values() for earlier, later in pairwise(group))


def crawl(size: int, store: str, workers: int) -> tuple[Row, list[str]]:
    hosts = max(2, min(MAX_HOSTS, size // PAGES_PER_HOST))
    each = max(1, size // hosts)
    places = {f"h{n}.test": f"127.0.1.{1 + n // HOSTS_PER_ADDRESS}" for n in range(hosts)}
    with (
        tempfile.TemporaryDirectory() as scratch,
        postgres.serve() if store == "PostgreSQL" else nullcontext() as db,
    ):
        folder = Path(scratch)
        with nginx.serve(folder / "$host", sorted(set(places.values()))) as site:
            write_web(folder, places, each, port := urlsplit(site.url).port)
            (folder / "seeds.txt").write_text("".join(f"http://{host}:{port}/0.html\n" for host in places))
            words = [SOFTSTEP, "crawl", "-o", "web.crawl", "-i", "seeds.txt", "--allow-private", f"--workers={workers}"]
            words += [f"--delay={DELAY_S}", f"--ip-delay={IP_DELAY_S}", *(["--db", db.url] if db else [])]
            words += [f"--resolve={host}={address}" for host, address in places.items()]
            before_s = db.cpu_s() if db else 0.0
            cost = measure(words, cwd=folder, limit_s=600 + size / 50)
            database_s = db.cpu_s() - before_s if db else 0.0
        verify = subprocess.run([SOFTSTEP, "verify", "web.crawl"], cwd=folder, capture_output=True, text=True)
    log = site.requests
    pages = len({(request.host, request.target) for request in log if request.status == 200})
    if not pages:
        raise machine.CannotRun("the crawl fetched no page")
    repeats = sum(n - 1 for n in Counter((request.host, request.target) for request in log).values())
    host_gap = least_gap(log, "host", lambda request: request.ended)
    address_gap = least_gap(log, "address", lambda request: request.began)
    wrong = {
        f"{pages:,} of {hosts * each:,} pages were fetched": pages != hosts * each,
        f"{repeats:,} requests were repeats": repeats,
        f"a host had a gap of {host_gap * 1000:.0f} ms": host_gap < DELAY_S - CLOCK_S,
        f"an address had a gap of {address_gap * 1000:.0f} ms": address_gap < IP_DELAY_S - CLOCK_S,
        f"`softstep verify` failed: {(verify.stdout + verify.stderr).strip()[-500:]}": verify.returncode,
    }
    span_s = max(request.ended for request in log) - min(request.began for request in log)
    row = Row(pages / span_s, *(1000 * s for s in (cost.cpu_s / pages, database_s / pages, host_gap, address_gap)))
    return row, [f"{store}, --workers {workers}: {fault}" for fault, found in wrong.items() if found]


def run(options: Options) -> bool:
    machine.require({"nginx-light": "nginx"})
    version = machine.first_line(postgres.programs() / "postgres", "--version")
    if not find_spec("psycopg"):
        raise machine.CannotRun("`workers` needs softstep's postgres extra")
    print(f"## Workers\n\n{machine.describe()}; {version}\n")
    faults: list[str] = []
    for size in options.pages or (PAGES,):
        rows: dict[tuple[str, int], list[Row]] = defaultdict(list)
        for _, store, workers in product(range(options.rounds), ("SQLite", "PostgreSQL"), (1, 2)):
            row, found = crawl(size, store, workers)
            rows[store, workers].append(row)
            faults += found
        print(
            f"| About {size:,} pages | Workers | Pages a second | Crawler's CPU a page, ms "
            f"| Database server's CPU a page, ms | Least host gap (asked: {DELAY_S * 1000:.0f} ms) "
            f"| Least address gap (asked: {IP_DELAY_S * 1000:.0f} ms) |\n{'|---' * 7}|"
        )
        for (store, workers), rounds in rows.items():
            rate, crawler_ms, database_ms, *_ = map(median, zip(*rounds, strict=True))
            *_, host_ms, address_ms = map(min, zip(*rounds, strict=True))
            server = f"{database_ms:.2f}" if store == "PostgreSQL" else "no server"
            print(f"| {store} | {workers} | {rate:,.0f} | {crawler_ms:.2f} | {server} ", end="")
            print(f"| {host_ms:.0f} | {address_ms:.0f} |")
        print()
    print("\n".join(f"- FAULT: {fault}" for fault in faults) or "Every page once, no gap broken, `verify` clean.")
    return not faults
