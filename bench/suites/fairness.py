"""Do ordinary hosts keep their rate beside a crowded address, a vast host, or hosts that are dead or slow?

200 hosts of the web of `hosts` are crawled with default manners, alone and then in each company, whose seeds come
first. Their rate is counted in the server's log, over a stretch that begins 20 s after the crawl's first request.
"""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench import evidence, machine, nginx, stage
from bench.suites import Options
from bench.verdicts import Verdicts
from bench.web import Web, places

HOSTS, SECONDS, WARM_UP_S = 200, 20, 20
CROWD_PER_HOST, QUEUED_PER_HOST = 100, 5000  # 20,000 and a million beside 200
SLOW_S = 5.0
MIN_SHARE = 0.9

Company = tuple[Web, dict[str, Any]]
"""The hosts that nginx serves beside the ordinary ones, and further arguments of `stage.crawl`."""


@contextmanager
def alone(web: Web) -> Iterator[Company]:
    yield replace(web, places={}), {}


@contextmanager
def crowd(web: Web) -> Iterator[Company]:
    hosts = CROWD_PER_HOST * len(web.places)
    # The address's gap lets few of them be asked at all.
    yield replace(web, places=places("crowd", hosts, block=2, per_address=hosts), each=3, page_bytes=0, closed=True), {}


@contextmanager
def vast(web: Web) -> Iterator[Company]:
    (host,) = place = places("vast", 1, block=3)
    yield replace(web, places=place), {"seeds": (web.url(host, n) for n in range(QUEUED_PER_HOST * len(web.places)))}


@contextmanager
def unwell(web: Web) -> Iterator[Company]:
    each = -(-len(web.places) // 6)
    refusing, silent, slow = (places(name, each, block=4 + n) for n, name in enumerate(("refusing", "silent", "slow")))
    dead = refusing | silent
    with ExitStack() as listeners:
        for address in silent.values():  # the kernel takes the connection, and nobody ever reads from it
            listeners.enter_context(socket.create_server((address, web.port)))
        latencies_s = dict.fromkeys(slow.values(), SLOW_S)
        yield replace(web, places=slow), {"seeds": map(web.url, dead), "unserved": dead, "latencies_s": latencies_s}


def steady_rate(web: Web, company: Company, warm_up_s: float, seconds: float) -> tuple[float, dict[str, bool]]:
    others, arguments = company
    others.write()
    length_s = warm_up_s + seconds + 3
    both = replace(web, places={**others.places, **web.places})
    cost, log, seen = stage.crawl(both, stage.softstep(length_s), length_s, **arguments)
    start = min(request.began for request in log)
    pages = [request for request in log if request.host in web.places and evidence.is_page(request)]
    rate = sum(0 <= page.ended - start - warm_up_s < seconds for page in pages) / seconds
    firsts = {page.host: page.ended - start for page in reversed(pages)}
    begun = f"{max(firsts.values()):.1f}" if len(firsts) == len(web.places) else "never"
    print("| Ordinary pages a second | Seconds until each had given one | Requests to others | CPU seconds | Peak MB |")
    print(
        f"{'|---' * 5}|\n| {rate:,.1f} | {begun} | {sum(request.host in others.places for request in log):,} ", end=""
    )
    print(f"| {cost.cpu_s:.1f} | {cost.peak_mb:.0f} |\n")
    if seen.span_s < warm_up_s + seconds:
        raise machine.CannotRun(f"requests ended after {seen.span_s:.0f} s, before the stretch that is counted did")
    return rate, seen.checks()


def run(options: Options) -> bool:
    stage.require()
    hosts, seconds, verdicts = options.hosts or HOSTS, options.seconds or SECONDS, Verdicts()
    warm_up_s, baseline = min(WARM_UP_S, 2 * seconds), 0.0
    print(f"## Fairness to {hosts:,} ordinary hosts\n\n{machine.describe()}; {nginx.describe()}\n")
    parts = {
        "Alone": alone,
        f"Beside {CROWD_PER_HOST * hosts:,} hosts on one address": crowd,
        f"Beside one host of {QUEUED_PER_HOST * hosts:,} queued URLs": vast,
        f"With a third of all hosts refusing, silent, or taking {SLOW_S:.0f} s": unwell,
    }
    with tempfile.TemporaryDirectory(prefix="bench-web-") as root:
        web = Web(Path(root), places("site", hosts), nginx.spare_port(), stage.reach(warm_up_s + seconds + 3))
        web.write()
        for title, gather in parts.items():
            with verdicts.part(title), gather(web) as company:
                rate, checks = steady_rate(web, company, warm_up_s, seconds)
                if gather is alone:
                    baseline = rate
                else:
                    share = rate / baseline if baseline else float("nan")
                    checks = {f"they keep {MIN_SHARE:.0%} of their rate ({share:.1%})": share >= MIN_SHARE, **checks}
                verdicts.give(checks)
    return verdicts.held
