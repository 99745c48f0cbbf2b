"""Which pages are noise or near copies? Worked out from the archive when a reader asks, never by the crawl.

Captures are taken in by id, a step at a time, and a page's later capture replaces its earlier one if it now stands for
the page. A record that cannot be read is tried again by the next reader.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from softstep.model import media
from softstep.model.noise import Marks, Noise
from softstep.model.url import stored_url
from softstep.parse.blocks import text_of
from softstep.parse.html import MAX_TREE_BYTES, Markup
from softstep.parse.noise import noise_of
from softstep.results.bodies import Bodies
from softstep.store.db.protocol import Database
from softstep.store.derived import database as derived_db
from softstep.store.derived import near_duplicates
from softstep.store.folder import Folder
from softstep.store.queries import lookup
from softstep.store.queries.lookup import CaptureRow

_MARK = "pages"
_STEP = 200
_NOT_FOUND = (404, 410)


class _Reading(NamedTuple):
    capture: CaptureRow
    page: near_duplicates.Page | None = None
    failed: bool = False


@contextmanager
def open_derived(folder: Folder, crawl: Database) -> Iterator["Derived"]:
    with derived_db.open_derived(folder.path, crawl) as db:
        yield Derived(db, crawl, Bodies(crawl, folder))


def is_judged(capture: CaptureRow) -> bool:
    return capture.status == 200 and capture.content_type in media.HTML


class Derived:
    def __init__(self, db: Database, crawl: Database, bodies: Bodies) -> None:
        self._db, self._crawl, self._bodies = db, crawl, bodies

    def catch_up(self, limit_s: float = float("inf"), progress: Callable[[int, int], None] | None = None) -> bool:
        """Take in what the crawl holds now. False if time ran out. `progress` is told captures done, and all."""
        db, last, deadline = self._db, lookup.last_capture(self._crawl), time.monotonic() + limit_s
        tried = self.taken_in()
        while (done := derived_db.mark(db, _MARK)) < last:
            if time.monotonic() > deadline:
                return False
            end = min(done + _STEP, last)
            readings = [self._read(row) for row in lookup.standing_between(self._crawl, done, end)]
            with db.transaction():
                if derived_db.mark(db, _MARK) == done:  # or another reader was quicker
                    self._take_in(readings)
                    derived_db.move_mark(db, self._crawl, _MARK, end)
            if progress:
                progress(end, last)
        self._read_again(tried, deadline)  # last, or many lost records would use up every short step's time
        return True

    def _read_again(self, last: int, deadline: float) -> None:
        after = 0
        while after < last and time.monotonic() < deadline:
            if not (numbers := near_duplicates.unread(self._db, after, _STEP)):
                return
            after = numbers[-1]
            rows = [row for n in numbers if n <= last for row in lookup.standing_between(self._crawl, n - 1, n)]
            if readings := [each for each in map(self._read, rows) if not each.failed]:
                with self._db.transaction():
                    self._take_in(readings)

    def is_unread(self, capture: CaptureRow) -> bool:
        """Whether its record could not be read when it was last tried."""
        return near_duplicates.is_unread(self._db, capture.id)

    def taken_in(self) -> int:
        """The last capture that is."""
        return derived_db.mark(self._db, _MARK)

    def marks(self, capture: CaptureRow) -> Marks:
        """For a capture that is not taken in yet, what the crawl saw at a glance."""
        found = (
            near_duplicates.marks(self._db, capture.page, capture.id) if capture.page and is_judged(capture) else None
        )
        return found if found and capture.noise != Noise.VIEW else Marks(capture.noise)

    def _read(self, capture: CaptureRow) -> _Reading:
        wanted = capture.status in (200, *_NOT_FOUND) and capture.content_type in media.HTML
        if not (wanted and capture.page and capture.digest and capture.archived) or capture.size > MAX_TREE_BYTES:
            return _Reading(capture)
        if capture.truncated or capture.error or capture.noise == Noise.VIEW:
            return _Reading(capture)
        if (body := self._bodies.read(capture)) is None:
            return _Reading(capture, failed=True)
        if (text := text_of(Markup(body.data, body.charset))) is None:
            return _Reading(capture)
        from softstep.parse.minhash import sketch_of

        url, noise = stored_url(capture.url), noise_of(text)
        sketch = sketch_of(text, url.path)
        canonical = stored_url(capture.canonical).fp if capture.canonical else None
        compared = not (noise or capture.duplicate_of)
        page = near_duplicates.Page(
            id=capture.page,
            capture=capture.id,
            host=url.host_id,
            fp=url.fp,
            canonical=None if canonical == url.fp else canonical,
            heading=sketch.heading,
            gist=sketch.gist if text.blocks and url.path != "/" else None,  # some hosts send their home page as a 404
            noise=noise and noise.value,
            original=None,
            url=capture.url,
            bands=near_duplicates.pack_bands(sketch.bands if compared else []),
            shingles=sketch.shingles if compared else b"",
        )
        return _Reading(capture, page)

    def _take_in(self, readings: list[_Reading]) -> None:
        """All are stored before any is placed, so that a host's first pages have neighbours to show its template."""
        db, unplaced = self._db, []
        for capture, page, failed in readings:
            number = capture.page or 0
            near_duplicates.set_unread(db, capture.id, failed)
            if (held := near_duplicates.page(db, number)) and held.capture >= capture.id:
                continue
            near_duplicates.remove(db, number)
            if page and capture.status == 200:
                near_duplicates.add(db, page)
                unplaced.append(number)
            elif page and page.gist is not None:
                near_duplicates.add_not_found(db, page.host, page.gist, number)
            if held:
                unplaced += near_duplicates.release_copies(db, number)
        if unplaced:
            from softstep.results.copies import place

            for number in unplaced:
                place(db, number)
