"""Which URL goes on the wire, and which page is it?

`href` is the site's own spelling, resolved as a browser does (WHATWG URL), without fragment or userinfo. Only a
*route* keeps its fragment, such as `#/guide`, by which a script tells one page from another.
`key` is the same for every spelling of a page, and is never requested. Keys are stored as fingerprints, so a
change to how they are made is a change of the stored format.
"""

import atexit
import re
import struct
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

import can_ada

MAX_URL_CHARS = 4096

_BLANK_DIGEST = blake2b(digest_size=8)
_SIGNED = struct.Struct(">q").unpack
_MAX_HOST_CHARS = 1000
"""Far beyond what DNS allows."""
_UNRESERVED = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"
# Escapes that servers read as the character itself. Those that can separate (/ ; ? & = +) stay distinct.
_SAME_IN_PATH = frozenset(_UNRESERVED + "!$&'()*+,=:@[]|")
_SAME_IN_QUERY = frozenset(_UNRESERVED + "!()*[]{}|^`")
_ESCAPE = re.compile(r"%([0-9A-Fa-f]{2})?")
_TRACKING = re.compile(
    r"(?:utm_\w+|gclid|gclsrc|dclid|gbraid|wbraid|gad_source|fbclid|msclkid|yclid|twclid|ttclid|igshid|srsltid"
    r"|mc_cid|mc_eid|_ga|_gl|_hsenc|_hsmi|mkt_tok)(?:=|$)"
    r"|(?:phpsessid|jsessionid|aspsessionid\w*|cfid|cftoken|oscsid|zenid)="
    # These names also select content (`sid=42`), so only a value that looks like a token counts.
    r"|(?:sid|sessid|sessionid|session_id)=(?=[\w-]*\d)(?=[\w-]*[a-z])(?:[0-9a-z]{16,}|[0-9a-f-]{36})$",
    re.IGNORECASE,
)
_PATH_SESSION = re.compile(r"(?<!/\.)(?<!/\.\.)(?:;(?:jsessionid|phpsessid)=[^/;]*)+", re.IGNORECASE)
# Characters that WHATWG URL leaves as they are, in a path and in a query. The origin is short, as it is cached.
_PLAIN = re.compile(r"(https?://[\w.:-]{1,260}(?=/))?([\w/-][\w~!$&()*+,;=:@/.%?-]*)", re.ASCII).fullmatch
_new_tuple = tuple.__new__  # a NamedTuple's own constructor is a Python function
_ROUTE = re.compile(r"/|!\S")
_SURROGATE = re.compile("[\ud800-\udfff]")


HIDDEN_EMAIL = "/cdn-cgi/l/email-protection"
"""Cloudflare puts this path in place of a `mailto:`, and a script puts the address back. It is no link."""


class Url(NamedTuple):
    href: str
    origin: str
    host: str
    path: str
    """The key's path and query."""
    host_id: int
    fp: int

    @property
    def key(self) -> str:
        return self.origin + self.path

    @property
    def authority(self) -> str:
        """The host, with its port unless that is the scheme's own."""
        return self.origin.partition("//")[2]

    @property
    def target(self) -> str:
        """The path and query as they go on the wire."""
        return self.href[len(self.origin) :]

    @property
    def route(self) -> str:
        """What follows its `#`, if it is a hash route."""
        return self.href.partition("#")[2]

    @property
    def document(self) -> "Url":
        """The page that is served for it."""
        return stored_url(self.href.partition("#")[0]) if "#" in self.href else self


def fingerprint(text: str) -> int:
    """A signed 64-bit name for `text`. Cryptographic, so that no site can forge another's."""
    digest = _BLANK_DIGEST.copy()
    digest.update(text.encode())
    number: int = _SIGNED(digest.digest())[0]
    return number


host_id = lru_cache(maxsize=4096)(fingerprint)


def parse_url(text: str, base: str | None = None, encoding: str = "utf-8") -> Url | None:
    """The http(s) URL that `text` means on a page at `base` in `encoding`, or None."""
    if not text.isascii():
        text = _encode_query(_SURROGATE.sub("\ufffd", text), encoding)
    try:
        parsed = can_ada.parse(text) if base is None else _parse_base(base) + text
    except (ValueError, RuntimeError):
        return None
    scheme = parsed.protocol
    if scheme != "https:" and scheme != "http:":
        return None
    host = parsed.hostname
    if len(host) > _MAX_HOST_CHARS:
        return None
    if host[-1] == ".":
        host = host.rstrip(".")
        if not host or not can_ada.can_parse(f"http://{host}"):
            return None
        parsed.hostname = host
        host = parsed.hostname
    origin = f"{scheme}//{parsed.host}"
    href = parsed.href.partition("#")[0]
    return _with_target(origin, host, host_id(host), href[href.index("/", 8) :])


def base_of(declared: str | None, page: str, encoding: str = "utf-8") -> str:
    """What a page's links are resolved against. `declared` is the href of its first `<base>`."""
    base = parse_url(declared, page, encoding) if declared else None
    return base.href if base and len(base.href) <= MAX_URL_CHARS else page.partition("#")[0]


def parse_link(text: str, base: str | None = None, encoding: str = "utf-8") -> Url | None:
    """As `parse_url`, but a fragment that names a route stays, without an anchor of its own."""
    url, route = parse_url(text, base, encoding), _SURROGATE.sub("\ufffd", text.partition("#")[2].partition("#")[0])
    if url is None or not _ROUTE.match(route):
        return url
    fragment = can_ada.parse(f"{url.origin}/#{route}").hash
    path = url.path + _fold(fragment)
    return url._replace(href=url.href + fragment, path=path, fp=fingerprint(url.origin + path))


def _with_target(origin: str, host: str, its_id: int, target: str) -> Url:
    href = key = origin + target
    path = target
    if "?" in target or "%" in target or ";" in target:
        key = origin + (path := _fold(target))
    digest = _BLANK_DIGEST.copy()
    digest.update(key.encode())
    return _new_tuple(Url, (href, origin, host, path, its_id, _SIGNED(digest.digest())[0]))


def plain_url(text: str, origin: str, directory: str) -> Url | None:
    """As `parse_url` on a page in that directory, for the many links that need no resolving. None for the others."""
    if (match := _PLAIN(text)) is None:
        return None
    other, target = match.groups()
    if target[0] != "/":
        if other or ":" in target:
            return None
        target = directory + target
    elif not other and target[1:2] == "/":
        return None
    site = _site(other or origin)
    if site is None or "/." in target or "%2" in target:
        return None
    return _with_target(site.origin, site.host, site.host_id, target)


@lru_cache(maxsize=1 << 14)
def _site(origin: str) -> Url | None:
    return parse_url(origin + "/")


def stored_url(href: str) -> Url:
    """Parse what was an `href` before."""
    url = plain_url(href, "", "") or parse_link(href)
    assert url is not None, href
    return url


def userinfo(text: str) -> str | None:
    """The still escaped `user:password` of a valid absolute URL, which `parse_url` drops."""
    if "@" not in text:
        return None
    parsed = can_ada.parse(_SURROGATE.sub("\ufffd", text))
    return f"{parsed.username}:{parsed.password}" if parsed.has_credentials() else None


_parse_base = lru_cache(maxsize=16)(can_ada.parse)
atexit.register(_parse_base.cache_clear)  # or the binding reports its objects as leaked


def _fold(target: str) -> str:
    path, _, query = target.partition("?")
    path = _PATH_SESSION.sub("", _unescape(path, _SAME_IN_PATH))
    query = "&".join(pair for pair in _unescape(query, _SAME_IN_QUERY).split("&") if pair and not _TRACKING.match(pair))
    return f"{path}?{query}" if query else path


def _unescape(text: str, same: frozenset[str]) -> str:
    def spell(match: re.Match[str]) -> str:
        digits = match[1] or "25"
        character = chr(int(digits, 16))
        return character if character in same else f"%{digits.upper()}"

    return _ESCAPE.sub(spell, text)


def _encode_query(text: str, encoding: str) -> str:
    """A query is escaped in the page's own encoding (WHATWG URL, "query state"); a path always in UTF-8."""
    before, mark, query = text.partition("#")[0].partition("?")
    if query.isascii() or encoding.lower().startswith(("utf-", "replacement")):
        return text
    import webencodings

    known = webencodings.lookup("gb18030" if encoding.lower() == "gbk" else encoding)
    if known is None:
        return text

    def escape(match: re.Match[str]) -> str:
        encoded: bytes = known.codec_info.encode(match[0], "xmlcharrefreplace")[0]
        parts = re.split(rb"(&#\d+;)", encoded)
        return "".join(
            f"%26%23{part[2:-1].decode()}%3B"
            if index % 2
            else "".join(chr(byte) if 0x20 < byte < 0x7F and byte != 0x23 else f"%{byte:02X}" for byte in part)
            for index, part in enumerate(parts)
        )

    return before + mark + re.sub(r"[^\x00-\x7f]+", escape, query)
