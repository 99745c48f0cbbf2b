"""What does a page say, leaving aside its clocks, counters and tokens? `same_gist` compares two versions.

In doubt a difference counts: a false change costs a visit, but a missed one goes unreported.
"""

import json
import re
from collections import Counter
from datetime import UTC, date, datetime
from hashlib import sha256

from softstep.model import media
from softstep.model.cache_busters import without_cache_busters
from softstep.model.recrawl import OF_HTML, OF_JSON, Reading, write_gist
from softstep.model.url import base_of, parse_url
from softstep.parse.blocks import content_of, side_parts
from softstep.parse.html import Markup

_END_CHARS = 20_000
"""Only so much of each end of a text is searched, since searching costs a second or more for each megabyte."""
_CUT = "\ud800"
"""Stands for the middle. No decoded text has this half of a surrogate pair."""
_MAX_JSON_BYTES = 4_000_000
"""Parsed, it can take thirty times its bytes."""
_MAX_READINGS = 16
"""Kept from each end of a page."""
_CLOCK_ERROR_MIN = 3
_ZONES_MIN = (*range(-12 * 60, 14 * 60 + 1, 60), -210, -150, 210, 270, 330, 345, 390, 570, 630)
_TICKING = 1 << len(_ZONES_MIN)
"""A time given to the second is taken for a clock's in any zone: a cache may have held the page for long."""

_COUNT = r"\d[\d,.]{0,14}(?: ?[km]\b)?"
_UNIT = r"(?:sec(?:ond)?|min(?:ute)?|hour|hr|day|week|month|year)s?"
_COUNTED = r"(?:visit(?:or)?s|(?:page ?)?views|hits|(?:users?|guests?|members?|people) online|queries)"
_PASSING = re.compile(
    r"\b(?:"
    rf"(?:(?:about|over|almost|less than) )?(?:(?:\d{{1,4}} ?|an? |one |a few )(?:{_UNIT}|[smhdwy]),? ){{1,3}}ago\b"
    r"|just now\b|(?:a )?moments? ago\b"
    r"|(?:(?:generated|rendered|served|loaded|processed|executed|created) in|took"
    r"|(?:render|load|generation|execution|response|query)(?:ing)? time)[: ]{1,3}[\d.,]{1,20} ?"
    r"(?:[mµμ]?s|(?:milli|micro)?sec(?:ond)?s?)\b"
    r"|\d{1,3}\.\d{2,12} ?sec(?:ond)?s?(?=\))"
    rf"|(?<![$€£.,]){_COUNT} {_COUNTED}\b(?!:| (?:per|a|for|of|included)\b)"
    rf"|(?:{_COUNTED} ?:|(?:visit(?:or)?|hit|view) count(?:er)? ?:?"
    rf"|visitor (?:number|no\.?|#)|you are visitor) ?{_COUNT}"
    rf"|(?:viewed|visited|accessed|read) {_COUNT} times?\b"
    r"|(?:(?:request|trace|ray|session|correlation)[ _-]?id|(?:[cx]srf[ _-]?)?token|[cx]srf|nonce)"
    r"""["']?(?: ?[:=] ?["']?[\w+/=.-]{4,}| (?=[\w-]{0,40}\d)[\w-]{6,})"""
    r")",
    re.IGNORECASE,
)
_BARE_TOKEN = re.compile(
    r"(?<![\w/.=-])(?:[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}|(?=\d{0,31}[a-f])[\da-f]{16,32})(?![\w/-])"
)
_TRAILS = ", ".join(
    f":not(a)[{attribute}*={word} i]"
    for attribute in ("class", "id", "aria-label")
    for word in ("breadcrumb", "recently-viewed", "recently_viewed", "'recently viewed'")
)
"""They show the way by which this visitor came."""
_MAX_TRAIL_CHARS = 2000

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_READING = re.compile(
    r"(?<!\d)(?:(?P<epoch>1\d{9})(?:\d{3}|\.\d{1,9})?(?!\d)"
    r"|(?P<hour>[012]?\d):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d{1,9})?))?(?: ?(?P<half>[ap])\.?m\b)?"
    r"|(?:\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?(?P<date>"
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|{_DAY}[ -](?:of )?{_MONTH}(?:,?[ -]\d{{4}})?|\b{_MONTH} {_DAY}(?:,? \d{{4}})?)(?![\d:]))",
    re.IGNORECASE,
)
_SPAN_BEFORE = re.compile(r"(?:\d:\d\d(?: ?[ap]m)? ?(?:[-\u2013]|to)|opens?(?: at)?|closes?(?: at)?|until) ?$", re.I)
_SPAN_AFTER = re.compile(r" ?(?:[-\u2013]|to) ?\d\d?:\d\d")


def gist_of(body: bytes, media_type: str, charset: str | None, url: str, at: float) -> str:
    """`at` is when it was fetched."""
    addresses: list[str] = []
    form = ""
    is_prose = media_type in media.HTML or media_type == "text/plain"
    if media_type in media.HTML and (shown := _of_html(Markup(body, charset), url)):
        (text, addresses), form = shown, OF_HTML
    elif media_type.endswith("json") and (canonical := _canonical_json(body)):
        text, form = canonical, OF_JSON
    elif is_prose or media_type.endswith(("json", "xml")):
        text = body.decode(errors="surrogateescape")
    else:
        return write_gist(int.from_bytes(sha256(body).digest()[:12]), {})
    if middle := text[_END_CHARS:-_END_CHARS]:
        text = text[:_END_CHARS] + _CUT + text[-_END_CHARS:]
    if is_prose:  # in data, a bare id is content
        text = _BARE_TOKEN.sub("\0", text)
    rest, digest, readings = _take_readings(_PASSING.sub("\0", text), at)
    return form + write_gist(digest ^ _digest("\n".join([rest.replace(_CUT, middle, 1), *addresses])), readings)


def _canonical_json(body: bytes) -> str | None:
    """With sorted keys, and one way to space and to escape. None if it is too large, or no JSON."""
    if len(body) > _MAX_JSON_BYTES:
        return None
    try:
        # A float would drop digits. So a fraction stays as it was written, with a mark that tells it from a string.
        data = json.loads(body, parse_float=lambda digits: digits + "\ud801")
        return json.dumps(data, ensure_ascii=False, sort_keys=True)
    except (ValueError, RecursionError):
        return None


def _of_html(markup: Markup, url: str) -> tuple[str, list[str]] | None:
    """Its text, and the addresses of its links and pictures. None for a page too large to have a tree."""
    hrefs = Counter(markup.hrefs)
    for trail in side_parts(markup.tree, _TRAILS) if markup.tree else ():
        if len(" ".join(trail.stripped_strings)) <= _MAX_TRAIL_CHARS:
            # Its links go with it, so that a trail within a trail does not count them again.
            hrefs.subtract(link.extract().attr("href") or "" for link in trail.select("a[href]"))
            trail.extract()
    if (content := content_of(markup)) is None:
        return None
    base = base_of(markup.base, url, markup.encoding)
    links = (target.key if (target := parse_url(href, base, markup.encoding)) else href for href in +hrefs)
    addresses = [*sorted(set(map(without_cache_busters, links))), *map(without_cache_busters, content.pictures)]
    return " ".join(" ".join(content.blocks).split()), addresses


def _digest(text: str) -> int:
    return int.from_bytes(sha256(text.encode(errors="surrogatepass")).digest()[:12])


def _take_readings(text: str, at: float) -> tuple[str, int, dict[int, Reading]]:
    """The text without its dates and times, their joint digest, and those that could be the present."""
    days: dict[date, int] = {}
    for bit, zone in enumerate(_ZONES_MIN):
        day = datetime.fromtimestamp(at + 60 * zone, UTC).date()
        days[day] = days.get(day, 0) | 1 << bit
    matches = list(_READING.finditer(text))
    digest, readings = 0, []
    for place, match in enumerate(matches):
        digest ^= (part := _digest(f"{place} {match[0]}"))
        if match["date"]:
            zones = sum(bits for day, bits in days.items() if _names_day(match["date"], day))
        elif match["epoch"]:
            zones = _TICKING if abs(int(match["epoch"]) - at) < 86400 else 0
        else:
            zones = _zones_of_time(match, at)
        if zones:
            readings.append((place, Reading(part, zones)))
    del readings[_MAX_READINGS:-_MAX_READINGS]
    return _READING.sub("\0", text), digest, dict(readings)


def _names_day(text: str, day: date) -> bool:
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    if re.search("[a-zA-Z]", text):
        return _MONTHS[day.month - 1] in text.lower() and numbers in ([day.day], [day.day, day.year])
    return numbers == [day.year, day.month, day.day] or (
        numbers[:2] in ([day.day, day.month], [day.month, day.day]) and numbers[2] in (day.year, day.year % 100)
    )


def _zones_of_time(match: re.Match[str], at: float) -> int:
    text, (start, end) = match.string, match.span()
    hour, minute, second = int(match["hour"]), int(match["minute"]), match["second"]
    if not second and (_SPAN_BEFORE.search(text[max(start - 16, 0) : start]) or _SPAN_AFTER.match(text, end)):
        return 0
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] in "pP")
    ahead_min = hour * 60 + minute + 0.5 - at / 60 + _CLOCK_ERROR_MIN
    zones = sum(1 << bit for bit, zone in enumerate(_ZONES_MIN) if (ahead_min - zone) % 1440 <= 2 * _CLOCK_ERROR_MIN)
    is_round = minute % 5 == 0 and not (second or "").strip("0.,")
    return zones | (_TICKING if second and not is_round else 0)
