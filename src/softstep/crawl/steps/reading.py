"""What does a page's text show that its host had not? It keeps the worker's memory of text, for the trap detector.

A view is known for a copy only beside the page that it is a view of. That page may have been fetched long before, by
another worker or in an earlier run, so the memory can also take in a page from the archive.
"""

from typing import NamedTuple

from softstep.crawl.steps.exchange import Fetched
from softstep.model.shapes import with_less
from softstep.parse.html import Markup
from softstep.policy.novelty import Memory, Novelty, PageText, Shown
from softstep.policy.overlap import Overlap, Overlaps, Phrases
from softstep.policy.traps import DEBT_LIMIT

_MAX_CREDITS = 30_000


class Reading(NamedTuple):
    novelty: Novelty
    overlap: Overlap = Overlap()
    has_form: bool = False
    is_titled: bool = True
    phrases: Phrases = Phrases()
    pictures: frozenset[str] = frozenset()


class TextReader:
    def __init__(self) -> None:
        self._memory, self._overlaps = Memory(), Overlaps()
        self._credits: dict[int, Reading] = {}
        """By the hash of a URL: the new text that it has shown with a parameter more."""

    def hold(self, host: int) -> None:
        self._memory.hosts.hold(host)

    def release(self, host: int) -> None:
        """Its text may be forgotten from here on, if other hosts need the room."""
        self._memory.hosts.release(host)

    def has_read(self, host: int, path: str) -> bool:
        """In full, and not too long ago."""
        return self._overlaps.has_measured(host, path)

    def read(self, page: Fetched, markup: Markup, *, in_full: bool, family: int = 0) -> Reading:
        """Compare the page with its host's earlier ones, and remember it. Only `in_full` is its overlap measured."""
        from softstep.parse.blocks import content_of

        task, path, capture = page.task, page.url.path, page.capture
        if (shown := content_of(markup)) is None:  # no generator bothers to make pages so large
            return Reading(Novelty(Shown.NEW, DEBT_LIMIT), Overlap(fresh=capture.size))
        digest, has_script = capture.digest or "", shown.has_script and not capture.served
        novelty = self._memory.measure(
            PageText(task.host, path, task.depth, digest, shown.blocks, shown.pictures, has_script, family)
        )
        if not in_full:
            return Reading(novelty, Overlap(fresh=novelty.amount))
        titles = [title for title in (markup.title, shown.heading) if title]
        blocks = [block for block in shown.blocks if block not in shown.typed] if shown.typed else shown.blocks
        overlap, phrases = self._overlaps.measure(task.host, titles, blocks, path)
        reading = Reading(novelty, overlap, shown.has_form, bool(titles), phrases, frozenset(shown.pictures))
        return self._with_due_credit(task.host, path, reading)

    def _with_due_credit(self, host: int, path: str, reading: Reading) -> Reading:
        """Text that came first under this URL with a parameter more, as in a sorted list, is this page's own."""
        first = self._credits.pop(hash(path) ^ host, None)
        if first and first.overlap.fresh > reading.overlap.fresh:
            reading = reading._replace(novelty=first.novelty, overlap=first.overlap)
        if len(self._credits) > _MAX_CREDITS:
            self._credits.clear()
        for base in with_less(path).values() if reading.novelty.kind is Shown.NEW else ():
            if "?" in base:
                self._credits.setdefault(hash(base) ^ host, Reading(reading.novelty, reading.overlap))
        return reading
