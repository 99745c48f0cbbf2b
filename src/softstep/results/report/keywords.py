"""How many keywords did each stored page add? A page is read once; later reports take in only what is new."""

from collections.abc import Callable

from softstep.model import media
from softstep.model.states import Kind
from softstep.parse.html import decode
from softstep.parse.text import visible_text
from softstep.results import words
from softstep.results.bodies import Bodies
from softstep.store.db.protocol import Database
from softstep.store.derived import database as derived_db
from softstep.store.derived import keywords as stored_keywords
from softstep.store.derived.keywords import MARK, Wording
from softstep.store.queries import lookup

_STEP = 200
_STEP_WORDS = 200_000


def catch_up(db: Database, crawl: Database, bodies: Bodies, progress: Callable[[int, int], None]) -> None:
    stored_keywords.prepare(db, crawl)
    unread: int | None = 0
    while unread := stored_keywords.next_unread(db, unread or 0):
        if (wording := _read(crawl, bodies, unread)).words is not None:
            with db.transaction():
                stored_keywords.add(db, wording)
    last = lookup.last_capture(crawl)
    while numbers := stored_keywords.captures_after(crawl, done := derived_db.mark(db, MARK), last, _STEP):
        step, seen = [], set[str]()
        for number in numbers:
            found = _read(crawl, bodies, number).words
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


def _read(crawl: Database, bodies: Bodies, number: int) -> Wording:
    capture = lookup.capture_row(crawl, number)
    if not (capture and capture.status == 200 and capture.content_type in media.HTML and capture.archived):
        return Wording(number, frozenset())
    if not capture.size or stored_keywords.kind_of(crawl, number) != Kind.PAGE:
        return Wording(number, frozenset())
    if (body := bodies.read(capture)) is None:
        return Wording(number, None)
    html, _ = decode(body.data, body.charset)
    text = f"{capture.title or ''}\n{visible_text(html)}"
    language = words.language_of(text, words.declared_language(html, body.head.first("content-language")))
    return Wording(number, frozenset(words.keywords(text, language)))
