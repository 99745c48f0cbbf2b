"""Which pages are noise or near copies? Worked out from the archive when a reader asks, never by the crawl.

Captures are taken in by id, a step at a time, and a page's later capture replaces its earlier one if it now stands for
the page. A record that cannot be read is tried again by the next reader.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from softstep.model import media
from softstep.model.noise import Marks, Noise
from softstep.model.shapes import complexity, parts_of
from softstep.model.url import stored_url
from softstep.results.bodies import Bodies
from softstep.results.reading.contents import Contents, digest_of, has_content
from softstep.store.db.protocol import Database
from softstep.store.derived import contents as stored_contents
from softstep.store.derived import database as derived_db
from softstep.store.derived import near_duplicates
from softstep.store.folder import Folder
from softstep.store.queries import lookup
from softstep.store.queries.lookup import CaptureRow

_MARK = "pages"
_STEP = 200
_NOT_FOUND = (404, 410)
_CAPTURE_BITS, _SEGMENT_BITS = 44, 6


@contextmanager
def open_derived(folder: Folder, crawl: Database) -> Iterator["Derived"]:
    with (
        derived_db.open_derived(folder.path, crawl) as db,
        closing(Contents(db, crawl, Bodies(crawl, folder))) as contents,
    ):
        yield Derived(db, crawl, contents)


def is_judged(capture: CaptureRow) -> bool:
    return capture.status == 200 and capture.content_type in media.HTML


class Derived:
    def __init__(self, db: Database, crawl: Database, contents: Contents) -> None:
        self.db, self._crawl, self.contents = db, crawl, contents

    def catch_up(self, limit_s: float = float("inf"), progress: Callable[[int, int], None] | None = None) -> bool:
        """Take in what the crawl holds now. False if time ran out. `progress` is told captures done, and all."""
        db, last, deadline = self.db, lookup.last_capture(self._crawl), time.monotonic() + limit_s
        tried = self.taken_in()
        while (done := derived_db.mark(db, _MARK)) < last:
            if time.monotonic() > deadline:
                return False
            end = min(done + _STEP, last)
            rows = self._read(lookup.standing_between(self._crawl, done, end))
            with db.transaction():
                if derived_db.mark(db, _MARK) == done:  # or another reader was quicker
                    self._take_in(rows)
                    derived_db.move_mark(db, self._crawl, _MARK, end)
            if progress:
                progress(end, last)
        self._read_again(tried, deadline)  # late, or many lost records would use up every short step's time
        while numbers := stored_contents.take_stale(db, _STEP):
            rows = self._read(self._standing(numbers))
            with db.transaction():
                self._take_in(rows, again=True)
                stored_contents.forget_stale(db, numbers)
        return True

    def _standing(self, numbers: list[int]) -> list[CaptureRow]:
        return [row for n in numbers for row in lookup.standing_between(self._crawl, n - 1, n)]

    def _read_again(self, last: int, deadline: float) -> None:
        after = 0
        while after < last and time.monotonic() < deadline:
            if not (numbers := near_duplicates.unread(self.db, after, _STEP)):
                return
            after, rows = numbers[-1], self._read(self._standing([n for n in numbers if n <= last]))
            if found := [row for row in rows if self.contents.edition(row) is not None]:
                with self.db.transaction():
                    self._take_in(found)

    def is_unread(self, capture: CaptureRow) -> bool:
        """Whether its record could not be read when it was last tried."""
        return near_duplicates.is_unread(self.db, capture.id)

    def taken_in(self) -> int:
        """The last capture that is."""
        return derived_db.mark(self.db, _MARK)

    def marks(self, capture: CaptureRow) -> Marks:
        """For a capture that is not taken in yet, what the crawl saw at a glance."""
        is_taken = capture.page and is_judged(capture) and capture.noise != Noise.VIEW
        found = near_duplicates.marks(self.db, capture.page or 0, capture.id) if is_taken else None
        return found or at_a_glance(capture)

    def _read(self, rows: list[CaptureRow]) -> list[CaptureRow]:
        self.contents.read([row for row in rows if _is_compared(row)])
        return rows

    def _take_in(self, rows: list[CaptureRow], *, again: bool = False) -> None:
        """All are stored before any is placed, so that a host's first pages have neighbours to show its template."""
        db, unplaced = self.db, []
        for capture in rows:
            number, is_compared = capture.page or 0, _is_compared(capture)
            held = near_duplicates.page(db, number)
            if held and held.capture >= capture.id + again:
                continue
            if held and is_compared and capture.status == 200 and held.digest == digest_of(capture) and not again:
                near_duplicates.confirm(db, number, capture.id)
                continue
            summary = stored_contents.summary(db, digest_of(capture)) if is_compared else None
            near_duplicates.set_unread(db, capture.id, is_compared and summary is None)
            near_duplicates.remove(db, number)
            if summary and capture.status == 200:
                page = _page(capture, summary, held.rank if held else rank_of(stored_url(capture.url).path, capture.id))
                if (best := near_duplicates.best_with(db, page.digest)) and page.rank < best.rank:
                    unplaced += near_duplicates.withdraw(db, best)
                near_duplicates.add(db, page)
                unplaced.append(number)
            elif summary and summary.sketch.gist is not None:
                near_duplicates.add_not_found(db, stored_url(capture.url).host_id, summary.sketch.gist, number)
            if held:
                heir = near_duplicates.best_with(db, held.digest)
                unplaced += near_duplicates.release_copies(db, number) + ([heir.id] if heir else [])
        if unplaced:
            from softstep.results.copies import place

            for number in unplaced:
                place(db, number)


def at_a_glance(capture: CaptureRow) -> Marks:
    return Marks(capture.noise, duplicate_of=capture.duplicate_of)


def _is_compared(capture: CaptureRow) -> bool:
    is_whole = capture.status in (200, *_NOT_FOUND) and not (capture.truncated or capture.error)
    return is_whole and has_content(capture) and capture.page is not None and capture.noise != Noise.VIEW


def rank_of(path: str, capture: int) -> int:
    """Of two copies the plainer URL is the page, as a file is beside its old version. Or else the first fetched."""
    segments = min(sum(map(bool, parts_of(path).segments)), (1 << _SEGMENT_BITS) - 1)
    return (complexity(path) << _SEGMENT_BITS | segments) << _CAPTURE_BITS | capture


def _page(capture: CaptureRow, summary: stored_contents.Summary, rank: int) -> near_duplicates.Page:
    url, sketch = stored_url(capture.url), summary.sketch
    canonical = stored_url(capture.canonical).fp if capture.canonical else None
    return near_duplicates.Page(
        id=capture.page or 0,
        capture=capture.id,
        host=url.host_id,
        fp=url.fp,
        digest=digest_of(capture),
        rank=rank,
        canonical=None if canonical == url.fp else canonical,
        heading=sketch.heading,
        gist=sketch.gist,
        noise=summary.noise,
        original=None,
        url=capture.url,
        bands=near_duplicates.pack_bands([] if summary.noise else sketch.bands),
        shingles=b"" if summary.noise else sketch.shingles,
    )
