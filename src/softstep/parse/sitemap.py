"""Which URLs does a sitemap or a feed list?

Each entry goes to an XML parser of its own, so a broken entry costs only itself. No parser is shown the document's
DTD, so there is no entity to expand or to fetch.
"""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from typing import NamedTuple

from softstep.model.http import CHUNK_BYTES
from softstep.parse.content_encoding import GZIP_MAGIC, Decoding
from softstep.parse.headers import http_date

MAX_URLS = 50_000
MAX_BYTES = 50 << 20
"""Both as sitemaps.org sets them."""
_MAX_ENTRIES = 10 * MAX_URLS
"""With their alternates."""
MAX_HREF_CHARS = 8192
MAX_ENTRY_BYTES = 1 << 20
MAX_TAGS = 3_000_000

_ENTRY_TAGS = {b"urlset": b"url", b"sitemapindex": b"sitemap", b"rss": b"item", b"rdf": b"item", b"feed": b"entry"}
_FIELDS = frozenset({"loc", "link", "guid", "priority", "lastmod", "updated", "modified", "pubdate", "date"})
_ROOT = rb"(?is)<!--.*?(?:-->|\Z)|<([\w.-]{1,40}:)?(urlset|sitemapindex|rss|rdf|feed|html)[\s/>]"
_WEB_URL = r"(?i)https?://\S"
_AMPERSAND = "\ufdd0"
"""A noncharacter. It stands in for an unescaped `&` while the parser reads."""
_WIDE = {
    b"\xff\xfe\0\0": "utf-32",
    b"\0\0\xfe\xff": "utf-32",
    b"<\0\0\0": "utf-32-le",
    b"\0\0\0<": "utf-32-be",
    b"\xff\xfe": "utf-16",
    b"\xfe\xff": "utf-16",
    b"<\0": "utf-16-le",
    b"\0<": "utf-16-be",
}


class Entry(NamedTuple):
    href: str
    priority: float | None
    modified_at: float | None
    is_alternate: bool = False
    """The limit on URLs does not count it."""


class Listing(NamedTuple):
    pages: list[Entry]
    sitemaps: list[str]
    note: str | None
    """Which limit cut the list, if one did."""
    alternates: Sequence[str] = ()
    """The same pages in other languages or for other devices."""
    is_feed: bool = False


class _TooMuchMarkupError(Exception):
    pass


def read_sitemap(body: bytes) -> Listing | None:
    """None if `body` is no sitemap or feed. Its URLs are as the file wrote them, repeats included."""
    data, note = _unpacked(body)
    start = bytes(data[:65536])
    root = next((match for match in re.finditer(_ROOT, start) if match[2]), None)
    kind = root[2].lower() if root else b""
    if root and kind in _ENTRY_TAGS:
        entries = _xml_entries(data, root.end(), _ENTRY_TAGS[kind], _encoding(start))
    elif root or b"\0" in start or start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<"):
        return None
    else:
        entries = _text_entries(data, cut=note is not None)
    found: list[Entry] = []
    room, counted = MAX_BYTES, 0
    try:
        for entry in entries:
            room -= len(entry.href) * (1 if entry.href.isascii() else 4)
            if (counted := counted + (not entry.is_alternate)) > MAX_URLS or room < 0 or len(found) == _MAX_ENTRIES:
                note = f"only its first {len(found):,} URLs were read"
                break
            found.append(entry)
    except _TooMuchMarkupError:
        note = f"only its first {MAX_TAGS:,} tags were read"
    if kind == b"sitemapindex":
        return Listing([], [entry.href for entry in found], note)
    pages, alternates = (
        [each for each in found if not each.is_alternate],
        [each.href for each in found if each.is_alternate],
    )
    return Listing(pages, [], note, alternates, kind in (b"rss", b"rdf", b"feed")) if root or found else None


def _unpacked(body: bytes) -> tuple[bytearray, str | None]:
    """The file without gzip, in an encoding that extends ASCII, and why it ends early."""
    chunks = (body[at : at + CHUNK_BYTES] for at in range(0, len(body), CHUNK_BYTES))
    decoding = Decoding(chunks, "gzip" if body.startswith(GZIP_MAGIC) else "", MAX_BYTES)
    data = bytearray()
    for chunk in decoding:
        data += chunk
    if wide := next((name for mark, name in _WIDE.items() if data.startswith(mark)), None):
        parts = (bytes(data[at : at + CHUNK_BYTES]) for at in range(0, len(data), CHUNK_BYTES))
        narrow = bytearray(codecs.BOM_UTF8)  # outranks the declaration
        for text in codecs.iterdecode(parts, wide, "replace"):
            narrow += text.encode()
        data = narrow
    return data, f"only its first {MAX_BYTES >> 20} MB were read" if decoding.cut else decoding.error


def _encoding(start: bytes) -> codecs.CodecInfo:
    if declared := re.match(rb"""\s*<\?xml[^>]{0,100}?encoding\s*=\s*["']([\w.:-]+)""", start):
        import webencodings

        known = webencodings.lookup(declared[1].decode())
        if known and not known.name.startswith(("utf-", "replacement")):
            codec: codecs.CodecInfo = known.codec_info
            return codec
    return codecs.lookup("utf-8")


def _text_entries(data: bytearray, *, cut: bool) -> Iterator[Entry]:
    for line in re.finditer(rb"(?i)(?<![^\r\n])(?:\xef\xbb\xbf)?[ \t]*+(https?://[^\r\n]+)", data):
        if line.end() - line.start(1) <= MAX_HREF_CHARS and not (cut and line.end() == len(data)):
            yield Entry(line[1].decode("utf-8", "replace").strip(), None, None)


def _xml_entries(data: bytearray, at: int, tag: bytes, codec: codecs.CodecInfo) -> Iterator[Entry]:
    marks = re.compile(rb"(?is)<(?:!--.*?(?:-->|\Z)|!\[CDATA\[.*?(?:\]\]>|\Z)|((?:[\w.-]{1,40}:)?%b)[\s>])" % tag)
    begin, tags = None, 0
    for mark in chain(marks.finditer(data, at), [None]):
        tags += 1
        if mark is None or mark[1]:
            end = mark.start() if mark else len(data)
            if begin is not None:
                part = bytes(data[begin : min(end, begin + MAX_ENTRY_BYTES)])
                tags += part.count(b"<") + 10  # a new parser costs about as much as ten tags
                yield from _EntryReader(codec.decode(part, "replace")[0]).entries()
            begin = end
        if tags > MAX_TAGS:
            raise _TooMuchMarkupError


class _EntryReader:
    """Reads one `url`, `sitemap`, `item` or `entry` element, as far as it is well-formed."""

    def __init__(self, text: str) -> None:
        from xml.parsers import expat

        self._fields: dict[str, list[str]] = {}
        self._depth = 0
        self._prefix, self._is_url = "", False
        self._field: str | None = None
        self._text: list[str] = []
        self._bare: list[str] = []
        self._closed = False
        text = re.sub(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)", _AMPERSAND, text)
        text = re.sub("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "", text)
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._characters
        with suppress(expat.ExpatError):
            parser.Parse(text, False)
        # Half a URL names another page, so a cut field counts only if its end tag had begun.
        if self._field and re.search(r"</[\w:]*\s*\Z", text[-50:]):
            self._keep(self._field, "".join(self._text))

    def entries(self) -> Iterator[Entry]:
        fields = self._fields
        hrefs = fields.get("loc") or fields.get("link", [])[:1]
        if not hrefs:
            others = [*fields.get("guid", []), _clean("".join(self._bare)) if self._closed else ""]
            hrefs = [text for text in others if re.match(_WEB_URL, text)][:1]
        dates = (fields[name][0] for name in ("lastmod", "updated", "modified", "pubdate", "date") if name in fields)
        modified_at = _moment(next(dates, ""))
        priority = _priority(fields["priority"][0]) if "priority" in fields else None
        entries = [Entry(href, priority, modified_at) for href in hrefs]
        entries += [
            Entry(href, priority, None, is_alternate=True) for href in fields.get("alternate", []) if href not in hrefs
        ]
        return (entry for entry in entries if len(entry.href) <= MAX_HREF_CHARS)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        prefix, _, name = name.lower().rpartition(":")
        if self._depth == 1:
            self._prefix, self._is_url = prefix, name == "url"
        elif self._depth == 2 and name == "link" and self._is_url and attributes.get("rel") == "alternate":
            self._keep("alternate", attributes.get("href", ""))
        elif self._depth == 2 and name in _FIELDS and (prefix in (self._prefix, "") or name == "date"):
            if "href" not in attributes:
                self._field, self._text = name, []
            elif attributes.get("rel", "alternate") == "alternate":
                self._keep(name, attributes["href"])

    def _end(self, _name: str) -> None:
        self._depth -= 1
        self._closed = self._depth == 0
        if self._depth == 1 and self._field:
            self._keep(self._field, "".join(self._text))
            self._field = None

    def _characters(self, text: str) -> None:
        if self._field:
            self._text.append(text)
        elif self._depth == 1:
            self._bare.append(text)

    def _keep(self, name: str, text: str) -> None:
        if text := _clean(text):
            self._fields.setdefault(name, []).append(text)


def _clean(text: str) -> str:
    return text.replace(_AMPERSAND, "&").strip()


def _priority(text: str) -> float | None:
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if 0 <= value <= 1 else None


def _moment(text: str) -> float | None:
    """A W3C date, which may stop after its year or month, or RSS's mail date."""
    if not text or len(text) > 100:
        return None
    try:
        moment = datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    except ValueError:
        return http_date(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
