"""What are hooks given, and what may they give back?"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

from turbohtml import Document, Element

from softstep.model import media
from softstep.model.url import base_of, parse_link, parse_url
from softstep.parse.html import Markup, decode, parse_tree
from softstep.parse.text import anchors, visible_text


@dataclass
class Link:
    url: str
    found_on: str
    text: str
    depth: int
    priority: int = 0
    """0 is usual, and higher goes sooner. From -15 to 15."""

    def with_priority(self, priority: int) -> "Link":
        return replace(self, priority=priority)


@dataclass(frozen=True)
class Skip:
    """Return it from `on_link` to leave the link alone. `softstep why` shows the reason."""

    reason: str


@dataclass(frozen=True)
class Event:
    kind: str
    """`fetched`, `failed`, `retry`, `skipped`, `parked`, `deferred`, `new`, `changed` or `gone`."""
    url: str
    at: str
    detail: str | None


@dataclass(frozen=True)
class Follow:
    """What `Page.follow` makes. Yield it."""

    url: str | None
    label: str | None


class Headers(Mapping[str, str]):
    """By name in any case. A repeated header's values are joined with commas."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        self._headers = headers

    def __getitem__(self, name: str) -> str:
        return self._headers[name.lower()].replace("\n", ", ")

    def __iter__(self) -> Iterator[str]:
        return iter(self._headers)

    def __len__(self) -> int:
        return len(self._headers)

    def __repr__(self) -> str:
        return repr(dict(self))


@dataclass(repr=False, eq=False)
class Page:
    """A 2xx answer, from the network or from the archive. Whatever takes parsing is worked out on first use."""

    url: str
    status: int
    headers: Headers
    body: bytes
    """Without its Content-Encoding."""
    content_type: str
    depth: int
    found_on: str | None
    tag: str | None
    data: Any
    fetched_at: str
    digest: str
    record_id: str
    """The WARC-Record-ID of the capture."""
    truncated: bool
    rendered: bool = False
    """The body is what a browser made of the page."""

    def __repr__(self) -> str:
        return f"<Page {self.url}>"

    @cached_property
    def _charset(self) -> str | None:
        return media.declared_type(self.headers.get("content-type", ""))[1]

    @cached_property
    def _markup(self) -> Markup:
        return Markup(self.body if self.content_type in media.HTML else b"", self._charset)

    @cached_property
    def _base(self) -> str:
        return base_of(self._markup.base, self.url, self._markup.encoding)

    @cached_property
    def html(self) -> str:
        """The body as text, decoded as a browser would."""
        return decode(self.body, self._charset)[0]

    @cached_property
    def text(self) -> str:
        """All that a reader sees, a line for each block. Of plain text, all of it; of other types, nothing."""
        if self.content_type in media.HTML:
            return visible_text(self.html)
        return self.html if self.content_type.startswith("text/") else ""

    @cached_property
    def markdown(self) -> str:
        """Its content, as far as this page alone shows what that is. Of plain text, all of it."""
        if self.content_type not in media.HTML:
            return self.text
        from softstep.parse.content.extract import extract, plainly

        if self._markup.tree is None:
            return plainly(self.html).markdown
        return extract(parse_tree(self.body, self._charset), self.url).markdown

    def json(self) -> Any:
        """The body as a JSON value. Raises ValueError if it is none."""
        return json.loads(self.body if self._charset is None else self.html)

    @property
    def title(self) -> str | None:
        return self._markup.title

    @cached_property
    def links(self) -> list[Link]:
        """The page's `<a href>` links to http and https URLs, in order and resolved."""
        pairs = anchors(self.html) if self.content_type in media.HTML else []
        return [Link(url, self.url, text, self.depth + 1) for href, text in pairs if (url := self.resolve(href))]

    def resolve(self, href: str) -> str | None:
        """The absolute URL that `href` means on this page, if it is http or https."""
        url = (parse_link if self.rendered else parse_url)(href, self._base, self._markup.encoding)
        return url.href if url else None

    def css(self, selector: str) -> list[Element]:
        """turbohtml elements, with `.text`, `.attr(name)`, `.attrs`, `.html` and `.select(selector)`."""
        return self._tree().select(selector)

    def xpath(self, expression: str) -> Any:
        """A list of elements or strings, or the number, string or truth value that the expression gives."""
        return self._tree().xpath(expression)

    def _tree(self) -> Document:
        if self._markup.tree is None:
            raise ValueError("this page is too large to select from; use page.text, page.links or page.html")
        return self._markup.tree

    def follow(self, href: "str | Link | None", tag: str | None = None, data: Any = None) -> Follow:
        """Propose a link. It still passes the scope, robots.txt and the gate. `data` must be fit for JSON."""
        target = href.url if isinstance(href, Link) else href
        if not isinstance(cast(object, target), str | None):
            raise TypeError(f"follow takes an href as text, not {type(href).__name__}; try element.attr('href')")
        label = None if tag is None and data is None else json.dumps([tag, data])
        return Follow(None if target is None else self.resolve(target), label)
