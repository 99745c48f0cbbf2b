"""Which pages need a browser?

One that has a script and next to no words does. Where a served menu or article may hide scripted content, only a
sample can tell. Pages of one *build* are sampled together: those of one URL pattern, with the same scripts and the same
empty places. A build has credit, which a rendering earns by adding words or links, and spends otherwise.
"""

import json
import re
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from typing import NamedTuple
from zlib import crc32

from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.steps.exchange import Body, Fetched
from softstep.model.states import Kind
from softstep.model.traps import pattern_of
from softstep.parse import shell
from softstep.parse.blocks import CODE, FURNITURE, content_of, count_words
from softstep.parse.html import Markup

_THIN_WORDS, _THIN_PARAGRAPHS = 60, 8
_EMPTY_PLACES = "div[id]:empty, section[id]:empty, ul[id]:empty, main:empty, tbody:empty"
_EARNED, _TRUSTED_CREDIT, _MOST_CREDIT = 2, 4, 12
_PAGES_BEFORE_MORE_SAMPLES = 256
"""From here on, each doubling of a host's pages allows one more sample of each look."""
_MOST_BUILDS = _MOST_ADDITIONS = 200
_WORDS_PER_NEW_WORD, _ENOUGH = 50, 8
_WORD = re.compile(r"\w+")
_DIGITS = re.compile(r"\d+")


class Call(IntEnum):
    """How sure it is that a page needs the browser."""

    NONE = 0
    SAMPLE = 1
    LIKELY = 2
    ORDERED = 3
    """It is rendered in any case, but has words of its own."""
    CERTAIN = 4


class Look(IntEnum):
    """Each has its own allowance of fruitless samples, so that a site's articles cannot use up those of its lists."""

    THIN = 0
    GAPPED = 1
    FULL = 2


_FRUITLESS_ALLOWED = {Look.THIN: 3, Look.GAPPED: 2, Look.FULL: 2}


class Build(NamedTuple):
    name: str
    look: Look


@dataclass
class _Record:
    """What a host's samples have shown. It is stored with the host, as JSON."""

    credit: dict[str, int] = field(default_factory=dict)
    fruitless: list[int] = field(default_factory=lambda: [0] * len(Look))
    additions: list[int] = field(default_factory=list)
    """The hashes of the words and links that scripts last added. A banner adds the same ones to every page."""

    @classmethod
    def of(cls, host: LeasedHost) -> "_Record":
        return cls(**json.loads(host.samples or "{}"))


def call_for(host: LeasedHost, page: Fetched, markup: Markup | None, mode: str) -> tuple[Call, Build | None]:
    """With its build, if the rendering is to be weighed as a sample. Leaves the markup as it is."""
    task, _, head, body, capture = page
    if not (markup and head.status == 200 and capture.kind is Kind.PAGE) or capture.truncated or capture.error:
        return Call.NONE, None
    was_rendered = task.earlier and task.earlier.rendering  # then it is again, so that like is compared with like
    if (was_rendered or mode != "off") and shell.needs_script(markup, body.data, body.charset):
        return Call.CERTAIN, None
    if was_rendered or mode == "always":
        return Call.ORDERED, None
    if mode != "auto" or not (build := _build_of(page, markup)):
        return Call.NONE, None
    record = _Record.of(host)
    if (credit := record.credit.get(build.name)) is not None:
        return Call.LIKELY if credit >= _TRUSTED_CREDIT else Call.SAMPLE if credit else Call.NONE, build
    allowed = _FRUITLESS_ALLOWED[build.look] + (host.pages // _PAGES_BEFORE_MORE_SAMPLES).bit_length()
    return Call.SAMPLE if record.fruitless[build.look] < allowed else Call.NONE, build


def weigh(host: LeasedHost, build: Build, served: Body, drawn: Body) -> bool:
    """Take a rendering into account. Returns whether it has gained anything."""
    record, (words, links), own_words = _Record.of(host), added(served, drawn), _own_words(served)
    hashes = [crc32(each.encode(errors="replace")) for each in sorted(words | links)]
    is_enough = len(words) + _ENOUGH * len(links) >= min(1 + own_words // _WORDS_PER_NEW_WORD, _ENOUGH)
    gained = is_enough and (len(words) > own_words or not set(record.additions).issuperset(hashes[:_MOST_ADDITIONS]))
    credit = record.credit.pop(build.name, 1 + (build.look is Look.THIN))
    record.credit[build.name] = min(credit + _EARNED, _MOST_CREDIT) if gained else max(credit - 1, 0)
    record.credit = dict(list(record.credit.items())[-_MOST_BUILDS:])
    record.fruitless[build.look] = max(record.fruitless[build.look] + (-1 if gained else 1), 0)
    record.additions = list(dict.fromkeys(hashes + record.additions))[:_MOST_ADDITIONS]
    host.note_samples(json.dumps(asdict(record), separators=(",", ":")))
    return gained


def added(served: Body, drawn: Body) -> tuple[set[str], set[str]]:
    """The words and the links that only the rendering has."""
    (words, links), (more_words, more_links) = _shown(served), _shown(drawn)
    return more_words - words, more_links - links


def _shown(body: Body) -> tuple[set[str], set[str]]:
    markup = Markup(body.data, body.charset)
    links = {href if "#/" in href or "#!" in href else href.partition("#")[0] for href in markup.hrefs}
    content = content_of(markup)
    words = set(_WORD.findall(" ".join(content.blocks).lower())) if content else set()
    return words, {href for href in links if href and not href.startswith("javascript:")}


def _own_words(body: Body) -> int:
    """Those outside its menus and its links."""
    if (tree := Markup(body.data, body.charset).tree) is None:
        return len(body.data)
    tree.remove(f"head, a, {CODE}, {FURNITURE}")
    return count_words(" ".join(tree.stripped_strings))


def _build_of(page: Fetched, markup: Markup) -> Build | None:
    """None if it has no script."""
    if markup.tree is None or not (scripts := markup.tree.select(shell.SCRIPTS)):
        return None
    sources = {(script.attr("src") or "").partition("?")[0].rpartition("/")[2] for script in scripts}
    places = {_DIGITS.sub("", place.attr("id") or place.tag) for place in markup.tree.select(_EMPTY_PLACES)}
    is_thin = len(markup.tree.select("p")) <= _THIN_PARAGRAPHS and _own_words(page.body) <= _THIN_WORDS
    look = Look.THIN if is_thin else Look.GAPPED if places else Look.FULL
    features = repr((pattern_of(page.url.path), sorted(sources), sorted(places), +look))
    return Build(f"{crc32(features.encode(errors='replace')):x}", look)
