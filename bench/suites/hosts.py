"""What does a page cost one worker on 2,000 hosts, with default manners and every default feature?

Each host has its own registered domain and address, is looked up in DNS, and waits 50 ms before each answer. Pages are
distinct, of 30 KB and 60 links: mostly navigation and known pages of the same site, 3 to other hosts, and 8 new to the
crawl. All exist, as far as the run gets breadth first. Pages, gaps and repeats come from the server's log. CPU is the
whole command's, start-up included.
"""

import tempfile
from pathlib import Path

from bench import machine, nginx, stage
from bench.suites import Options
from bench.verdicts import Verdicts
from bench.web import Web, places

HOSTS, SECONDS = 2000, 45
MIN_PAGES_PER_CPU_S, MAX_PEAK_MB = 600, 600
OPEN_FILES = 1024


def judge(web: Web, seconds: float, wrapper: list[str]) -> dict[str, bool]:
    cost, _, seen = stage.crawl(web, lambda dns: [*wrapper, *stage.softstep(seconds)(dns)], seconds)
    rate = seen.pages / cost.cpu_s
    print(f"| Pages | Seconds | Pages a second | CPU seconds | Pages per CPU-second | Peak MB |\n{'|---' * 6}|")
    print(f"| {seen.pages:,} | {seen.span_s:.0f} | {seen.rate:,.0f} | {cost.cpu_s:.1f} | {rate:,.0f} ", end="")
    print(f"| {cost.peak_mb:.0f} |\n")
    return {
        f"at least {MIN_PAGES_PER_CPU_S} pages per CPU-second ({rate:,.0f})": rate >= MIN_PAGES_PER_CPU_S,
        f"under {MAX_PEAK_MB} MB ({cost.peak_mb:.0f})": cost.peak_mb < MAX_PEAK_MB,
        **seen.checks(),
    }


def run(options: Options) -> bool:
    stage.require()
    hosts, seconds, verdicts = options.hosts or HOSTS, options.seconds or SECONDS, Verdicts()
    print(f"## {hosts:,} hosts, one worker\n\n{machine.describe()}; {nginx.describe()}\n")
    with tempfile.TemporaryDirectory(prefix="bench-web-") as root:
        web = Web(Path(root), places("site", hosts), nginx.spare_port(), stage.reach(seconds))
        web.write()
        with verdicts.part("With this machine's limit on open files"):
            verdicts.give(judge(web, seconds, []))
        with verdicts.part(f"With a soft limit of {OPEN_FILES:,} open files"):
            verdicts.give(judge(web, round(seconds * 2 / 3, 1), ["prlimit", f"--nofile={OPEN_FILES}:"]))
    return verdicts.held
