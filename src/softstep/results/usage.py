"""What did a site say about the uses of a page, when the page was fetched?

A capture's row has the answer. What it lacks, as in a crawl of format 1 or 2, is read from the archive by the
functions that the crawl uses. A record that is lost says nothing.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property, lru_cache
from operator import attrgetter

from softstep.model import media
from softstep.model.http import MAX_PARSED_BYTES, REFUSALS, Head
from softstep.model.url import stored_url
from softstep.parse import usage
from softstep.parse.content_encoding import Decoding
from softstep.parse.html import Markup
from softstep.parse.robots import MAX_HOPS, Robots, RobotsTerms, robots_text
from softstep.store.captures import replay
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import lookup
from softstep.store.queries.lookup import CaptureRow
from softstep.store.queries.usage import RobotsCapture, robots_captures, with_head

_WORTH_PARSING = re.compile(rb"noai|tdm-reservation|\0")
"""In lower case. A page in UTF-16 has zeros."""


class Terms:
    """For one pass of one reader."""

    def __init__(self, db: Database, folder: Folder) -> None:
        self._db, self._folder = db, folder
        self._robots_file = lru_cache(4096)(self._read_robots)

    def of(self, capture: CaptureRow) -> dict[str, str | None]:
        """For each of `USES`: "yes", "no", or None if the site did not say."""
        said = usage.ALL_UNREAD if capture.usage is None else capture.usage
        if said & usage.ALL_UNREAD:
            said = usage.filled_in(said, self._from_archive(capture, said) if capture.archived else 0)
        return dict(zip(usage.USES, usage.verdicts(said), strict=True))

    @cached_property
    def _token(self) -> str:
        return str(meta.recall(self._db, "token"))

    @cached_property
    def _robots_captures(self) -> dict[str, list[RobotsCapture]]:
        """By URL, oldest first. A refusal leaves the earlier rules in force."""
        files = defaultdict(list)
        for each in sorted(robots_captures(self._db)):
            if each.status not in REFUSALS:
                files[each.url].append(each)
        return dict(files)

    def _from_archive(self, capture: CaptureRow, said: int) -> int:
        read, media_type, url = 0, capture.content_type or "", stored_url(capture.url)
        if usage.is_unread(said, [usage.Source.ROBOTS_TXT]) and (terms := self._terms_at(url.origin, capture.at)):
            read |= terms.usage(url.target)
        if usage.is_unread(said, usage.HEADERS) and (head := self._read(with_head(self._db, capture.id), 0)[0]):
            read |= usage.in_head(head, self._token, media_type)
        if usage.is_unread(said, usage.META) and media_type in media.HTML and not capture.redirect_to:
            head, body = self._read(capture.id, min(capture.size, MAX_PARSED_BYTES))
            if head and _WORTH_PARSING.search(body.lower()):
                markup = Markup(body, media.declared_type(head.joined("content-type"))[1], self._token)
                read |= usage.in_meta(markup.directives, markup.reservations)
        return read

    def _terms_at(self, origin: str, at: float) -> RobotsTerms | None:
        """If the robots.txt that was in force has been pruned, the nearest later one stands in for it."""
        href = f"{origin}/robots.txt"
        for _ in range(1 + MAX_HOPS):
            versions = self._robots_captures.get(href, [])
            then = versions[max(bisect_right(versions, at, key=attrgetter("at")) - 1, 0)] if versions else None
            target, terms = self._robots_file(href, then)
            if not target:
                return terms
            href = target
        return None

    def _read_robots(self, href: str, capture: RobotsCapture | None) -> tuple[str | None, RobotsTerms | None]:
        """Where it redirects to, or its terms. With no capture left, the crawl still has the text that it last read."""
        if capture is None:
            kept = lookup.robots_file(self._db, href)
            return (kept.redirect_to, Robots(kept.text, self._token).terms) if kept else (None, None)
        if capture.status >= 300:
            return capture.redirect_to, None
        text = robots_text(self._read(capture.id, capture.size)[1], cut=bool(capture.truncated))
        return None, Robots(text, self._token).terms

    def _read(self, capture: int, size: int) -> tuple[Head | None, bytes]:
        try:
            with replay.exchange(self._db, self._folder.storage, capture) as (head, payload):
                return head, b"".join(Decoding(payload, head.joined("content-encoding"), size)) if size else b""
        except replay.LostRecordError:
            return None, b""
