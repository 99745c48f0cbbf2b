"""What does an HTML page link to, and what does it say of itself?

A page's tree can take a thousand times its bytes, so a large page is read as a stream of tokens instead.
"""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple, cast

import turbohtml
from turbohtml import Document, Element, Token, TokenType

from softstep.parse.css import MAX_LINKS as MAX_LINKS
from softstep.parse.css import is_file, srcset_references, style_references
from softstep.parse.headers import refresh_target

MAX_TREE_BYTES = 3_000_000
MAX_TREE_TAGS = 40_000
MAX_FEEDS = 100
MAX_TITLE_CHARS = 1000
FOLLOWED_RELATIONS = frozenset(
    {"next", "prev", "previous", "canonical", "alternate", "search", "index", "contents", "up", "first", "last", "help"}
)

MAX_ATTRIBUTES = 200_000
"""Of one tag, on a large page."""

_MAX_COPIED_CHARS = 1 << 24
_RAW_TEXT = frozenset({"script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes"})
_SLICE_CHARS = 1 << 16
_TAGS = ("area", "base", "frame", "iframe", "link", "meta")
_UNFOLLOWED = frozenset({"stylesheet", "icon", "shortcut icon", "preload", "preconnect", "dns-prefetch", None})
"""The commonest, to be passed over quickly."""
_STREAMED = frozenset({"a", *_TAGS})
_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/rdf+xml")
_ASSET_RELATIONS = frozenset(
    {"stylesheet", "icon", "apple-touch-icon", "apple-touch-icon-precomposed", "mask-icon", "preload", "modulepreload"}
    | {"manifest"}
)
_SVG_LINK = ("href", "xlink:href")
_LAZY = ("data-src", "data-srcset", "data-lazy-src", "data-lazy-srcset", "data-original", "data-lazy")
"""Where the usual scripts keep a picture's address until it is scrolled to."""
_LAZY_BACKGROUNDS = ("data-bg", "data-background", "data-background-image")
_ASSET_ATTRIBUTES = {
    "script": ("src", *_SVG_LINK),
    **dict.fromkeys(("img", "source"), ("src", "srcset", *_LAZY)),
    "image": ("src", *_SVG_LINK),
    **dict.fromkeys(("use", "feimage"), _SVG_LINK),
    "video": ("src", "poster", "data-poster", *_LAZY),
    **dict.fromkeys(("audio", "track", "embed", "input"), ("src", "data-src")),
    "object": ("data",),
    "link": ("href", "imagesrcset"),
    **dict.fromkeys(("body", "table", "td", "th"), ("background",)),
}
_XHTML = b"http://www.w3.org/1999/xhtml"
_PROLOG_BYTES = 16_384
_SWALLOWING = ("script", "style", "title", "textarea", "iframe", "noscript", "noframes", "template", "select")
_SELF_CLOSED = re.compile(rb"<(%s)(\s[^<>]{0,2000})?/>" % "|".join(_SWALLOWING).encode())
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_START_TAG = TokenType.START_TAG
_SMALL_BYTES = 3 * MAX_TREE_TAGS
"""Too few for too many tags."""


class Markup:
    """Links are as the page wrote them, repeats included."""

    def __init__(self, body: bytes, charset: str | None, token: str = "", assets: bool = False) -> None:
        self.title: str | None = None
        self.base: str | None = None
        self.canonical: str | None = None
        self.refresh: str | None = None
        """Where it sends its reader on to."""
        self.directives: set[str] = set()
        """The words of meta robots that are for every robot or for `token`."""
        self.reservations: set[str] = set()
        """The values of meta tdm-reservation."""
        self.hrefs: list[str] = []
        self.feeds: list[str] = []
        self.assets: list[str] = []
        """What a browser would load to show the page. Empty unless asked for."""
        self.stylesheets: list[str] = []
        """Those of the assets."""
        self._wants_assets = assets
        self.encoding = "utf-8"
        self._robot_names = ("robots", token.lower())
        self._body, self._charset = body, charset
        self.tree: Document | None = None
        if _fits_a_tree(body):
            self._read_tree()
        else:
            self._read_head(_tree(_excerpt(body), charset))
            self._read_tokens()
        self.links_cut = len(self.hrefs) > MAX_LINKS
        del self.hrefs[MAX_LINKS:]

    def source(self) -> str:
        """The text that `decode` gives, without parsing the page again."""
        return _text(self._body, self.encoding)

    def nofollow_hrefs(self) -> list[str]:
        if self.tree is None or b"nofollow" not in self._body:
            return []
        return [anchor.attr("href") or "" for anchor in self.tree.select("a[rel~=nofollow i][href]")]

    def _read_head(self, tree: Document) -> None:
        self.encoding, self.title = tree.encoding or "utf-8", _title(tree)

    def _read_tree(self) -> None:
        tree = _tree(self._body, self._charset)
        self._read_head(tree)
        hrefs = _hrefs(tree, len(self._body))
        if hrefs is None or (self._wants_assets and _has_inflated_styles(tree, 2 * len(self._body))):
            del tree
            self._read_tokens()
            return
        self.tree, self.hrefs = tree, hrefs
        has_shadow = has_drawing = False
        for element in tree.iter_elements((*_TAGS, "svg", "template")):
            if (tag := element.tag) in ("svg", "template"):
                has_shadow, has_drawing = (
                    has_shadow or bool(element.attr("shadowrootmode")),
                    has_drawing or tag == "svg",
                )
            elif tag != "link" or element.attr("rel") not in _UNFOLLOWED:
                self._note(tag, element)
        if self._wants_assets:
            for element in tree.iter_elements():
                self._note_assets(element.tag, element)
                if element.tag == "style":
                    self._add_assets(style_references(element.text))
        if has_shadow:  # the parser puts such content in a tree of its own
            self.hrefs, self.assets = [], []
            self._read_tokens()
        elif has_drawing:
            drawn = (anchor for drawing in tree.iter_elements("svg") for anchor in drawing.iter_elements("a"))
            self.hrefs += filter(None, (anchor.attr("xlink:href") for anchor in islice(drawn, MAX_LINKS)))

    def _read_tokens(self) -> None:
        # The tokenizer takes what is inside noscript for text, as a browser with scripts does. We run none.
        slices = token_slices(re.sub(r"<(?i:noscript)(?=[\s/>])", "<span", self.source()))
        for tokens in self._noting_assets(slices) if self._wants_assets else slices:
            for token in [token for token in tokens if token.tag in _STREAMED and token.type is _START_TAG]:
                if token.tag != "a":
                    self._note(token.tag or "", token)
                elif (href := token.attr("href") or token.attr("xlink:href")) is not None:
                    self.hrefs.append(href)
            if len(self.hrefs) > MAX_LINKS:
                return

    def _noting_assets(self, slices: Iterator[list[Token]]) -> Iterator[list[Token]]:
        style: list[str] | None = None
        for tokens in slices:
            for token in tokens:
                if style is not None:
                    if token.type is TokenType.TEXT:
                        style.append(token.data or "")
                        continue
                    self._add_assets(style_references("".join(style)))
                    style = None
                if token.type is _START_TAG:
                    self._note_assets(token.tag or "", token)
                    style = [] if token.tag == "style" else None
            yield tokens
        self._add_assets(style_references("".join(style or ())))

    def _note_assets(self, tag: str, element: Element | Token) -> None:
        self._add_assets(_assets(tag.lower(), element))
        if tag == "link" and "stylesheet" in (element.attr("rel") or "").lower() and len(self.stylesheets) < MAX_FEEDS:
            self.stylesheets.append(element.attr("href") or "")

    def _add_assets(self, references: Iterator[str]) -> None:
        self.assets += islice(filter(is_file, references), MAX_LINKS - len(self.assets))

    def _note(self, tag: str, element: Element | Token) -> None:
        href = None
        if tag == "link":
            relations = (element.attr("rel") or "").lower().split()
            if not FOLLOWED_RELATIONS.isdisjoint(relations) and "stylesheet" not in relations:
                media_type = (element.attr("type") or "html").strip().lower()
                if "html" in media_type:
                    href = element.attr("href")
                elif media_type.startswith(_FEED_TYPES) and "alternate" in relations and len(self.feeds) < MAX_FEEDS:
                    self.feeds += filter(None, [element.attr("href")])
                if "canonical" in relations and self.canonical is None:
                    self.canonical = href
        elif tag == "meta":
            if (name := (element.attr("name") or "-").strip().lower()) in self._robot_names:
                words = re.split(r"[\s,;]+", re.sub(r":\s+", ":", (element.attr("content") or "").lower()))
                self.directives.update(words)
            elif name == "tdm-reservation":
                self.reservations.add(element.attr("content") or "")
            elif (element.attr("http-equiv") or "").strip().lower() == "refresh":
                href = refresh_target(element.attr("content") or "")
                self.refresh = self.refresh or href
        elif tag == "base":
            if self.base is None:
                self.base = element.attr("href")
        elif tag == "iframe" and (inner := element.attr("srcdoc")) and "srcdoc" not in inner:
            shown = Markup(inner.encode(errors="replace"), "utf-8", assets=self._wants_assets)
            self.hrefs += shown.hrefs
            self._add_assets(iter(shown.assets))
        else:
            href = element.attr("href") if tag == "area" else element.attr("src") or element.attr("data-src")
        if href is not None:
            self.hrefs.append(href)


def _hrefs(tree: Document, page_bytes: int) -> list[str] | None:
    """None if they are inflated: a formatting tag left open is copied into every later block, with its attributes."""
    anchors, hrefs = tree.iter_elements("a"), list[str]()
    room, step = _MAX_COPIED_CHARS, _MAX_COPIED_CHARS // (page_bytes + 1)
    while some := [anchor.attr("href") for anchor in islice(anchors, step)]:
        found = [href for href in some if href is not None] if None in some else cast(list[str], some)
        hrefs += found
        if len(some) == step and ((room := room - sum(map(len, found))) < 0 or len(hrefs) > 2 * MAX_TREE_TAGS):
            return None
    return hrefs


def _has_inflated_styles(tree: Document, room: int) -> bool:
    for count, element in enumerate(tree.iter_elements()):
        room -= len(element.attr("style") or "")
        if room < 0 or count > 2 * MAX_TREE_TAGS:
            return True
    return False


def _assets(tag: str, element: Element | Token) -> Iterator[str]:
    if (style := element.attr("style")) and "(" in style:
        yield from style_references(style)
    if tag == "link" and _ASSET_RELATIONS.isdisjoint((element.attr("rel") or "").lower().split()):
        return
    if tag == "input" and (element.attr("type") or "").lower() != "image":
        return
    for name in _ASSET_ATTRIBUTES.get(tag, _LAZY_BACKGROUNDS):
        if (value := element.attr(name)) and not value.startswith("#"):
            if name in _LAZY_BACKGROUNDS:  # which may also name a colour
                yield from style_references(value) if "url(" in value else [value.strip()] * ("/" in value)
            else:
                yield from srcset_references(value) if name.endswith("srcset") else [value.strip()]


def _fits_a_tree(body: bytes) -> bool:
    return len(body) <= _SMALL_BYTES or (len(body) <= MAX_TREE_BYTES and body.count(b"<") <= MAX_TREE_TAGS)


def parse_tree(body: bytes, charset: str | None) -> Document:
    """Of a page of any size, in the encoding in which the crawl read it."""
    return _tree(body, charset if _fits_a_tree(body) else _tree(_excerpt(body), charset).encoding)


def _tree(body: bytes, charset: str | None) -> Document:
    """The parser alone chooses the encoding: by BOM, then header, then meta, then a guess (HTML, 13.2.3.2)."""
    tree = _parsed(body, charset)
    if _XHTML in body[:_PROLOG_BYTES] and any(map(_may_have_swallowed, tree.iter_elements(_SWALLOWING))):
        return tree if (closed := _closed(body)) == body else _parsed(closed, charset)
    return tree


def _may_have_swallowed(element: Element) -> bool:
    return element.tag not in _RAW_TEXT or "</" in element.text


def _parsed(body: bytes, charset: str | None) -> Document:
    parse = partial(turbohtml.parse, body, detect_encoding=True, positions=False, allow_declarative_shadow_roots=False)
    try:
        return parse(encoding=charset)
    except LookupError:  # an unknown label counts as none
        return parse()


def _closed(body: bytes) -> bytes:
    """In XHTML `<script/>` is a whole element, where in HTML it would take the rest of the page for its text."""
    return _SELF_CLOSED.sub(rb"<\1\2></\1>", body) if _XHTML in body[:_PROLOG_BYTES] else body


class _Source(NamedTuple):
    encoding: str


def decode(body: bytes, charset: str | None) -> tuple[str, _Source]:
    """A page's text, in the encoding of its tree, and that encoding."""
    encoding = _tree(body if _fits_a_tree(body) else _excerpt(body), charset).encoding or "utf-8"
    return _text(body, encoding), _Source(encoding)


def _text(body: bytes, encoding: str) -> str:
    from turbohtml import detect

    text: str = detect.native_decode(_closed(body), encoding)  # type: ignore[attr-defined]
    return text.removeprefix("\ufeff")


def _excerpt(body: bytes) -> bytes:
    """As much of a large page as the parser may have: its start, and the next text that is not all ASCII."""
    start = _part(body, 0)
    later = _NOT_ASCII.search(body, len(start))
    return start + _part(body, later.start()).replace(b"<", b" ") if later else start


def _part(body: bytes, at: int) -> bytes:
    part = body[at : at + _SMALL_BYTES]
    return part[: max(map(part.rfind, b"> \n")) + 1] or part  # to end between characters


def token_slices(text: str) -> Iterator[list[Token]]:
    tokenizer = turbohtml.Tokenizer()
    separators, in_raw_text = 0, False
    for at in range(0, len(text), _SLICE_CHARS):
        part = text[at : at + _SLICE_CHARS]
        if tokens := list(tokenizer.feed(part)):
            separators, in_raw_text = 0, tokens[-1].type is _START_TAG and tokens[-1].tag in _RAW_TEXT
            yield tokens
        elif not in_raw_text:
            # An attribute takes far more memory than its bytes, so a tag that has too many is given up.
            separators += sum(map(part.count, " \t\r\n\f/\"'"))
            if separators > MAX_ATTRIBUTES:
                yield list(tokenizer.close())
                tokenizer, separators = turbohtml.Tokenizer(), 0
    yield list(tokenizer.close())


def _title(tree: Document) -> str | None:
    for element in tree.iter_elements("title"):
        if element.namespace is turbohtml.Namespace.HTML:
            return " ".join(element.text[: 10 * MAX_TITLE_CHARS].split())[:MAX_TITLE_CHARS]
    return None
