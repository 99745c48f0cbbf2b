"""Remembers the views that came too early to be known for views.

A feed may lead to a diff before anything has led to its article. The diff's text is then new, so it passes for content.
Such a *forerunner* is kept here until its *subject* comes: a page with a simpler URL, whose names are all in the
forerunner's URL, and whose text is mostly the forerunner's. Both are then judged as if the subject had come first.
"""

from typing import NamedTuple

from softstep.crawl.steps.reading import Reading
from softstep.model.shapes import complexity, own_names, parts_of
from softstep.model.url import Url
from softstep.policy import views
from softstep.policy.overlap import SAMPLE_EVERY
from softstep.policy.views import Sample, Yield

_MAX_HASHES = 150_000
"""Beyond so many phrases, pictures and names, all forerunners are forgotten. They then stay content."""


class Forerunner(NamedTuple):
    task: int
    page: Sample
    found: Yield
    """What it was taken for."""
    reading: Reading


class Forerunners:
    def __init__(self) -> None:
        self._by_task: dict[int, Forerunner] = {}
        self._by_name: dict[int, dict[str, set[int]]] = {}
        """For each host: the tasks that have a name in their URLs."""
        self._hashes = 0

    def note(self, url: Url, early: Forerunner) -> None:
        """For a page that passed for content, though its site marks it as none."""
        if self._hashes > _MAX_HASHES:
            self._by_task, self._by_name, self._hashes = {}, {}, 0
        names = _stems(parts_of(url.path).names)
        self._hashes += len(early.reading.phrases.shown) + len(early.reading.pictures) + len(names)
        self._by_task[early.task] = early
        for name in names:
            self._by_name.setdefault(url.host_id, {}).setdefault(name, set()).add(early.task)

    def about(self, url: Url) -> list[Forerunner]:
        """Those whose subject it may be, by its URL."""
        by_name = self._by_name.get(url.host_id)
        if not (by_name and (names := _stems(own_names(url.path)))):
            return []
        tasks = set.intersection(*(by_name.get(name, set()) for name in names))
        named = filter(None, map(self._by_task.get, sorted(tasks)))
        return [early for early in named if complexity(url.path) < complexity(early.page.path)]

    def meet(self, early: Forerunner, subject: Reading) -> tuple[Sample, Reading] | None:
        """What each would have been in the other order. None unless that makes the forerunner a view."""
        shared = early.reading.phrases.first & subject.phrases.shown
        if 2 * len(shared) <= subject.phrases.telling:  # a list that shows it among others is not its subject
            return None
        words = SAMPLE_EVERY * len(shared)
        page = early.page._replace(
            novelty=early.page.novelty._replace(
                pictures=early.page.novelty.pictures and not early.reading.pictures <= subject.pictures
            ),
            overlap=early.page.overlap.with_fresh(-words)._replace(own_title=False),
        )
        if views.judge(page)[0] is not Yield.VIEW:
            return None
        del self._by_task[early.task]
        phrases = subject.phrases._replace(first=subject.phrases.first | shared)
        overlap = subject.overlap.with_fresh(words)
        return page, subject._replace(novelty=early.page.novelty, overlap=overlap, phrases=phrases)


def _stems(names: frozenset[str]) -> set[str]:
    return {name.partition(".")[0] for name in names}
