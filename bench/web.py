"""What do the benchmarks of many hosts crawl?

A generated web. No two pages are alike, though all draw their paragraphs from one pool. Each has 60 links: 20 of
navigation, 29 to earlier pages of its site, 3 to other sites' home pages, and 8 that are new to the crawl. So a site
is a tree, and only its first pages are written: as many as a run can reach breadth first. A request beyond
them gets a 404, which costs the crawler a turn and does not count as a page.
"""

import random
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate
from multiprocessing import get_context
from pathlib import Path

from isal import igzip

LINKS, NAVIGATION, ABROAD, NEW = 60, 20, 3, 8
_WORDS, _PARAGRAPHS = 20_000, 20_000
_SECTIONS = ("news", "guides", "reviews", "people", "places", "shop", "help")
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} | {host}</title><meta name="description" content="{lead}">
<style>body{{margin:0;font:1rem/1.5 sans-serif}}.menu li{{display:inline-block}}.block{{padding:1rem 2rem}}</style>
<script>window.page={{"site":"{host}","title":"{title}"}};</script></head>
<body class="site"><header><nav aria-label="Main"><ul class="menu">{navigation}</ul></nav></header>
<main><article><h1>{title}</h1><p class="lead">{lead}</p>
{{}}</article><aside><ul class="related">{related}</ul></aside></main>
<footer><ul class="partners">{abroad}</ul></footer></body></html>
"""


@dataclass(frozen=True)
class Web:
    root: Path  # has a folder for each host
    places: Mapping[str, str]  # each host's address
    port: int
    each: int  # pages written for a host
    page_bytes: int = 30_000
    secure: bool = False  # HTTPS, and pages that are stored gzipped
    closed: bool = False  # no link leads beyond the written pages, so a crawl can finish

    def url(self, host: str, page: int = 0) -> str:
        return f"{'https' if self.secure else 'http'}://{host}:{self.port}{_path(page)}"

    def seeds(self) -> list[str]:
        return [self.url(host) for host in self.places]

    def write(self) -> None:
        _paragraphs()  # made once, before the processes part
        hosts = list(self.places)
        with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
            list(pool.map(partial(_write_sites, self), (hosts[at : at + 100] for at in range(0, len(hosts), 100))))


def places(name: str, hosts: int, *, block: int = 1, per_address: int = 1) -> dict[str, str]:
    """Hosts of a registered domain each, at addresses in 127.`block`.0.0/16."""
    spots = (divmod(n // per_address, 250) for n in range(hosts))
    return {f"www.{name}{n}.test": f"127.{block}.{high}.{low + 1}" for n, (high, low) in enumerate(spots)}


@cache
def _words() -> list[str]:
    chance, words = random.Random(0), dict[str, None]()
    while len(words) < _WORDS:
        syllables = range(chance.randint(2, 4))
        words["".join(chance.choice("bdfghklmnprstvz") + chance.choice("aeiou") for _ in syllables)] = None
    return sorted(words, key=len)


@cache
def _paragraphs() -> list[str]:
    chance, words = random.Random(1), _words()
    zipf = list(accumulate(1 / rank for rank in range(1, _WORDS + 1)))

    def text(length: int) -> str:
        return " ".join(chance.choices(words, cum_weights=zipf, k=length)).capitalize()

    return [
        f'<section class="block block-{n % 9}" data-part="{text(1)}"><div class="row"><h2 class="title">{text(4)}</h2>'
        f"<p>{text(25)}. {text(15)} <em>{text(2)}</em>. {text(chance.randint(15, 45))}.</p></div></section>\n"
        for n in range(_PARAGRAPHS)
    ]


def _path(page: int) -> str:
    if not page:
        return "/"
    words, (high, low) = _words(), divmod(page * 7919, _WORDS)
    return f"/{_SECTIONS[page % len(_SECTIONS)]}/{words[high % _WORDS]}-{words[low]}.html"


def _item(href: str, n: int) -> str:
    return f'<li class="item"><a href="{href}">{_words()[n * 31 % _WORDS]}</a></li>'


def _write_sites(web: Web, hosts: Sequence[str]) -> None:
    words, paragraphs = _words(), _paragraphs()
    paragraph_bytes = sum(map(len, paragraphs)) / len(paragraphs)
    paths = [_path(n) for n in range(NEW * web.each + 1)]
    items = [_item(path, n) for n, path in enumerate(paths)]
    homes = [_item(url, n) for n, url in enumerate(web.seeds())]
    if web.closed:
        del items[web.each :]
    for host in hosts:
        chance = random.Random(host)
        for folder in {path.rpartition("/")[0] for path in paths[: web.each]}:
            Path(f"{web.root}/{host}{folder}").mkdir(parents=True, exist_ok=True)
        Path(web.root, host, "robots.txt").write_text("User-agent: *\nDisallow: /admin/\nDisallow: /search\n")
        for n in range(web.each):
            new = items[NEW * n + 1 : NEW * (n + 1) + 1]
            # Not at random: pages of uneven rank would draw a crawl by priority beyond those that are written.
            earlier = [items[(n - back) % (n + 1)] for back in range(1, LINKS - NAVIGATION - ABROAD - len(new) + 1)]
            before, _, after = _PAGE.format(
                host=host,
                title=" ".join(chance.choices(words, k=5)),
                lead=" ".join(chance.choices(words, k=25)),
                navigation="".join((items[: min(NEW * n + 1, NAVIGATION)] * NAVIGATION)[:NAVIGATION]),
                related="".join(new + earlier),
                abroad="".join(chance.choices(homes, k=ABROAD)),
            ).partition("{}")
            room = round((web.page_bytes - len(before) - len(after)) / paragraph_bytes)
            body = "".join([before, *chance.choices(paragraphs, k=max(room, 1)), after]).encode()
            name = f"{web.root}/{host}{paths[n] if n else '/index.html'}"
            with open(name + ".gz" * web.secure, "wb", buffering=0) as file:
                file.write(igzip.compress(body, 1) if web.secure else body)
