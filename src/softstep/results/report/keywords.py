"""How many keywords did each stored page add? A page is read once; later reports take in only what is new."""

from collections.abc import Callable

from softstep.model import media
from softstep.model.errors import StorageError
from softstep.model.reasons import Kind
from softstep.parse.codings import Decoding
from softstep.parse.html import decode
from softstep.parse.text import visible_text
from softstep.results import words
from softstep.store import derived, reading, replay, vocabulary
from softstep.store.database import Database
from softstep.store.shelf import Shelf
from softstep.store.vocabulary import MARK, Wording

_STEP = 200
_STEP_WORDS = 200_000


def catch_up(db: Database, crawl: Database, archive: Shelf, progress: Callable[[int, int], None]) -> None:
    vocabulary.prepare(db, crawl)
    unread: int | None = 0
    while unread := vocabulary.next_unread(db, unread or 0):
        if (wording := _read(crawl, archive, unread)).words is not None:
            with db.transaction():
                vocabulary.add(db, wording)
    last = reading.last_capture(crawl)
    while numbers := vocabulary.captures_after(crawl, done := derived.mark(db, MARK), last, _STEP):
        step, seen = [], set[str]()
        for number in numbers:
            found = _read(crawl, archive, number).words
            step.append(Wording(number, found and found - seen))
            seen.update(found or ())
            if len(seen) > _STEP_WORDS:
                break
        with db.transaction():
            if derived.mark(db, MARK) == done:  # or another reader was quicker
                for wording in step:
                    vocabulary.add(db, wording)
                derived.move_mark(db, crawl, MARK, step[-1].capture)
        progress(step[-1].capture, last)


def _read(crawl: Database, archive: Shelf, number: int) -> Wording:
    capture = reading.capture_row(crawl, number)
    if not (capture and capture.status == 200 and capture.content_type in media.HTML and capture.archived):
        return Wording(number, frozenset())
    if not capture.size or vocabulary.kind_of(crawl, number) != Kind.PAGE:
        return Wording(number, frozenset())
    try:
        with replay.exchange(crawl, archive, number) as (head, payload):
            body = b"".join(Decoding(payload, head.joined("content-encoding"), capture.size))
    except StorageError:
        return Wording(number, None)
    html, _ = decode(body, media.declared_type(head.joined("content-type"))[1])
    text = f"{capture.title or ''}\n{visible_text(html)}"
    language = words.language_of(text, words.declared_language(html, head.first("content-language")))
    return Wording(number, frozenset(words.keywords(text, language)))
