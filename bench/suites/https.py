"""How many pages a second do two workers keep up over HTTPS, beside the last release, and is their memory flat?

The web of `hosts`, gzipped beforehand, with a certificate for each host. The latency delays answers, not handshakes.
Memory is the resident size of all the crawler's processes, summed, and averaged over each quarter of the run. Then
pages of 240 KB, beside lean Scrapy: one process, which stores nothing, checks no certificate, and counts its delay from
request to request. nginx shares the crawlers' cores.
"""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from operator import sub
from pathlib import Path
from statistics import mean

from bench import machine, nginx, released, stage
from bench.evidence import Evidence
from bench.suites import Options
from bench.verdicts import Verdicts
from bench.web import NEW, Web, places

HOSTS, SECONDS, LARGE_SECONDS = 2000, 1200, 45
MIN_PAGES_PER_S, MIN_GAIN, MAX_SAG, MAX_GROWTH, PERIODS = 800, 1.5, 0.1, 0.15, 4
# Each size of page, and the pages a second that its web is written for.
SMALL, LARGE = (30_000, 1600), (240_000, 900)
FLAGS = ("--workers=2", "--ca-file=ca.pem")


@contextmanager
def written(hosts: int, seconds: float, page_bytes: int, pages_per_s: int) -> Iterator[Web]:
    each = min(stage.reach(seconds), NEW + math.ceil(pages_per_s * seconds / hosts))
    with tempfile.TemporaryDirectory(prefix="bench-web-") as root:
        web = Web(Path(root), places("site", hosts), nginx.spare_port(), each, page_bytes, secure=True)
        web.write()
        yield web


def show(label: str, crawl: stage.Crawl) -> None:
    cost, _, seen = crawl
    print(f"| Crawler | Pages | Seconds | Pages a second | Pages per CPU-second | Peak MB, summed |\n{'|---' * 6}|")
    print(f"| {label} | {seen.pages:,} | {seen.span_s:.0f} | {seen.rate:,.0f} ", end="")
    print(f"| {seen.pages / cost.cpu_s:,.0f} | {max(sample.resident_mb for sample in cost.samples):,.0f} |\n")


def by_period(crawl: stage.Crawl) -> tuple[list[float], list[float]]:
    """Requests a second, and memory. The other columns tell the crawler's changes of pace from the machine's."""
    start, length_s = min(request.began for request in crawl.log), crawl.seen.span_s / PERIODS
    print("| Until second | Requests a second | MB, summed | CPU a request, ms | Cores on the disk | Cores stolen |")
    print(f"{'|---' * 6}|")
    rates, sizes = [], []
    for n in range(PERIODS):
        since, until = start + n * length_s, start + (n + 1) * length_s
        if len(samples := [sample for sample in crawl.cost.samples if since <= sample.at < until]) < 2:
            raise machine.CannotRun("the run is too short to divide")
        sizes.append(mean(sample.resident_mb for sample in samples))
        rates.append(sum(since <= request.began < until for request in crawl.log) / length_s)
        span_s, _, *spent_s = map(sub, samples[-1], samples[0])
        cpu, disk_wait, stolen = (seconds / span_s for seconds in spent_s)
        print(f"| {until - start:.0f} | {rates[-1]:,.0f} | {sizes[-1]:,.0f} | {1000 * cpu / rates[-1]:.2f} ", end="")
        print(f"| {disk_wait:.2f} | {stolen:.2f} |")
    print()
    return rates, sizes


def timed(web: Web, label: str, command: stage.Command, seconds: float) -> tuple[Evidence, list[float], list[float]]:
    show(f"{label}, two workers", crawl := stage.crawl(web, command, seconds))
    return crawl.seen, *by_period(crawl)


def endure(hosts: int, seconds: float, *, beside_release: bool) -> dict[str, bool]:
    claims = {}
    with written(hosts, seconds, *SMALL) as web:
        seen, rates, sizes = timed(web, "softstep", stage.softstep(seconds, *FLAGS), seconds)
        if beside_release:
            with released.command() as program:
                theirs, *_ = timed(web, released.COMMIT, stage.softstep(seconds, *FLAGS, program=program), seconds)
            gain = seen.rate / theirs.rate
            claims[f"at least {MIN_GAIN} times the release's pages a second ({gain:.2f})"] = gain >= MIN_GAIN
    sag, growth = rates[-1] / rates[0] - 1, sizes[-1] / sizes[1] - 1
    return claims | {
        f"at least {MIN_PAGES_PER_S} pages a second ({seen.rate:,.0f})": seen.rate >= MIN_PAGES_PER_S,
        f"the last quarter's rate is at most {MAX_SAG:.0%} below the first's ({sag:+.1%})": sag >= -MAX_SAG,
        f"its memory is within {MAX_GROWTH:.0%} of the second's ({growth:+.1%})": abs(growth) <= MAX_GROWTH,
        **seen.checks(),
    }


def run(options: Options) -> bool:
    stage.require()
    hosts, seconds, verdicts = options.hosts or HOSTS, options.seconds or SECONDS, Verdicts()
    wanted = options.only or ("softstep", "release", "lean")
    print(f"## {hosts:,} hosts over HTTPS\n\n{machine.describe()}; {nginx.describe()}\n")
    if "softstep" in wanted:
        with verdicts.part("Pages of 30 KB"):
            verdicts.give(endure(hosts, seconds, beside_release="release" in wanted))
    seconds = min(seconds, LARGE_SECONDS)
    with written(hosts, seconds, *LARGE) as web:
        if "softstep" in wanted:
            with verdicts.part("Pages of 240 KB"):
                show("softstep, two workers", crawl := stage.crawl(web, stage.softstep(seconds, *FLAGS), seconds))
                verdicts.give(crawl.seen.checks())
        if "lean" in wanted:
            with verdicts.part("Pages of 240 KB, by Scrapy"):
                if not options.peers.exists():
                    raise machine.CannotRun(f"{options.peers} is missing; `make bench` sets it up")
                show("Scrapy, lean", crawl := stage.crawl(web, stage.scrapy(options.peers, seconds), seconds))
                print(f"Host gaps: {crawl.seen.host_gaps}. Beyond the written pages: {crawl.seen.missing:,}.\n")
    return verdicts.held
