"""What is kept of a page once it has been read, for every reader to share."""

from typing import NamedTuple

from softstep.model.noise import Sketch


class PageContent(NamedTuple):
    url: str
    """Its links were resolved against this."""
    markdown: str
    text: str
    language: str | None
    noise: str | None
    sketch: Sketch
    problem: str | None = None
    """Why it was set aside, if it was. It then has all its visible text at best, with no structure."""


class PageText(NamedTuple):
    """As much of a `PageContent` as those need who count words."""

    text: str
    language: str | None
