"""What follows the size in a line of the combined format? Sites add fields before, between and after its two.

No header names them, so each is known by its look. A line whose User-Agent could be either of two fields is refused.
"""

import re
from typing import NamedTuple

from softstep.lab.audit.networks import names_an_outsider


class Trailing(NamedTuple):
    agent: str = ""
    forwarded: str = ""
    host: str = ""


_FIELD = re.compile(r'(?:([\w-]{1,30})(?:=|:(?=")))?(?:"([^"]*+)"?|([^\s"]+))', re.ASCII)
_PRODUCT = re.compile(r"(?!HTTP/)[\w .-]{0,60}[A-Za-z]/v?\d", re.ASCII)
_USUAL = re.compile(rf' "(?:-|https?://[^"]*+)" "({_PRODUCT.pattern}[^"]*+)"(?: "-")?[ \d.]{{0,30}}', re.ASCII)
_BARE_PRODUCT = re.compile(r"(?:^|\s)(?!HTTP/)[A-Za-z-]+/\d", re.ASCII)
_REFERRER = re.compile(r"-?|[a-z][a-z+.-]*://\S*", re.ASCII)
_HOP = r"(?:\d{1,3}(?:\.\d{1,3}){3}|[0-9a-fA-F]{0,4}:[0-9a-fA-F]{0,4}:[0-9a-fA-F:.]{0,35})"
_HOPS = re.compile(rf"(?:[^,]*+, *+)*{_HOP}", re.ASCII)
_HOST = re.compile(r"(?:(?:[a-z0-9-]{1,63}\.)+[a-z]{2,24}|localhost)(?::\d+)?", re.ASCII)
_CODE = re.compile(
    r"[-\d.,: ]+(?:ms|s)?|[A-Z_\d-]+|[\da-f-]{16,}|(?:TLSv|HTTP/)[\d.]+|https?|unknown|\w+/[a-z]\S*", re.ASCII
)
"""A time, an upstream's address, a cache's status, a request's id, a protocol or a media type."""
_AGENT_NAMES = ("http_user_agent", "user_agent", "user-agent", "useragent", "agent", "ua")
_FORWARDED_NAMES = ("http_x_forwarded_for", "x_forwarded_for", "x-forwarded-for", "forwarded_for", "xff")
_HOST_NAMES = ("host", "http_host", "vhost", "sn", "server_name")


def read_trailing(text: str) -> Trailing | None:
    """None if it does not say which field is the User-Agent."""
    if usual := _USUAL.fullmatch(text):
        return Trailing(usual[1])
    if text.count('"') == 1 or ('"' not in text and _BARE_PRODUCT.search(text)):  # cut short, or not in quotes
        return None
    named: dict[str, str] = {}
    quoted: list[str] = []
    bare: list[str] = []
    adjoining = 0  # how many quoted fields come before a bare one parts them
    for name, inside, word in _FIELD.findall(text):
        if name:
            named[name.lower()] = inside or word
        elif word:
            bare.append(word)
        else:
            quoted.append(inside)
            adjoining += not bare
    # `ua` is also a usual name for the upstream's address.
    agent = next(filter(_is_words, (named.get(name, "") for name in _AGENT_NAMES)), "")
    others = quoted
    if quoted and (len(quoted) > 1 or not agent):
        if (place := _agent_place(quoted, adjoining or len(quoted))) is None:
            return None
        agent = agent or quoted[place] * (len(quoted) > 1 or _is_words(quoted[place]))
        others = quoted[place + 1 :] + quoted[: max(place - 1, 0)]  # the referrer is the client's to choose
    forwarded = next(filter(None, map(named.get, _FORWARDED_NAMES)), None) or _forwarded(others, bare)
    host = next(filter(None, map(named.get, _HOST_NAMES)), None) or next(filter(_HOST.fullmatch, others + bare), "")
    return Trailing(agent, forwarded[-500:], host[:300])


def _agent_place(quoted: list[str], adjoining: int) -> int | None:
    """It is the second, unless that cannot be one and another can."""
    if len(quoted) == 1:
        return 0
    if _is_words(quoted[1]):
        return 1
    if _PRODUCT.match(quoted[0]) and _is_words(quoted[0]):
        return 0
    later = next((place for place in range(2, adjoining) if _is_words(quoted[place])), None)
    if later is None:
        return 1
    as_combined = _REFERRER.fullmatch(quoted[0]) and not quoted[1].startswith(("http://", "https://"))
    return later if _PRODUCT.match(quoted[later]) or not as_combined else None


def _is_words(value: str) -> bool:
    return not any(look.fullmatch(value) for look in (_REFERRER, _CODE, _HOST, _HOPS))


def _forwarded(quoted: list[str], bare: list[str]) -> str:
    """Its usual place is next. Elsewhere a private address, or one with a port, is the server's or its upstream's."""
    if quoted and _HOPS.fullmatch(quoted[0]):
        return quoted[0]
    fields = quoted + " ".join(bare).replace(", ", ",").split()
    likely = [*quoted[:1], *filter(_HOPS.fullmatch, fields)]
    return next((each for each in likely if each != "-" and names_an_outsider(each[-500:])), "")
