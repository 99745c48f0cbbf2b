"""With a budget of a tenth of a web, how much of its true PageRank does each order collect?

The web is generated: host sizes and links follow power laws, and every page has prose of its own. The truth is
computed here from the whole graph, by code that the crawler does not share. What was fetched is read from the
server's log.
"""

import random
import sys
import tempfile
from itertools import accumulate
from pathlib import Path
from statistics import median

import numpy as np

from bench import machine
from bench.measure import measure
from bench.suites import Options
from softstep.lab.server import Request, Response, Server

PAGES, HOSTS, SEEDS = 20_000, 200, 5
LINKS, INNER_SHARE = 10, 0.7
LEAST_LEAD = 1.15
SOFTSTEP = str(Path(sys.executable).with_name("softstep"))
PACES = {"`--delay 0`": ["--delay", "0"], "`--delay 0 --rate 400`": ["--delay", "0", "--rate", "400"]}


class Web:
    def __init__(self, seed: int) -> None:
        dice = random.Random(seed)
        self.port = 0
        self.hosts = dice.choices(range(HOSTS), [1 / (n + 1) ** 0.8 for n in range(HOSTS)], k=PAGES)
        self.words = ["".join(dice.choices("etaoinshrdlucmfwyp", k=dice.randint(3, 9))) for _ in range(20_000)]
        appeal = [dice.paretovariate(1.3) for _ in range(PAGES)]
        members = [[page for page, host in enumerate(self.hosts) if host == each] for each in range(HOSTS)]
        near = [list(accumulate(appeal[page] for page in pages)) for pages in members]
        far = list(accumulate(appeal))
        self.links = []
        for page, host in enumerate(self.hosts):
            inner = sum(dice.random() < INNER_SHARE for _ in range(LINKS))
            targets = dice.choices(members[host], cum_weights=near[host], k=inner)
            targets += dice.choices(range(PAGES), cum_weights=far, k=LINKS - inner)
            self.links.append([target for target in dict.fromkeys(targets) if target != page])
        self.seeds = dice.sample(range(PAGES), SEEDS)

    def url(self, page: int) -> str:
        return f"http://site{self.hosts[page]}.test:{self.port}/story/{page}"

    def answer(self, request: Request) -> Response:
        if not request.target.startswith("/story/"):
            return Response(404)
        page = int(request.target.removeprefix("/story/"))
        dice = random.Random(page)
        text = "".join(f"<p>{' '.join(dice.choices(self.words, k=40))}.</p>" for _ in range(4))
        links = " ".join(f'<a href="{self.url(target)}">{self.words[target]}</a>' for target in self.links[page])
        return Response(body=f"<!doctype html><title>{self.words[page]}</title>{text}<nav>{links}</nav>".encode())

    def true_ranks(self) -> list[float]:
        sources, targets = np.array([(page, target) for page, links in enumerate(self.links) for target in links]).T
        degrees, rank = np.bincount(sources)[sources], np.full(PAGES, 1 / PAGES)
        for _ in range(100):
            rank = np.bincount(targets, 0.85 * rank[sources] / degrees, PAGES)
            rank += (1 - rank.sum()) / PAGES
        return list(rank)


def fetched(web: Web, words: list[str]) -> set[int]:
    with Server(web.answer) as server, tempfile.TemporaryDirectory() as scratch:
        web.port = server.port
        command = [SOFTSTEP, "crawl", *map(web.url, web.seeds), "--scope", "web", "--resolve", "*.test=127.0.0.1"]
        measure([*command, "--max-pages", str(PAGES // 10), *words], cwd=Path(scratch))
    return {int(hit.request.target.removeprefix("/story/")) for hit in server.log if hit.status == 200}


def run(options: Options) -> bool:
    print(f"## Priority\n\n{machine.describe()}\n")
    print(f"Share of true PageRank in {PAGES // 10:,} of {PAGES:,} pages on {HOSTS} hosts.\n")
    print("| Pace | `bfs` | `priority` | The best tenth |\n|---|---|---|---|")
    webs, held = [Web(seed) for seed in range(options.rounds)], True
    for pace, words in PACES.items():
        rounds = []
        for web in webs:
            rank = web.true_ranks()
            crawls = [fetched(web, [*words, "--order", order]) for order in ("bfs", "priority")]
            held &= all(len(pages) == PAGES // 10 for pages in crawls)
            rounds.append([*(sum(rank[page] for page in pages) for pages in crawls), sum(sorted(rank)[-PAGES // 10 :])])
        bfs, priority, best = map(median, zip(*rounds, strict=True))
        print(f"| {pace} | {bfs:.1%} | {priority:.1%} | {best:.1%} |")
        held &= priority >= LEAST_LEAD * bfs
    print(f"\nTarget, the whole budget spent and {LEAST_LEAD} times the share of `bfs`: {'met' if held else 'MISSED'}.")
    return held
