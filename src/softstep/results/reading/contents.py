"""What is a stored page's content? Each distinct body is read once, and the reading is kept in `derived.db`.

A body is read by the template of its *layout*, which is learned from that layout's first pages. So before a batch is
read, its pages are offered as samples.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from softstep.model import media
from softstep.model.content import PageContent, PageText
from softstep.model.noise import Noise
from softstep.model.units import show_count
from softstep.model.url import fingerprint, stored_url
from softstep.parse.content.template import STAGES, layout_of
from softstep.results.bodies import Bodies, Body
from softstep.store.db.protocol import Database
from softstep.store.derived import contents as stored
from softstep.store.derived.contents import Layout
from softstep.store.queries import lookup
from softstep.store.queries.lookup import CaptureRow

if TYPE_CHECKING:
    from softstep.results.reading.jobs import Job, Read
    from softstep.results.reading.pool import Pool

_BATCH_BYTES = 24_000_000
_SAMPLE_BYTES = 1_000_000


class _Unread(NamedTuple):
    capture: CaptureRow
    body: Body
    layout: int


def has_content(capture: CaptureRow) -> bool:
    return bool(capture.content_type in media.HTML and capture.archived and capture.size and capture.digest)


def digest_of(capture: CaptureRow) -> int:
    return int.from_bytes(bytes.fromhex((capture.digest or "")[:16]), signed=True)


def set_aside_note(pages: int, example: str) -> str:
    return (
        f"{show_count(pages, 'page')} had to be set aside, with plain text at most and no structure. "
        f"For example, {example}"
    )


class Contents:
    """For one pass of one reader, which must close it."""

    def __init__(self, db: Database, crawl: Database, bodies: Bodies) -> None:
        self._db, self._crawl, self.bodies = db, crawl, bodies
        self._started: Pool | None = None

    def close(self) -> None:
        if self._started:
            self._started.close()

    @property
    def _pool(self) -> "Pool":
        from softstep.results.reading.pool import Pool

        self._started = self._started or Pool()
        return self._started

    def text_of(self, capture: CaptureRow) -> PageText | None:
        """None if it is no HTML, or is lost. To ask for many, `read` them first."""
        if not has_content(capture):
            return None
        if (found := stored.text(self._db, digest_of(capture))) is None:
            self.read([capture])
        return found or stored.text(self._db, digest_of(capture))

    def edition(self, capture: CaptureRow) -> int | None:
        """Differs when the content does. None if it has not been read."""
        return stored.edition(self._db, digest_of(capture)) if has_content(capture) else None

    def read(self, captures: Sequence[CaptureRow]) -> None:
        """Read those that have not been. A later one may bring a better template, and then all are read by that."""
        wanted, lost = sorted(filter(has_content, captures), key=lambda each: each.id), set[int]()
        for _ in range(len(STAGES) + 1):
            unread = stored.unread(self._db, {digest_of(each) for each in wanted if each.id not in lost})
            if not (missing := [each for each in wanted if each.id not in lost and digest_of(each) in unread]):
                return
            for batch in self._batches(self._distinct(missing, lost)):
                layouts = self._sampled(batch)
                readings = self._readings(self._job(each, layouts[each.layout]) for each in batch)
                rows = [
                    stored.packed(digest_of(each.capture), each.layout, reading)
                    for each, reading in zip(batch, readings, strict=True)
                ]
                with self._db.transaction():
                    # Another reader may have learned a later template meanwhile.
                    current = {key for key, used in layouts.items() if stored.layout(self._db, key).stage == used.stage}
                    for each, row in zip(batch, rows, strict=True):
                        if each.layout in current:
                            stored.save(self._db, row)

    def of_all(self, captures: Sequence[CaptureRow], select: str | None = None) -> dict[int, PageContent]:
        """By capture, each with its links resolved against its own URL. `select` is the user's CSS selector."""
        if select:
            return self._afresh(captures, select)
        self.read(captures)
        kept = ((each, stored.reading(self._db, digest_of(each))) for each in captures if has_content(each))
        found = {each.id: content for each, content in kept if content}
        elsewhere = [each for each in captures if (it := found.get(each.id)) and it.url != each.url and not it.problem]
        return found | self._afresh(elsewhere, None)

    def attempt(self, job: "Job") -> object:
        ((_, answer),) = self._pool.attempt_all([job])
        return answer

    def _afresh(self, captures: Iterable[CaptureRow], select: str | None) -> dict[int, PageContent]:
        """These are not kept."""
        found: dict[int, PageContent] = {}
        bodies = ((each, self.bodies.read(each)) for each in captures if has_content(each))
        for batch in self._batches((each, body) for each, body in bodies if body):
            work = (self._job(each, stored.layout(self._db, each.layout))._replace(select=select) for each in batch)
            found |= dict(zip((each.capture.id for each in batch), self._readings(work), strict=True))
        return found

    def set_aside(self) -> str | None:
        """In words, if any page is."""
        found = stored.set_aside(self._db)
        return set_aside_note(found.pages, f"{found.url} {found.problem}") if found else None

    def problem(self, capture: CaptureRow) -> str | None:
        return stored.problem(self._db, digest_of(capture)) if has_content(capture) else None

    def _distinct(self, captures: Iterable[CaptureRow], lost: set[int]) -> Iterator[tuple[CaptureRow, Body]]:
        """Each body once, from the first of its records that can be read."""
        found = set[str | None]()
        for capture in captures:
            if capture.digest in found:
                continue
            if body := self.bodies.read(capture):
                found.add(capture.digest)
                yield capture, body
            else:
                lost.add(capture.id)

    def _batches(self, pages: Iterable[tuple[CaptureRow, Body]]) -> Iterator[list[_Unread]]:
        batch, size = list[_Unread](), 0
        for capture, body in pages:
            layout = fingerprint(f"{stored_url(capture.url).authority} {layout_of(body.data)}")
            batch.append(_Unread(capture, body, layout))
            if (size := size + len(body.data)) > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _job(self, page: _Unread, layout: Layout) -> "Read":
        from softstep.results.reading.jobs import Read, Source

        capture, body, _ = page
        source, language = Source(body.data, body.charset), body.head.joined("content-language")
        return Read(capture.url, capture.title or "", source, language, layout.template)

    def _readings(self, work: Iterable["Read"]) -> Iterator[PageContent]:
        for job, answer in self._pool.attempt_all(work):
            if not isinstance(answer, PageContent):
                plain = self.attempt(job._replace(problem=answer.problem))
                answer = plain if isinstance(plain, PageContent) else job.given_up(answer.problem)
            yield answer

    # Templates

    def _sampled(self, batch: list[_Unread]) -> dict[int, Layout]:
        """Gives the layouts of the batch, having learned what they can from it."""
        by_layout = defaultdict[int, list[CaptureRow]](list)
        for page in batch:
            by_layout[page.layout] += [page.capture] * _is_fair_sample(page.capture)
        before = {key: stored.layout(self._db, key) for key in by_layout}
        after = {key: _with_samples(before[key], captures) for key, captures in by_layout.items()}
        due = [key for key, layout in after.items() if _stage(layout) > layout.stage]
        at_hand = {page.capture.id: page.body for page in batch}
        for key, template in zip(due, self._templates([after[key] for key in due], at_hand), strict=True):
            after[key] = after[key]._replace(stage=_stage(after[key]), template=template)
        if changed := [key for key in after if after[key] != before[key]]:
            with self._db.transaction():
                for key in changed:
                    if len((held := stored.layout(self._db, key)).samples) < len(after[key].samples):
                        stored.save_layout(self._db, key, after[key])
                    else:  # another reader was quicker
                        after[key] = held
        return after

    def _templates(self, layouts: list[Layout], at_hand: dict[int, Body]) -> list[object]:
        from softstep.results.reading.jobs import Failure, Learn, Source

        def body_of(number: int) -> Body | None:
            capture = None if number in at_hand else lookup.capture_row(self._crawl, number)
            return self.bodies.read(capture) if capture else at_hand.get(number)

        def job(layout: Layout) -> Learn:
            bodies = map(body_of, list(layout.samples.values())[: _stage(layout)])
            return Learn([Source(body.data, body.charset) for body in bodies if body])

        answers = [answer for _, answer in self._pool.attempt_all(map(job, layouts))]
        return [
            layout.template if isinstance(answer, Failure) else answer
            for layout, answer in zip(layouts, answers, strict=True)
        ]


def _is_fair_sample(capture: CaptureRow) -> bool:
    """A view repeats its page's content, which would then pass for template."""
    is_whole = capture.status == 200 and not (capture.truncated or capture.error)
    return is_whole and capture.noise != Noise.VIEW and capture.size <= _SAMPLE_BYTES


def _with_samples(layout: Layout, captures: list[CaptureRow]) -> Layout:
    samples = dict(layout.samples)
    for capture in captures:
        if len(samples) < STAGES[-1]:
            samples.setdefault(capture.page or 0, capture.id)
    return layout._replace(samples=samples)


def _stage(layout: Layout) -> int:
    return max((stage for stage in STAGES if stage <= len(layout.samples)), default=0)
