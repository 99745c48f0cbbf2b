"""How faithful is the Markdown of four real sites, beside trafilatura's? And what do export, search and report cost?

Every clean page that has a content element is scored, by tests/fidelity.py. A cost is a ratio to the crawl's own CPU.
"""

import shutil
import sys
import tempfile
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from statistics import median
from unittest import SkipTest

import trafilatura

from bench import machine, nginx
from bench.measure import measure
from bench.suites import Options
from bench.suites.manuals import MANUALS, SOFTSTEP, contestants
from softstep import open_crawl
from tests.fidelity import SITES, TARGETS, Score, Truth
from tests.real_sites import serving

MAX_RATIO = 3
READERS = {
    "Markdown export": [["export", "--format", "markdown", "-o", "corpus"]],
    "First `search` and `report`": [["search", "vacuum"], ["report", "-o", "report.html"]],
}


def score(truth: Truth, home: Path) -> tuple[Score, Score]:
    try:
        with serving(truth.application) as site:
            flags = ["-o", "site.crawl", "--delay", "0", "--scope", "prefix"]
            measure([SOFTSTEP, "crawl", site.url(truth.start), *flags], cwd=home)
    except SkipTest as reason:
        raise machine.CannotRun(str(reason)) from None
    crawl, ours, theirs = open_crawl(home / "site.crawl"), Score(), Score()
    for page in crawl.pages(fields="url,markdown", clean=True):
        if page["markdown"] is not None and (content := truth.of(body := crawl.body(page["url"]))):
            ours.add(content, page["markdown"])
            options = {"include_comments": False, "include_formatting": True, "include_links": True}
            theirs.add(content, trafilatura.extract(body, page["url"], output_format="markdown", **options))
    return ours, theirs


def costs(options: Options) -> dict[str, float]:
    """CPU seconds for the two manuals. Each reader starts from a crawl that nothing has read."""
    spent, command = defaultdict(float), contestants(options.peers)["softstep"].command
    for root in MANUALS.values():
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            home = Path(folder)
            with nginx.serve(root) as site:
                spent["The crawl"] += measure([*command, site.url + "index.html"], cwd=home).cpu_s
            for number, (label, commands) in enumerate(READERS.items()):
                copy = shutil.copytree(home / "site.crawl", home / f"{number}.crawl")
                for name, *words in commands:
                    spent[label] += measure([SOFTSTEP, name, str(copy), *words], cwd=home).cpu_s
    print({label: round(each, 2) for label, each in spent.items()}, file=sys.stderr)
    return spent


def run(options: Options) -> bool:
    machine.require({"nginx-light": "nginx"} | {name: root / "index.html" for name, root in MANUALS.items()})
    rounds, scores = [costs(options) for _ in range(options.rounds)], {}
    for name, truth in SITES.items():
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            scores[name] = score(truth, Path(folder))
    print(f"## A corpus\n\n- Machine: {machine.describe()}")
    print(f"- In each cell: softstep / trafilatura {version('trafilatura')} alone.\n")
    print(f"| Measure | Target | {' | '.join(scores)} |\n|---|--:|{'--:|' * len(scores)}")
    print(f"| Pages | | {' | '.join(f'{ours.pages:,}' for ours, _ in scores.values())} |")
    for measured, target in TARGETS.items():
        cells = (
            " / ".join(f"{each.shares()[measured]:.1%}" if measured in each.shares() else "-" for each in pair)
            for pair in scores.values()
        )
        print(f"| {measured} | {target:.0%} | {' | '.join(cells)} |")
    claims = {f"every target on {name}": ours.pages and not ours.misses() for name, (ours, _) in scores.items()}
    for label in READERS:
        ratio = median(spent[label] / spent["The crawl"] for spent in rounds)
        claims[f"{label}: at most {MAX_RATIO} times the crawl's CPU on the two manuals ({ratio:.2f})"] = (
            ratio <= MAX_RATIO
        )
    print()
    for claim, holds in claims.items():
        print(f"- {'Holds' if holds else '**Fails**'}: {claim}")
    return all(claims.values())
