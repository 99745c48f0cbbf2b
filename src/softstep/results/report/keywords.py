"""How many keywords did each stored page add? They are those of its title and its content."""

from collections.abc import Callable, Iterator

from softstep.results import words
from softstep.results.reading.contents import Contents, has_content
from softstep.store.db.protocol import Database
from softstep.store.derived import database as derived_db
from softstep.store.derived import keywords as stored_keywords
from softstep.store.derived.keywords import MARK, Wording
from softstep.store.queries import lookup
from softstep.store.queries.lookup import CaptureRow

_STEP = 200
_STEP_WORDS = 200_000


def catch_up(db: Database, crawl: Database, contents: Contents, progress: Callable[[int, int], None]) -> None:
    stored_keywords.prepare(db, crawl)
    unread: int | None = 0
    while unread := stored_keywords.next_unread(db, unread or 0):
        if (wording := next(_worded(crawl, contents, [unread]))).words is not None:
            with db.transaction():
                stored_keywords.add(db, wording)
    last = lookup.last_capture(crawl)
    while numbers := stored_keywords.captures_after(crawl, done := derived_db.mark(db, MARK), last, _STEP):
        step, seen = [], set[str]()
        for number, found in _worded(crawl, contents, numbers):
            step.append(Wording(number, found and found - seen))
            seen.update(found or ())
            if len(seen) > _STEP_WORDS:
                break
        with db.transaction():
            if derived_db.mark(db, MARK) == done:  # or another reader was quicker
                for wording in step:
                    stored_keywords.add(db, wording)
                derived_db.move_mark(db, crawl, MARK, step[-1].capture)
        progress(step[-1].capture, last)


def _worded(crawl: Database, contents: Contents, numbers: list[int]) -> Iterator[Wording]:
    rows = {number: lookup.capture_row(crawl, number) for number in numbers}
    pages = {number: row for number, row in rows.items() if row and _has_keywords(crawl, row)}
    contents.read(list(pages.values()))
    for number in numbers:
        if not (capture := pages.get(number)):
            yield Wording(number, frozenset())
        elif reading := contents.text_of(capture):
            text = f"{capture.title or ''}\n{reading.text}"
            yield Wording(number, words.distinct_keywords(text, reading.language))
        else:
            yield Wording(number, None)


def _has_keywords(crawl: Database, capture: CaptureRow) -> bool:
    """A body that an earlier capture has too can add none."""
    is_page = capture.status == 200 and has_content(capture) and capture.size > 0
    return is_page and stored_keywords.is_first_page_with_its_body(crawl, capture.id)
