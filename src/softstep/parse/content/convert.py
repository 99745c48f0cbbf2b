"""Writes a page's content as Markdown and as plain text. Text from the page never becomes markup."""

import re
from functools import lru_cache
from typing import NamedTuple

from turbohtml import Element, Markdown, Text

from softstep.model.url import parse_url
from softstep.parse.content import code, controls, formulas, tables
from softstep.parse.content.polish import polished

_MAX_ADDRESS_CHARS = 2000
_MAX_NESTING = 8
_TOO_NESTED = " ".join([":is(ul, ol, blockquote)"] * (_MAX_NESTING + 1))
_SOURCES = ("data-src", "data-lazy-src", "data-original", "src")
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_USUAL_BYTES = bytes([*b"\t\n\r", *range(0x20, 0x7F)])
_SAFE_SCHEMES = ("mailto:", "tel:", "ftp:")
_OPTIONS = Markdown(
    tables=Markdown.Tables(cell_blocks="text"),
    converters={
        formulas.TAG: lambda element, _: element.text.replace("|", "\\|") if element.closest("table") else element.text,
        tables.LINE: lambda _, inner: f"{inner}<br>",
        "sup": lambda _, inner: f"<sup>{inner}</sup>" if inner.strip() else inner,
        "sub": lambda _, inner: f"<sub>{inner}</sub>" if inner.strip() else inner,
    },
)


class Written(NamedTuple):
    markdown: str
    text: str


def without_controls(text: str) -> str:
    """Few texts have any, and it is far quicker to look for them once plain ASCII is out of the way."""
    rare = text.encode(errors="surrogatepass").translate(None, _USUAL_BYTES)
    return _CONTROLS.sub("", text) if _CONTROLS.search(rare.decode(errors="surrogatepass")) else text


def write(root: Element, base: str, encoding: str) -> Written:
    """Uses up the tree. Links become absolute."""
    for step in (formulas.tidy, code.tidy, controls.tidy, tables.tidy):
        step(root)
    _tidy_pictures(root, base, encoding)
    _tidy_links(root, base, encoding)
    _tidy_blocks(root)
    markdown = root.to_markdown(_OPTIONS)
    root.remove(f"{controls.RUBY}, img")
    formulas.spell_scripts(root)
    tables.spell_rows(root)
    for block in list(root.iter_elements(("blockquote", "dl", "dt", "dd", "hr"))):
        block.tag = "div"
    for first in root.select("li > :is(p, div):first-child, li > div:first-child > :is(p, div):first-child"):
        if not (first.previous_sibling and first.previous_sibling.text.strip()):  # or its bullet would stand alone
            first.tag = "span"
    text = without_controls(root.to_text().strip("\n"))
    return Written(polished(without_controls(markdown), text), text)


def _address(written: str | None, base: str, encoding: str) -> str | None:
    written = (written or "").strip()
    if not written or len(written) > _MAX_ADDRESS_CHARS:
        return None
    if written.lower().startswith(_SAFE_SCHEMES):
        return written
    place, mark, fragment = written.partition("#")
    is_path = place[:1].isalnum() or place.startswith((".", "/"))
    href = _resolved(place, base.partition("?")[0].rpartition("/")[0] + "/" if is_path else base, encoding)
    return href and f"{href}{mark}{fragment}"


@lru_cache(maxsize=5000)
def _resolved(place: str, base: str, encoding: str) -> str | None:
    """The pages of one folder link to much the same places."""
    url = parse_url(place, base, encoding)
    return url and url.href


def _tidy_pictures(root: Element, base: str, encoding: str) -> None:
    for picture in root.select("img"):
        sources = (_address(picture.attr(name), base, encoding) for name in _SOURCES)
        first_of_set = (picture.attr("srcset") or picture.attr("data-srcset") or "").strip().partition(" ")[0]
        source, alt = next(filter(None, sources), None) or _address(first_of_set, base, encoding), picture.attr("alt")
        if {picture.attr("width"), picture.attr("height")} & {"0", "1"}:
            picture.extract()
        elif source:
            picture.replace_with(Element("img", {"src": source, "alt": " ".join((alt or "").split())}))
        else:
            picture.replace_with(Text(alt or ""))


def _tidy_links(root: Element, base: str, encoding: str) -> None:
    places = dict[str, str | None]()
    for link in root.select("a[href]"):
        place, mark, fragment = (link.attr("href") or "").partition("#")
        if place not in places:
            places[place] = _address(place or base, base, encoding)
        if (address := places[place]) and len(fragment) <= _MAX_ADDRESS_CHARS:
            link.attrs["href"] = f"{address}{mark}{fragment}"
        else:
            link.tag = "span"
    for link in root.select("a[title]"):
        del link.attrs["title"]
    for link in root.select("a[href]:has(h1, h2, h3, h4, h5, h6, pre, table)"):  # a card, whose heading is to link
        if heading := link.select_one("h1, h2, h3, h4, h5, h6"):
            heading.wrap_children(Element("a", {"href": link.attr("href")}))
        link.tag = "div"


def _tidy_blocks(root: Element) -> None:
    for line in root.select("span.structfield, span.variant"):  # rustdoc's, which its style sheet makes blocks
        line.tag = "p"
    for term in root.select("dt, summary"):
        link = term.select_one("a[href]")
        is_entry = link is not None and link.text.strip() == term.text.strip()  # of a table of contents
        if not (is_entry or term.select_one("strong, b, h1, h2, h3, h4, h5, h6, pre, p, div")):
            term.strip_tags("em, i, var")
            term.wrap_children(Element("strong"))
    for part in root.select("code :is(a, b, strong, em, i)"):
        part.tag = "span"
    for deep in root.select(_TOO_NESTED):  # each level would indent every line once more
        for part in (deep, *deep.select(":scope > li")):
            part.tag = "div"
