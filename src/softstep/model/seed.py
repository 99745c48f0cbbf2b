"""What does a user mean by a seed?"""

import re
from math import log10
from typing import NamedTuple

from softstep.model.url import Url, parse_link, parse_url, userinfo


class Seed(NamedTuple):
    url: Url
    guessed_scheme: bool
    """It had none, so https is tried first and then http."""
    login: str | None
    typed: bool
    """Given by name, not in a list: its address is trusted even if it is private."""
    weight: float | None = None
    """From 0 to 1, the best, if its list ranks it. The scales are fixed, so that lists can be compared."""
    route: str = ""
    """What follows its `#`, if that names a hash route."""

    def with_route(self) -> "Seed":
        return self._replace(url=parse_link(f"#{self.route}", self.url.href) or self.url)


_SCHEME = re.compile(r"https?:", re.IGNORECASE)
_OTHER_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://|(mailto|javascript|data|tel):", re.IGNORECASE)
_HOST_START = re.compile(r"(//)?[\w\[]")
_HOST = re.compile(r"[\w.-]+|\[.*\]")


def rank_weight(rank: float) -> float:
    """1 for the first, and an eighth less for each power of ten."""
    return max(1 - log10(max(rank, 1)) / 8, 0.0)


def traffic_weight(visits: float) -> float:
    """0 for none, and a twelfth more for each power of ten."""
    return min(log10(1 + visits) / 12, 1.0)


def read_seed(text: str, *, typed: bool, weight: float | None = None) -> Seed:
    """Raises ValueError, with the reason."""
    text = text.strip()
    guessed = not _SCHEME.match(text)
    if guessed:
        if _OTHER_SCHEME.match(text):
            raise ValueError("only http and https URLs can be crawled")
        if not _HOST_START.match(text):
            raise ValueError("it is not a URL")
        text = "https://" + text.removeprefix("//")
    url = parse_url(text)
    if url is None or not _HOST.fullmatch(url.host):
        raise ValueError("it is not a URL")
    return Seed(url, guessed, userinfo(text), typed, weight, (parse_link(text) or url).route if "#" in text else "")


def without_login(text: str) -> str:
    """For messages about text that may be a URL with a password."""
    return re.sub(r"(^|//)[^/\s]*@", r"\1", text)
