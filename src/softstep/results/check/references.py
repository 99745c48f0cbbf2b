"""What does a stored page or stylesheet refer to? The crawl keeps its links, but not its assets or its fragments."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from softstep.model import media
from softstep.model.http import MAX_PARSED_BYTES
from softstep.model.url import HIDDEN_EMAIL, Url, base_of, parse_url, stored_url
from softstep.parse import anchors, shell
from softstep.parse.css import css_references
from softstep.parse.html import Markup
from softstep.results.bodies import Bodies, Body
from softstep.store.queries.lookup import CaptureRow

_SHELL_LINKS, _SHOWN_CHARS = 5, 500
_WEB = ("http://", "https://")
_UPGRADE = "upgrade-insecure-requests"


def references_of(capture: CaptureRow, bodies: Bodies) -> "References | None":
    """None if it is neither, or is lost."""
    is_readable = capture.archived and capture.content_type in (*media.HTML, "text/css")
    body = bodies.read(capture, MAX_PARSED_BYTES) if is_readable else None
    return References(capture, body) if body else None


class References:
    def __init__(self, capture: CaptureRow, body: Body) -> None:
        self._capture, self._body = capture, body
        self.markup = markup = (
            Markup(body.data, body.charset, assets=True) if capture.content_type in media.HTML else None
        )
        self._encoding = markup.encoding if markup else "utf-8"
        self._base = base_of(markup.base if markup else None, capture.url, self._encoding)

    def _url(self, href: str) -> Url | None:
        url = parse_url(href, self._base, self._encoding)
        return url if url and url.path != HIDDEN_EMAIL else None

    def _urls(self, hrefs: Iterable[str]) -> list[Url]:
        return list({url.fp: url for url in map(self._url, dict.fromkeys(hrefs)) if url}.values())

    @cached_property
    def assets(self) -> list[Url]:
        return self._urls(self.markup.assets if self.markup else css_references(self._body.data, self._body.charset))

    def links(self) -> list[Url]:
        return self._urls(href.partition("#")[0] for href in self.markup.hrefs) if self.markup else []

    def malformed(self) -> list[str]:
        """Links to the web that lead nowhere, such as `http://`."""
        hrefs = {each.strip() for each in self.markup.hrefs} if self.markup else ()
        return [each[:_SHOWN_CHARS] for each in hrefs if each.lower().startswith(_WEB) and not parse_url(each)]

    def places(self) -> list[tuple[Url, list[str]]]:
        """The pages that it links into, each with the fragments."""
        by_href, by_page = defaultdict[str, set[str]](set), dict[int, tuple[Url, set[str]]]()
        for href in anchors.hrefs_to_places(self.markup) if self.markup else ():
            by_href[href.partition("#")[0]].add(anchors.fragment_of(href))
        for href, fragments in sorted(by_href.items()):
            is_own = not href.strip() and self.markup and not self.markup.base
            if url := stored_url(self._capture.url) if is_own else self._url(href):
                by_page.setdefault(url.fp, (url, set()))[1].update(fragments)
        return [(url, sorted(fragments)) for url, fragments in by_page.values()]

    @cached_property
    def is_whole_page(self) -> bool:
        """It is what a visitor sees: not cut, not yet to be drawn by a script, and not a step to another page."""
        markup, capture = self.markup, self._capture
        if not markup or markup.refresh or capture.truncated or capture.error:
            return False
        return (
            bool(capture.served)
            or len(markup.hrefs) > _SHELL_LINKS
            or not shell.needs_script(markup, self._body.data, self._body.charset)
        )

    def anchors(self) -> set[str] | None:
        return anchors.anchors_of(self.markup) if self.markup and self.is_whole_page else None

    def insecure(self) -> list[Url]:
        """What a page over HTTPS has a browser load over HTTP."""
        if not self._capture.url.startswith("https:") or _UPGRADE in self._body.head.joined("content-security-policy"):
            return []
        frames = []
        if self.markup and (tree := self.markup.tree) is not None:
            if tree.select_one(f"meta[http-equiv='content-security-policy' i][content*='{_UPGRADE}' i]"):
                return []
            frames = self._urls(each.attr("src") or "" for each in tree.select("iframe[src], frame[src]"))
        return [url for url in dict.fromkeys([*self.assets, *frames]) if url.href.startswith("http:")]
