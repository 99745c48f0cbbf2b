"""What does an HTML page link to, and what does it say of itself?

A page's tree can take a thousand times its bytes, so a large page is read as a stream of tokens instead.
"""

import re
from collections.abc import Iterator
from typing import cast

import turbohtml
from turbohtml import Document, Element, Token, TokenType

from softstep.parse.headers import refresh_target

MAX_TREE_BYTES = 3_000_000
MAX_TREE_TAGS = 40_000
MAX_LINKS = 100_000
MAX_TITLE_CHARS = 1000
FOLLOWED_RELATIONS = frozenset({"next", "prev", "previous", "canonical", "alternate"})

_SLICE_CHARS = 1 << 16
_TAGS = ("area", "base", "frame", "iframe", "link", "meta", "title")


class Markup:
    """Links are as the page wrote them, repeats included."""

    def __init__(self, body: bytes, charset: str | None, token: str = "") -> None:
        self.title: str | None = None
        self.base: str | None = None
        self.canonical: str | None = None
        self.directives: set[str] = set()
        """The words of meta robots that are for every robot or for `token`."""
        self.hrefs: list[str] = []
        self.encoding = "utf-8"
        self._robot_names = ("robots", token.lower())
        self._body, self._charset = body, charset
        self.tree: Document | None = None
        if len(body) < 2 * MAX_TREE_TAGS or (len(body) <= MAX_TREE_BYTES and body.count(b"<") <= MAX_TREE_TAGS):
            self._read_tree()
        else:
            self._read_tokens()
        self.links_cut = len(self.hrefs) > MAX_LINKS
        del self.hrefs[MAX_LINKS:]

    def _read_tree(self) -> None:
        self.tree = tree = _tree(self._body, self._charset)
        self.encoding = tree.encoding or "utf-8"
        self.hrefs = cast(list[str], tree.xpath("//a/@href"))
        for element in tree.iter_elements(_TAGS):
            tag = element.tag
            if tag != "title":
                self._note(tag, element)
            elif self.title is None and element.namespace is turbohtml.Namespace.HTML:
                self.title = _tidy(element.text)

    def _read_tokens(self) -> None:
        title: list[str] | None = None
        for token in self.tokens():
            if token.type is TokenType.START_TAG and len(self.hrefs) <= MAX_LINKS:
                tag = token.tag
                if tag == "a":
                    if (href := token.attr("href")) is not None:
                        self.hrefs.append(href)
                elif tag == "title":
                    title = [] if self.title is None else None
                elif tag in _TAGS:
                    self._note(tag, token)
            elif title is not None:
                if token.type is TokenType.TEXT:
                    title.append(token.data or "")
                else:
                    self.title, title = _tidy("".join(title)), None

    def tokens(self) -> Iterator[Token]:
        text, self.encoding = decode(self._body, self._charset)
        tokenizer = turbohtml.Tokenizer()
        for at in range(0, len(text), _SLICE_CHARS):
            yield from tokenizer.feed(text[at : at + _SLICE_CHARS])
        yield from tokenizer.close()

    def _note(self, tag: str, element: Element | Token) -> None:
        href = None
        if tag == "link":
            relations = (element.attr("rel") or "").lower().split()
            if not FOLLOWED_RELATIONS.isdisjoint(relations) and "stylesheet" not in relations:
                if "html" in (element.attr("type") or "html"):
                    href = element.attr("href")
                if "canonical" in relations and self.canonical is None:
                    self.canonical = href
        elif tag == "meta":
            if (element.attr("name") or "-").strip().lower() in self._robot_names:
                words = re.split(r"[\s,;]+", re.sub(r":\s+", ":", (element.attr("content") or "").lower()))
                self.directives.update(words)
            elif (element.attr("http-equiv") or "").strip().lower() == "refresh":
                href = refresh_target(element.attr("content") or "")
        elif tag == "base":
            if self.base is None:
                self.base = element.attr("href")
        else:
            href = element.attr("href" if tag == "area" else "src")
        if href is not None:
            self.hrefs.append(href)


def _tree(body: bytes, charset: str | None) -> Document:
    """BOM, then header, then meta, then a guess (HTML, 13.2.3.2)."""
    try:
        return turbohtml.parse(body, encoding=charset, detect_encoding=True, positions=False)
    except LookupError:
        return turbohtml.parse(body, detect_encoding=True, positions=False)


def decode(body: bytes, charset: str | None) -> tuple[str, str]:
    """A page's text and the name of its encoding, chosen as for a tree from the page's first part."""
    from turbohtml import detect

    start = body[: 2 * MAX_TREE_TAGS]
    if len(start) < len(body):  # end the sample between characters
        start = start[: start.rfind(b">") + 1] or start
    encoding = _tree(start, charset).encoding or "utf-8"
    if start.isascii() and not charset and b"charset" not in start.lower() and not body.isascii():
        encoding = (detect.detect(body).encoding or encoding).removesuffix("-SIG")
    return detect.native_decode(body, encoding).removeprefix("\ufeff"), encoding  # type: ignore[attr-defined]


def _tidy(text: str) -> str:
    return " ".join(text[: 10 * MAX_TITLE_CHARS].split())[:MAX_TITLE_CHARS]
