"""Which rules hold for an origin right now?

Each URL in a chain of robots.txt redirects is fetched and remembered on its own, by whoever holds its host. So a file
that many origins point to is asked for once, and under its own host's pace.
"""

import math
from typing import NamedTuple

from softstep.model.lease import RobotsFile
from softstep.net.issuers import issuers_in
from softstep.parse.robots import MAX_HOPS, Robots

FRESH_S = 23 * 3600.0
"""RFC 9309, 2.4 allows 24 hours."""


class Missing(NamedTuple):
    url: str


class Unreachable(NamedTuple):
    """Nothing is allowed, for now (2.3.1.4)."""

    reason: str


class Text(NamedTuple):
    text: str
    fresh_until: float


class _KnownFile(NamedTuple):
    file: RobotsFile
    fresh_until: float


class _KnownRules(NamedTuple):
    rules: Robots
    fresh_until: float


class RobotsCache:
    """One host's view."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._files: dict[str, _KnownFile] = {}
        self._rules: dict[str, _KnownRules] = {}
        self.crawl_delay_s = 0.0
        """The longest that any of the host's origins asks for."""

    def add(self, file: RobotsFile, now: float) -> None:
        self._files[file.url] = _KnownFile(file, now + file.fresh_s)

    def tries(self, url: str) -> int:
        """Failed tries since it last answered or was given up on."""
        known = self._files.get(url)
        return known.file.tries if known else 0

    def is_fresh(self, url: str, now: float) -> bool:
        return url in self._files and now < self._files[url].fresh_until

    def earlier_text(self, url: str) -> str:
        """What it last said, however long ago."""
        known = self._files.get(url)
        return known.file.text if known else ""

    def follow(self, url: str, now: float) -> Text | Missing | Unreachable:
        """The file at the end of the redirects that start at this URL."""
        until = math.inf
        for _ in range(1 + MAX_HOPS):
            if not self.is_fresh(url, now):
                return Missing(url)
            file, file_until = self._files[url]
            until = min(until, file_until)
            if file.error:
                return Unreachable(f"{file.error} ({url})")
            if not file.redirect_to:
                return Text(file.text, until)
            url = file.redirect_to
        return Text("", until)  # it counts as absent (2.3.1.2)

    def issuer(self, url: str, now: float) -> str | Missing:
        """The certificates at this URL, or none. Like a browser, we use only http, which needs no certificate."""
        found = self.follow(url, now) if url.startswith("http:") else None
        if isinstance(found, Missing) and found.url.startswith("http:"):
            return found
        return issuers_in(found.text.encode()) if isinstance(found, Text) else ""

    def rules(self, origin: str, now: float) -> Robots | Missing | Unreachable:
        known = self._rules.get(origin)
        if known and now < known.fresh_until:
            return known.rules
        found = self.follow(f"{origin}/robots.txt", now)
        if not isinstance(found, Text):
            return found
        text, until = found
        rules = Robots(text, self._token)
        self._rules[origin] = _KnownRules(rules, until)
        self.crawl_delay_s = max(each.crawl_delay_s for each, _ in self._rules.values())
        return rules

    def last_rules(self, origin: str) -> Robots | None:
        """Those by which its latest request was sent, even if they have expired since."""
        known = self._rules.get(origin)
        return known.rules if known else None

    def forget_rules(self) -> None:
        """For a repair, in which a file is replaced before it has expired."""
        self._rules.clear()

    def recall_own(self, now: float) -> None:
        """Read every remembered file, so that its Crawl-delay holds whichever origin is asked first."""
        for url in self._files:
            if url.endswith("/robots.txt") and url.count("/") == 3:
                self.rules(url.removesuffix("/robots.txt"), now)
