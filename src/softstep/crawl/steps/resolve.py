"""Which URLs do a page's hrefs mean?

Most links on a page were on the page before it too, so a bounded cache keeps them from being parsed again.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from softstep.crawl.steps.exchange import Base, Targets
from softstep.model.url import HIDDEN_EMAIL, MAX_URL_CHARS, Url, parse_link, parse_url, plain_url

_PARSED_LINKS, _PER_ORIGIN, _MOST_LINKS = 30_000, 150, 300_000
"""The cache has more room for each origin, since a host's links must last until its next turn."""
_CACHED_CHARS = 500
_CHARS_PER_PAGE = 8_000_000
"""A long base makes every short link long."""
_DOCSIFY_ANCHOR = re.compile(r"\?id=[^&#]*$")


def routes_in(hrefs: Iterable[str], base: Base, page: bytes = b"") -> Targets:
    """The hash routes among a page's links. docsify spells an anchor as a parameter of its route."""
    named = [href for href in hrefs if ("#/" in href or "#!" in href) and len(href) <= MAX_URL_CHARS]
    if named and b"docsify" in page:
        named = [_DOCSIFY_ANCHOR.sub("", href) for href in named]
    urls = ((parse_link(href, *base), times) for href, times in Counter(named).items())
    return [(url, times) for url, times in urls if url and url.route]


class LinkResolver:
    def __init__(self) -> None:
        self._parsed = defaultdict[str, dict[str, Url]](dict)
        """By the origin or the directory that the hrefs were resolved against."""
        self._parsed_count = self._origins = 0

    def resolve(self, hrefs: Iterable[str], base: Base) -> Targets:
        """Only http and https URLs are kept."""
        if self._parsed_count > min(_PARSED_LINKS + _PER_ORIGIN * self._origins, _MOST_LINKS):
            self._parsed.clear()
            self._parsed_count = self._origins = 0
        origin = base.href[: base.href.index("/", 8)]
        self._origins += origin not in self._parsed
        folder = base.href.partition("?")[0].rpartition("/")[0] + "/"
        nearby, on_origin, directory = self._parsed[folder], self._parsed[origin], folder[len(origin) :]
        counts = Counter([href.partition("#")[0] for href in hrefs])
        targets, room, added = [], _CHARS_PER_PAGE, 1
        for href, times in counts.items():
            url = nearby.get(href) or on_origin.get(href)
            if url is None:
                if len(href) > 4 * MAX_URL_CHARS or href.endswith(HIDDEN_EMAIL):
                    continue
                if (url := plain_url(href, origin, directory) or parse_url(href, *base)) is None:
                    continue
                if (room := room - len(url.href)) < 0:
                    break
                # What an href means may depend on the base's origin, its directory, or the page and its encoding.
                first = href[:1]
                if first > " " and first != "?" and len(href) + len(url.href) < _CACHED_CHARS and href.isascii():
                    if first == "/" or href.startswith(("http://", "https://")):
                        on_origin[href] = url
                    elif ":" not in href:
                        nearby[href] = url
                    added += 1
            targets.append((url, times))
        self._parsed_count += added
        return targets
