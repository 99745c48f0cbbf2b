"""How faithful is Markdown to its page? It is rendered by a CommonMark parser, and held against the page's content.

What the content is, is said here for each site, from its theme. The benchmark `corpus` uses this too.
"""

import re
from collections import Counter
from typing import NamedTuple

import lxml.html
from markdown_it import MarkdownIt

RENDER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
TARGETS = {
    "Words kept": 0.99,
    "Code blocks intact": 0.99,
    "Headings": 0.98,
    "Table rows": 0.97,
    "Words that are content": 0.95,
    "Pages that keep 90% of their words": 0.97,
}


class Truth(NamedTuple):
    application: str
    start: str
    content: str
    """XPath."""
    controls: str = "/.."
    """XPath of what is inside the content, but is there to be clicked or to number lines."""

    def of(self, body):
        page = lxml.html.fromstring(body)
        for control in page.xpath(self.controls):
            control.drop_tree()
        return page.xpath(self.content)


SITES = {
    "Python": Truth("apache", "/python/", "//div[@role='main']"),
    "PostgreSQL": Truth("apache", "/pg/", "//body/*[not(@class='navheader' or @class='navfooter')]"),
    "MediaWiki": Truth(
        "mediawiki",
        "/",
        "//h1[@id='firstHeading'] | //div[@id='mw-content-text']",
        "//*[@class='mw-editsection' or @class='mw-cite-backlink' or @class='printfooter'] | //select",
    ),
    "MkDocs": Truth("mkdocs", "/", "//article", "//td[@class='linenos']"),
}


def _words(*elements):
    texts = (text for each in elements for text in each.xpath(".//text()[not(ancestor::script or ancestor::style)]"))
    return Counter(word for text in texts for word in re.findall(r"[^\W_]+", text.lower()))


def _letters(element):
    return "".join(re.findall(r"[^\W_]+", element.text_content().lower()))


def _code(element):
    return "\n".join(line.rstrip() for line in element.text_content().strip("\n").split("\n")).strip()


_STRUCTURES = (
    ("Headings", ".//h1|.//h2|.//h3|.//h4", _letters),
    ("Code blocks intact", ".//pre[not(ancestor::table)]", _code),
    ("Table rows", ".//tr[count(td|th)>1]", _letters),
)


class Score:
    def __init__(self):
        self.pages, self._kept, self._all = 0, Counter(), Counter()

    def add(self, content, markdown):
        made = lxml.html.fromstring(f"<div>{RENDER(markdown or '')}</div>")
        want, got = _words(*content), _words(made)
        both = (want & got).total()
        self.pages += 1
        self._count("Words kept", both, want.total())
        self._count("Words that are content", both, got.total())
        self._count("Pages that keep 90% of their words", both >= 0.9 * want.total(), 1)
        for name, path, key in _STRUCTURES:
            want, got = (
                Counter(key(e) for part in content for e in part.xpath(path)),
                Counter(map(key, made.xpath(path))),
            )
            self._count(name, (want & got).total(), want.total())

    def _count(self, name, kept, of):
        self._kept[name] += kept
        self._all[name] += of

    def shares(self):
        return {name: self._kept[name] / self._all[name] for name in TARGETS if self._all[name]}

    def misses(self):
        return {name: share for name, share in self.shares().items() if share < TARGETS[name]}
