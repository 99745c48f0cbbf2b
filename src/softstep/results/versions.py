"""How do two versions of a page differ? In their content or only in the template around it, and in which lines."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from softstep.model import media
from softstep.model.log import warn
from softstep.model.recrawl import Change, same_gist
from softstep.model.units import show_time
from softstep.parse.html import decode
from softstep.results.derived import open_derived
from softstep.results.reading.contents import Contents, has_content
from softstep.store.captures import changes
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import last_good, lookup
from softstep.store.queries.lookup import CaptureRow

CONTENT, TEMPLATE = "content", "template"
_MAX_TEXT_BYTES = 4_000_000


class Difference(NamedTuple):
    part: str | None
    """None if a version is pruned or lost."""
    diff: str | None
    """None too if a version is no text."""


class _Version(NamedTuple):
    capture: CaptureRow | None
    """None before the page was there."""
    text: str | None
    """Its Markdown, if it is HTML."""

    @property
    def label(self) -> str:
        return f"{self.capture.url}\t{show_time(self.capture.at)}" if self.capture else "/dev/null"

    @property
    def is_html(self) -> bool:
        return bool(self.capture and _has_body(self.capture) and self.capture.content_type in media.HTML)


@contextmanager
def open_versions(folder: Folder, db: Database, select: str | None) -> Iterator["Versions"]:
    with open_derived(folder, db) as derived:
        if not select:
            derived.catch_up()  # for the templates
        yield Versions(db, derived.contents, select)
        derived.contents.bodies.losses.warn("there is no telling what changed in {}")


class Versions:
    def __init__(self, db: Database, contents: Contents, select: str | None = None) -> None:
        self._db, self._contents, self._select = db, contents, select

    def differences(self, changed: Sequence[int], *, with_diff: bool) -> list[Difference]:
        """For captures that a recrawl took for a change."""
        pairs = [(self._row(changes.version_before(self._db, number)), self._row(number)) for number in changed]
        found = self.between(pairs, with_diff=with_diff)
        for at, (number, (old, _)) in enumerate(zip(changed, pairs, strict=True)):
            if old is None and (change := changes.change_of(self._db, number)) != Change.NEW:
                found[at] = Difference(CONTENT if change == Change.GONE else None, None)
        return found

    def same_since(self, captures: Sequence[CaptureRow], since: float) -> set[int]:
        """Those whose content is what their page had at that time."""
        pairs = [(old, new) for new in captures if (old := self.at(new.id, since)) and old.status == new.status]
        unsure = [(old, new) for old, new in pairs if old.digest != new.digest]
        parts = zip(unsure, self.between(unsure, with_diff=False), strict=True)
        return {new.id for _, new in pairs} - {new.id for (_, new), (part, _) in parts if part != TEMPLATE}

    def at(self, latest: int, moment: float) -> CaptureRow | None:
        number = changes.version_at(self._db, latest, moment)
        return self._row(last_good.as_of(self._db, number) if number else None)

    def between(
        self, pairs: Sequence[tuple[CaptureRow | None, CaptureRow | None]], *, with_diff: bool
    ) -> list[Difference]:
        captures = [capture for pair in pairs for capture in pair if capture and _has_body(capture)]
        contents = self._contents.of_all(captures, self._select)

        def version(capture: CaptureRow | None) -> _Version:
            content = capture and contents.get(capture.id)
            return _Version(capture, content.markdown if content else self._text(capture) if capture else "")

        versions = [(version(old), version(new)) for old, new in pairs]
        return [Difference(_part(*each), self._diff(*each) if with_diff else None) for each in versions]

    def _row(self, number: int | None) -> CaptureRow | None:
        return lookup.capture_row(self._db, number) if number else None

    def _text(self, capture: CaptureRow) -> str | None:
        if not _has_body(capture):
            return f"Redirects to <{capture.redirect_to}>" if capture.redirect_to else ""
        kind = capture.content_type or ""
        is_text = kind.startswith("text/") or kind.endswith(("json", "xml", "javascript"))
        if has_content(capture) or not (is_text and capture.archived and capture.size <= _MAX_TEXT_BYTES):
            return None
        if (body := self._contents.bodies.read(capture)) is None:
            return None
        text = decode(body.data, body.charset)[0]
        with suppress(ValueError, RecursionError):
            if kind.endswith("json"):  # which is often one line
                return json.dumps(json.loads(text), ensure_ascii=False, indent=1, sort_keys=True)
        return text

    def _diff(self, old: _Version, new: _Version) -> str | None:
        if old.text is None or new.text is None:
            return None
        from softstep.results.reading.jobs import Compare, Failure

        answer = self._contents.attempt(Compare(old.text, new.text, old.label, new.label))
        if isinstance(answer, Failure):
            warn(f"There is no diff for {new.label.partition(chr(9))[0]}: it {answer.problem}")
            return None
        return str(answer)


def _has_body(capture: CaptureRow) -> bool:
    return 200 <= (capture.status or 0) < 300 and not capture.redirect_to


def _part(old: _Version, new: _Version) -> str | None:
    """A clock in the content is no change, here as in the recrawl."""
    if not (old.capture and new.capture and old.is_html and new.is_html):
        return CONTENT
    if old.text is None or new.text is None:
        return None
    from softstep.parse.change_digest import gist_of

    def gist(text: str, capture: CaptureRow) -> str:
        return gist_of(text.encode(), "text/plain", "utf-8", capture.url, capture.at)

    is_same = old.text == new.text or same_gist(gist(old.text, old.capture), gist(new.text, new.capture))
    return TEMPLATE if is_same else CONTENT
