"""What do a site's robots.txt, headers and meta tags say about the uses of a page?

All of it fits one number, the capture's `usage`, with a byte for each `Source`. These numbers are stored, so no bit's
meaning may change. The sources are kept apart because a revisit hears only from some of them.
"""

import re
from collections.abc import Collection
from enum import IntEnum
from functools import lru_cache
from typing import Any

from softstep.model.http import Head
from softstep.parse.headers import robots_directives

USES = ("search", "ai-input", "ai-train")


class Source(IntEnum):
    ROBOTS_TXT = 0
    CONTENT_USAGE = 1
    CONTENT_SIGNAL = 2
    ROBOTS_HEADER = 3
    TDM_HEADER = 4
    ROBOTS_META = 5
    TDM_META = 6

    def saying(self, byte: int) -> int:
        return byte << 8 * self

    def said(self, usage: int) -> int:
        return usage >> 8 * self & 0xFF


_YES = {"search": 0x01, "ai-input": 0x02, "ai-train": 0x04}
_NO = {"search": 0x08, "ai-input": 0x10, "ai-train": 0x20}
_NO_AI = _NO["ai-input"] | _NO["ai-train"]
_PRESENT = 0x40
"""It was there, even if it said nothing of any use."""
UNREAD = 0x80
"""Only the archive can tell what it said."""

META = (Source.ROBOTS_META, Source.TDM_META)
_HEADERS = {
    "content-usage": Source.CONTENT_USAGE,
    "content-signal": Source.CONTENT_SIGNAL,
    "x-robots-tag": Source.ROBOTS_HEADER,
    "tdm-reservation": Source.TDM_HEADER,
}
HEADERS = tuple(_HEADERS.values())
ALL_UNREAD = sum(source.saying(UNREAD) for source in Source)
"""What stands for the usage of a capture of format 1 or 2."""

_IETF_NAMES = {"search": "search", "ai-use": "ai-input", "train-ai": "ai-train"}
_SIGNAL = re.compile(r"(?<![\w-])(search|ai-input|ai-train)\s*=\s*(yes|no)(?![\w-])")
_MAX_CHARS = 2000
"""Of one statement."""


def in_head(head: Head, token: str, media_type: str) -> int:
    if head.headers.keys().isdisjoint(_HEADERS):
        return 0
    words = robots_directives(head, token)
    no_ai = "noai" in words or ("noimageai" in words and media_type.startswith("image/"))
    said = {
        Source.CONTENT_USAGE: content_usage(head.joined("content-usage")),
        Source.CONTENT_SIGNAL: content_signal(head.joined("content-signal")),
        Source.ROBOTS_HEADER: _NO_AI * no_ai,
        Source.TDM_HEADER: _reservation(head.joined("tdm-reservation").split(",")),
    }
    return sum(source.saying(said[source] | _PRESENT) for name, source in _HEADERS.items() if name in head.headers)


def in_meta(directives: Collection[str], reservations: Collection[str]) -> int:
    usage = Source.ROBOTS_META.saying(_NO_AI) if "noai" in directives else 0
    return usage | Source.TDM_META.saying(_reservation(reservations)) if reservations else usage


def _reservation(values: Collection[str]) -> int:
    """A 0 reserves nothing, which is not yet a yes. Any other value is no statement (TDMRep)."""
    given = {value.strip() for value in values}
    return _PRESENT | _NO_AI if "1" in given else _PRESENT * ("0" in given)


def content_usage(value: str) -> int:
    """A dictionary of RFC 9651, in which only the tokens y and n count (draft-ietf-aipref-vocab)."""
    return _content_usage(value) if 0 < len(value) <= _MAX_CHARS else 0


@lru_cache(256)
def _content_usage(value: str) -> int:
    import http_sf

    try:
        members: Any = http_sf.parse(value.encode("ascii"), tltype="dictionary")
    except ValueError:
        return 0
    said = 0
    for name, use in _IETF_NAMES.items():
        if name in members and isinstance(word := members[name][0], http_sf.Token):
            said |= {"y": _YES[use], "n": _NO[use]}.get(str(word), 0)
    return said


def content_signal(value: str) -> int:
    """It is no structured field, and people write it by hand, so case and spaces do not matter."""
    said = 0
    for use, word in _SIGNAL.findall(value[:_MAX_CHARS].lower()):
        said |= (_YES if word == "yes" else _NO)[use]
    return said


def revisited(usage: int, earlier: int | None, *, not_modified: bool) -> int:
    """An unchanged body keeps its meta tags. A 304 also keeps each header that it leaves out (RFC 9111, 3.2)."""
    if earlier == 0:
        return usage
    earlier = ALL_UNREAD if earlier is None else earlier
    for source in (*META, *HEADERS) if not_modified else META:
        if not source.said(usage):
            usage |= source.saying(source.said(earlier))
    return usage


def is_unread(usage: int, sources: Collection[Source]) -> bool:
    return any(source.said(usage) & UNREAD for source in sources)


def filled_in(usage: int, read: int) -> int:
    """With what the archive told of the sources that were unread."""
    return sum(source.saying(source.said(read if source.said(usage) & UNREAD else usage)) for source in Source)


@lru_cache(256)
def verdicts(usage: int) -> tuple[str | None, ...]:
    """For each of `USES`. Any no wins, then any yes. For TDM, the meta tag overrides the header."""
    said = 0
    for source in Source:
        if not (source is Source.TDM_HEADER and Source.TDM_META.said(usage)):
            said |= source.said(usage)
    return tuple("no" if said & _NO[use] else "yes" if said & _YES[use] else None for use in USES)
