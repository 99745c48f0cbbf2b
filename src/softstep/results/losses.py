"""What did a reader have to do without, because the archive is damaged? Every reader says it in these words."""

import shlex
from pathlib import Path
from typing import NamedTuple

from softstep.model.log import warn
from softstep.model.units import show_count
from softstep.model.url import fingerprint


class Loss(NamedTuple):
    url: str
    place: str
    """The WARC file, or the archive if no file is known."""
    reason: str

    def __str__(self) -> str:
        return f"{self.url} cannot be read from {self.place}: {self.reason}"


def advice(crawl: Path) -> str:
    folder = shlex.quote(str(crawl))
    return f"To fetch again what is lost, run softstep repair {folder} and then softstep crawl -o {folder}"


class Losses:
    """A URL counts once, however many of its captures are lost and however often they are asked for."""

    def __init__(self, crawl: Path) -> None:
        self._crawl = crawl
        self._pages, self._others, self._places = set[int](), set[int](), set[str]()
        self._example: Loss | None = None

    def add(self, loss: Loss, *, is_page: bool = True) -> None:
        if self._example is None or (is_page and not self._pages):
            self._example = loss
        (self._pages if is_page else self._others).add(fingerprint(loss.url))
        self._places.add(loss.place)

    def message(self, outcome: str) -> str | None:
        """`outcome` has {} for how much is lost, as in "the index lacks {}"."""
        if self._example is None:
            return None
        counts = ((len(self._pages), "page"), (len(self._others), "robots.txt or sitemap file"))
        lost = " and ".join(show_count(count, noun) for count, noun in counts if count)
        where = f" in {len(self._places):,} files" if len(self._places) > 1 else ""
        return (
            f"The archive is damaged{where}, so {outcome.format(lost)}. "
            f"For example, {self._example}. {advice(self._crawl)}"
        )

    def warn(self, outcome: str) -> None:
        if message := self.message(outcome):
            warn(message)
