"""What does a rendered page cost, beside Crawlee's Playwright crawler on the same browser?

The site is the tests' React shop, with more items. A browser's processes are not all waited for by their parents, so
CPU is what the whole machine used meanwhile, with nginx's small share left in for both.
"""

import json
import os
import shutil
import statistics
import tempfile
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from bench import machine, nginx, processes
from bench.evidence import CLOCK_S
from bench.measure import measure
from bench.suites import Options, manuals
from bench.verdicts import Verdicts
from softstep import open_crawl

SHOP = Path(os.environ.get("APPS", Path(__file__).parents[2] / ".apps"), "react/site")
BROWSER = "chromium-headless-shell"
ITEMS = 100
DELAY_S = 0.1
MOST_OF_CRAWLEES = 0.6
_SERVER = """
types { text/html html; text/css css; text/javascript js; application/json json; image/svg+xml svg; }
add_header Cache-Control max-age=600;
location = /robots.txt { return 404; }
location / { try_files $uri /index.html; }
"""


class Result(NamedTuple):
    whole_pages: int
    requests: int
    least_gap_s: float
    cpu_ms: float
    """For a page."""
    seconds: float


def busy_s() -> float:
    user, nice, system, _, _, interrupts, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + interrupts + soft) / processes.TICKS_PER_S


def stock(root: Path) -> None:
    shutil.copytree(SHOP, root)
    items = [{"id": n, "name": f"Item {n}", "maker": n % 4} for n in range(ITEMS)]
    (root / "api/items.json").write_text(json.dumps(items))
    for item in items:
        text = f"mark{item['id']}x " + "Some words about the item. " * 60
        (root / f"api/items/{item['id']}.json").write_text(json.dumps(item | {"text": text}))


def crawl(command: Sequence[str], texts: Callable[[Path], list[str]], root: Path) -> Result:
    with tempfile.TemporaryDirectory(prefix="bench-") as name:
        with nginx.serve(root, _SERVER) as site:
            began = busy_s()
            measure([*command, site.url], cwd=Path(name))
            cpu_s = busy_s() - began
        found = texts(Path(name))
    whole = sum(any(f"mark{n}x" in text and f"maker{n % 4}x" in text for text in found) for n in range(ITEMS))
    log = sorted(site.requests, key=lambda request: request.began)
    least_gap_s = min(later.began - earlier.ended for earlier, later in pairwise(log))
    return Result(whole, len(log), max(least_gap_s, 0), 1000 * cpu_s / (ITEMS + 1), log[-1].ended - log[0].began)


def run(options: Options) -> bool:
    machine.require({"nginx-light": "nginx", BROWSER: BROWSER})
    if not (SHOP.is_dir() and machine.isolated()):
        raise machine.CannotRun("rendering needs a network namespace, and the shop that `make .apps/.built` builds")
    browser, peer = machine.program(BROWSER) or "", str(Path(__file__).parents[1] / "peers/crawlee_crawl.py")
    ours = [manuals.SOFTSTEP, "crawl", "-o", "shop.crawl", "--render", "auto", "--delay", str(DELAY_S)]
    contestants: dict[str, tuple[list[str], Callable[[Path], list[str]]]] = {
        "softstep": (ours, lambda at: [row["text"] for row in open_crawl(at / "shop.crawl").pages(fields="text")]),
        "Crawlee": ([str(options.peers), peer, browser], lambda at: (at / "pages.jsonl").read_text().splitlines()),
    }
    results: dict[str, list[Result]] = {name: [] for name in contestants}
    with tempfile.TemporaryDirectory(prefix="bench-") as name:
        stock(root := Path(name, "shop"))
        for _ in range(options.rounds):
            for label, (command, texts) in contestants.items():
                results[label].append(crawl(command, texts, root))
    print(
        f"## A React shop of {ITEMS + 1} pages\n\n{machine.describe()}; {BROWSER} {machine.debian_version(BROWSER)}\n"
    )
    print(
        "| Crawler | Whole items | Requests | Smallest gap, ms | CPU a page, ms | Seconds |\n|---|--:|--:|--:|--:|--:|"
    )
    medians = {label: Result(*map(statistics.median, zip(*runs, strict=True))) for label, runs in results.items()}
    for label, each in medians.items():
        gap_ms = 1000 * min(run.least_gap_s for run in results[label])
        figures = (each.whole_pages, each.requests, gap_ms, each.cpu_ms, each.seconds)
        print(f"| {label} | {' | '.join(f'{figure:.0f}' for figure in figures)} |")
    share, verdicts = medians["softstep"].cpu_ms / medians["Crawlee"].cpu_ms, Verdicts()
    print()
    verdicts.give(
        {
            f"at most {MOST_OF_CRAWLEES} of Crawlee's CPU for a page ({share:.2f})": share <= MOST_OF_CRAWLEES,
            "every item is whole": all(run.whole_pages == ITEMS for run in results["softstep"]),
            "no gap broken": all(run.least_gap_s >= DELAY_S - CLOCK_S for run in results["softstep"]),
        }
    )
    return verdicts.held
