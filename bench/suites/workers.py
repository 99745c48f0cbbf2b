"""What do a second worker and PostgreSQL gain and cost, on many hosts that share addresses?

Pages, speed, gaps and repeats come from the server's log. Speed is taken from the first request to the last; CPU is the
whole command's, start-up included. The pages are generated, of 10 KB. nginx and PostgreSQL share the crawler's cores.
"""

import subprocess
import tempfile
from contextlib import nullcontext
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench import evidence, machine, nginx, postgres
from bench.measure import measure
from bench.stage import SOFTSTEP
from bench.suites import Options
from bench.verdicts import Verdicts
from bench.web import Web, places

PAGES, PAGES_PER_HOST, HOSTS_PER_ADDRESS, MAX_HOSTS, PAGE_BYTES = 10_000, 25, 2, 400, 10_000
# Short enough that the gaps do not set the pace: 400 hosts may give 8,000 pages a second.
DELAY_S, IP_DELAY_S = 0.05, 0.02


class Row(NamedTuple):
    pages_per_s: float
    crawler_ms: float
    database_ms: float
    host_gap_ms: float
    address_gap_ms: float


def crawl(web: Web, store: str, workers: int) -> tuple[Row, dict[str, bool]]:
    size = len(web.places) * web.each
    with (
        tempfile.TemporaryDirectory() as scratch,
        postgres.serve() if store == "PostgreSQL" else nullcontext() as db,
    ):
        folder = Path(scratch)
        with nginx.serve_web(web.root, web.port, [*map(nginx.Server, sorted(set(web.places.values())))]) as site:
            (folder / "seeds.txt").write_text("\n".join(web.seeds()))
            words = [SOFTSTEP, "crawl", "-o", "web.crawl", "-i", "seeds.txt", "--allow-private", f"--workers={workers}"]
            words += [f"--delay={DELAY_S}", f"--ip-delay={IP_DELAY_S}", *(["--db", db.url] if db else [])]
            words += [f"--resolve={host}={address}" for host, address in web.places.items()]
            before_s = db.cpu_s() if db else 0.0
            cost = measure(words, cwd=folder, limit_s=600 + size / 50)
            database_s = db.cpu_s() - before_s if db else 0.0
        verify = subprocess.run([SOFTSTEP, "verify", "web.crawl"], cwd=folder, capture_output=True, text=True)
    seen = evidence.weigh(site.requests, DELAY_S, IP_DELAY_S)
    checks = {
        f"all {size:,} pages were fetched ({seen.pages:,} were)": seen.pages == size,
        f"`softstep verify` is clean: {(verify.stdout + verify.stderr).strip()[-500:]}": not verify.returncode,
        **seen.checks(),
    }
    times_s = (cost.cpu_s / seen.pages, database_s / seen.pages, seen.host_gaps.least_s, seen.address_gaps.least_s)
    return Row(seen.rate, *(1000 * s for s in times_s)), checks


def compare(web: Web, rounds: int) -> dict[str, bool]:
    print(
        "| Store | Workers | Pages a second | Crawler's CPU a page, ms "
        f"| Database server's CPU a page, ms | Least host gap (asked: {DELAY_S * 1000:.0f} ms) "
        f"| Least address gap (asked: {IP_DELAY_S * 1000:.0f} ms) |\n{'|---' * 7}|"
    )
    faults = []
    for store, workers in product(("SQLite", "PostgreSQL"), (1, 2)):
        try:
            rows, checks = zip(*(crawl(web, store, workers) for _ in range(rounds)), strict=True)
        except machine.CannotRun as error:
            faults.append(f"{store}, --workers {workers}: {error}")
            continue
        faults += [f"{store}, --workers {workers}: {claim}" for each in checks for claim in each if not each[claim]]
        rate, crawler_ms, database_ms, *_ = map(median, zip(*rows, strict=True))
        *_, host_ms, address_ms = map(min, zip(*rows, strict=True))
        server = f"{database_ms:.2f}" if store == "PostgreSQL" else "no server"
        print(f"| {store} | {workers} | {rate:,.0f} | {crawler_ms:.2f} | {server} | {host_ms:.0f} | {address_ms:.0f} |")
    print()
    return dict.fromkeys(faults, False) or {"every page once, no gap broken, `verify` clean": True}


def run(options: Options) -> bool:
    machine.require({"nginx-light": "nginx", "util-linux": "prlimit"})
    version = machine.first_line(postgres.programs() / "postgres", "--version")
    if not find_spec("psycopg"):
        raise machine.CannotRun("`workers` needs softstep's postgres extra")
    print(f"## Workers\n\n{machine.describe()}; {nginx.describe()}; {version}\n")
    verdicts = Verdicts()
    for size in options.pages or (PAGES,):
        hosts = options.hosts or max(2, min(MAX_HOSTS, size // PAGES_PER_HOST))
        sites, each = places("site", hosts, per_address=HOSTS_PER_ADDRESS), max(1, size // hosts)
        with verdicts.part(f"{hosts * each:,} pages"), tempfile.TemporaryDirectory(prefix="bench-web-") as root:
            web = Web(Path(root), sites, nginx.spare_port(), each, PAGE_BYTES, closed=True)
            web.write()
            verdicts.give(compare(web, options.rounds))
    return verdicts.held
