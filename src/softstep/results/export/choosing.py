"""Which captures does an export of pages take? When it ends, it tells its user what they might not expect."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import NamedTuple, Self

from softstep.model.capture import GONE
from softstep.model.content import PageContent
from softstep.model.log import warn
from softstep.model.noise import Marks
from softstep.model.units import show_count
from softstep.results.bodies import Bodies
from softstep.results.derived import Derived, at_a_glance, open_derived
from softstep.results.export.fields import OF_CONTENT, Selection
from softstep.results.reading.contents import has_content, set_aside_note
from softstep.results.usage import Terms
from softstep.results.versions import Versions
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import export as export_queries
from softstep.store.queries import last_good, lookup
from softstep.store.queries.export import Which
from softstep.store.queries.lookup import CaptureRow

Progress = Callable[[int, int], None]
"""Is told how much is done, and how much there is."""
Dropped = Callable[[str], None]
"""Is told the URL of each page that is known not to belong. A page that failed or is lost is not."""

_MARKS = frozenset({"duplicate_of", "near_duplicate_of", "noise"})
_BATCH_PAGES, _BATCH_BYTES = 200, 16_000_000


class Taken(NamedTuple):
    capture: CaptureRow
    marks: Marks
    usage: dict[str, str | None] | None
    content: PageContent | None = None


class Choosing:
    """For one export."""

    def __init__(self, folder: Folder, db: Database, chosen: Selection, dropped: Dropped | None = None) -> None:
        self._db, self._chosen, self._dropped, self._stack = db, chosen, dropped, ExitStack()
        self._needs_content = not OF_CONTENT.isdisjoint(chosen.fields)
        self._needs_marks = chosen.clean or not _MARKS.isdisjoint(chosen.fields)
        self._derived: Derived | None = None
        if self._needs_marks or self._needs_content:
            self._derived = self._stack.enter_context(open_derived(folder, db))
        self.bodies = self._derived.contents.bodies if self._derived else Bodies(db, folder)
        self._terms = Terms(db, folder)
        self._refused = self._refusing = self._unmatched = self._set_aside = 0
        self._refusals, self._problem = Counter[str](), ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        is_corpus = self._chosen.content_only
        self.bodies.losses.warn(
            "the export leaves out {}" if is_corpus else "fields that need the body are empty for {}"
        )
        for message in self._notes():
            warn(message)

    def pages(self, progress: Progress | None = None) -> Iterator[Taken]:
        last, before = lookup.last_capture(self._db), 0
        if self._derived and (self._needs_marks or not self._chosen.select):
            before = last
            self._derived.catch_up(progress=progress and (lambda done, _: progress(min(done, last), 2 * last)))
        for batch in _batches(self._wanted(last)):
            for page in self._with_content(batch) if self._needs_content else batch:
                if progress:
                    progress(before + page.capture.id, before + last)
                if refusals := [use for use, verdict in (page.usage or {}).items() if verdict == "no"]:
                    self._refusing += 1
                    self._refusals.update(refusals)
                yield page
        if progress:
            progress(before + last, before + last)

    def _wanted(self, last: int) -> Iterator[Taken]:
        chosen, derived = self._chosen, self._derived
        which = Which.ALL if chosen.table == "captures" else Which.STANDING if chosen.content_only else Which.LATEST
        for capture in export_queries.captures(self._db, last, which, chosen.since):
            marks = derived.marks(capture) if derived else at_a_glance(capture)
            if (chosen.clean and not _is_clean(capture, marks)) or (self._dropped and capture.status in GONE):
                self._drop(capture)
            elif chosen.use and (self._usage(capture) or {})[chosen.use] == "no":
                self._refused += 1
                self._drop(capture)
            elif not (self._is_lost(capture) and chosen.content_only):
                yield Taken(capture, marks, self._usage(capture))

    def _is_lost(self, capture: CaptureRow) -> bool:
        """As far as its marks needed the body."""
        return bool(self._derived and self._derived.is_unread(capture)) and self.bodies.read(capture) is None

    def _usage(self, capture: CaptureRow) -> dict[str, str | None] | None:
        """An older crawl has it only in the archive, which is not read for an export of addresses alone."""
        is_asked = self._chosen.use or "usage" in self._chosen.fields or self._needs_content
        return self._terms.of(capture) if is_asked or capture.usage is not None else None

    def _drop(self, capture: CaptureRow) -> None:
        is_telling = capture.status in GONE or (0 < (capture.status or 0) < 400 and not _broke_off(capture))
        if self._dropped and is_telling:
            self._dropped(capture.url)

    def _with_content(self, batch: list[Taken]) -> Iterator[Taken]:
        assert self._derived
        chosen, contents = self._chosen, self._derived.contents
        if chosen.since and chosen.new_content_only:
            same = Versions(self._db, contents, chosen.select).same_since(
                [page.capture for page in batch], chosen.since
            )
            batch = [page for page in batch if page.capture.id not in same]
        found = contents.of_all([page.capture for page in batch], chosen.select)
        for page in batch:
            content = found.get(page.capture.id)
            if not has_content(page.capture):
                self._drop(page.capture)
            elif content is None and chosen.content_only:
                continue
            elif content and content.problem:
                self._set_aside += 1
                self._problem = self._problem or f"{page.capture.url} {content.problem}"
            elif content and chosen.select and not content.markdown:
                self._unmatched += 1
                content = None
            yield page._replace(content=content)

    def _notes(self) -> Iterator[str]:
        if self._set_aside:
            yield set_aside_note(self._set_aside, self._problem)
        if self._unmatched:
            yield f"--select {self._chosen.select!r} finds no content in {show_count(self._unmatched, 'page')}"
        if self._refused:
            yield f"Left out {show_count(self._refused, 'page')} whose site says no to {self._chosen.use}"
        if self._refusing:
            yield refusals_note(self._refusing, self._refusals)


def refusals_note(pages: int, uses: Counter[str]) -> str:
    each = ", ".join(f"{use}: {count:,}" for use, count in uses.items())
    return (
        f"The export includes {show_count(pages, 'page')} whose site says no to some use ({each}). "
        "--use leaves such pages out of an export of pages or chunks"
    )


def _batches(pages: Iterator[Taken]) -> Iterator[list[Taken]]:
    batch, size = list[Taken](), 0
    for page in pages:
        batch.append(page)
        if (size := size + page.capture.size) > _BATCH_BYTES or len(batch) == _BATCH_PAGES:
            yield batch
            batch, size = [], 0
    yield batch


def _broke_off(capture: CaptureRow) -> bool:
    return capture.truncated in last_good.BROKEN_OFF


def _is_clean(capture: CaptureRow, marks: Marks) -> bool:
    return capture.status == 200 and bool(capture.archived) and not _broke_off(capture) and marks == Marks()
