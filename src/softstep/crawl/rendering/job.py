"""The life of a page that is read from the archive: it is drawn if it needs that, and then goes through the pipeline.

All that a job knows can be lost at any moment. Its page is queued in the store until the job's outcome is committed,
and what it has had fetched is in the archive. So the next try repeats no request.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from softstep.crawl.batch import Batch
from softstep.crawl.context import Run
from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.pipeline import Pipeline
from softstep.crawl.rendering.browsers import Browsers
from softstep.crawl.rendering.requests import DroppedError, PageRequests, PutOffError
from softstep.crawl.rendering.resources import Freshness, Resources, has_answer
from softstep.crawl.steps import sampling
from softstep.crawl.steps.exchange import Body, Fetched, Sought
from softstep.crawl.steps.parts import Parts
from softstep.crawl.steps.rendered import as_first_seen, rendered_page
from softstep.crawl.steps.sampling import Call
from softstep.crawl.steps.select import Selector, is_new_page
from softstep.model import media
from softstep.model.capture import Capture, Finding, Reread
from softstep.model.commit import Commit
from softstep.model.frontier import Task
from softstep.model.http import Cut
from softstep.model.rendering import LIMITS, Drawing, Limit, Visit
from softstep.model.states import FIRST_SKIP, Flag, Kind, Problem, State
from softstep.model.url import parse_link, stored_url
from softstep.parse.html import Markup
from softstep.store.archive import conversion
from softstep.store.captures import needs, replay
from softstep.store.captures.needs import Served

FRESH_S = 3600.0
"""In a recrawl, what was fetched this long before a page may still answer its scripts."""
_CRASHES = 3
_LOST = "its stored bytes cannot be read; softstep repair has it fetched again"


class Means(NamedTuple):
    """What all the jobs of a worker share."""

    run: Run
    batch: Batch
    parts: Parts
    selector: Selector
    pipeline: Pipeline
    resources: Resources
    browsers: Browsers


class Job:
    def __init__(self, means: Means, host: LeasedHost, task: Task) -> None:
        self._run, self._batch, self._parts, self._selector, self._pipeline, self._resources, self._browsers = means
        self._host, self._task, self._url = host, task, stored_url(task.url)
        self._requests = PageRequests(host, task, self._parts, self._batch, self._resources, self._browsers.is_crowded)
        self.call = Call.NONE

    async def work(self) -> None:
        try:
            if served := await (self._document_of_route() if self._url.route else self._own_document()):
                with self._place_within_limits():
                    await self._take_up(served, await self._served_page(served))
        except PutOffError as put_off:
            self._put_off(put_off.state, put_off.detail)
        except replay.LostRecordError:
            self._put_off(State.DEFERRED, _LOST)

    @contextmanager
    def _place_within_limits(self) -> Iterator[None]:
        """A new page takes it only once it has its document, which may need the last one itself."""
        host, pages = self._host, +is_new_page(self._task)
        if pages and not self._selector.has_room(host):
            raise PutOffError(State.QUEUED)
        host.reserve_pages(pages)
        self._batch.charge(pages)
        self._requests.may_await_pages = not pages or self._selector.has_room(host)
        try:
            yield
        finally:
            host.reserve_pages(-pages)
            self._batch.charge(-pages)

    # What the server sent

    async def _own_document(self) -> Served | None:
        served = await self._resources.read(needs.served, self._task.previous)
        if served is None:
            raise PutOffError(State.DEFERRED, _LOST)
        if not served.archived:  # a script has asked for it in vain
            with self._place_within_limits():
                self._fail(served.error or _LOST)
            return None
        earlier = self._task.earlier
        self._set_freshness(served.at, is_visit=bool(earlier and earlier.rendering and earlier.rendering < served.id))
        return served

    async def _document_of_route(self) -> Served | None:
        """A route has no request of its own. It is drawn from the page before its `#`."""
        task, batch = self._task, self._batch
        if self._run.settings.render == "off":
            raise PutOffError(State.SETTING, "a hash route, without --render")
        found = self._parts.links.offer(self._url.document, Kind.RESOURCE, depth=0, source=None, flags=task.flags)
        if found.state != State.QUEUED:
            raise PutOffError(State(found.state), found.detail)
        self._set_freshness(batch.wall_time(), is_visit=not task.flags & Flag.RENDER)
        held = await self._requests.settled(self._url.document, {"accept": "text/html"}, in_tab=False)
        if self._selector.settle_stored(self._host, task):
            return None
        if held and (held.state == State.DEFERRED or held.state >= FIRST_SKIP):
            raise PutOffError(State(held.state), held.detail)
        if held and held.state == State.QUEUED and not has_answer(held):  # the page limit has been reached
            raise PutOffError(State.QUEUED)
        served = await self._resources.read(needs.served, held.latest) if held and has_answer(held) else None
        if served and served.redirect_to and (moved := parse_link(f"#{self._url.route}", served.redirect_to)):
            batch.commit.found.append(self._parts.links.in_place_of(task, moved))
            raise PutOffError(State.ALIAS, moved.href)
        if served and served.archived and served.status == 200 and served.content_type in media.HTML:
            return served
        cause = served and (served.error or f"it answered {served.status} with {served.content_type or 'no body'}")
        with self._place_within_limits():
            self._fail(f"there is no page before its #: {cause or 'that was not fetched'}")
        return None

    def _set_freshness(self, fetched_at: float, *, is_visit: bool) -> None:
        """A new visit is answered only by what was fetched since the page was last rendered."""
        run, earlier = self._run, self._task.earlier
        last = earlier.rendering if earlier and is_visit else None
        since = fetched_at - FRESH_S if last or run.recrawl else 0.0
        if run.recrawl and not run.recrawl.watch:  # so one recrawl asks for a bundle once, however long it takes
            since = min(since, run.membership.began or since)
        self._requests.fresh = Freshness(last or 0, since)

    async def _served_page(self, served: Served) -> Fetched:
        task, (head, data) = self._task, await self._resources.body(served)
        capture = Capture(task.id, task.host, task.url, Kind.PAGE, served.at, status=served.status, size=served.size)
        capture.content_type, capture.digest, capture.previous = served.content_type, served.digest, task.previous
        capture.truncated, capture.error = served.truncated, served.error
        capture.note = served.note if served.truncated else None
        body = Body(data, served.content_type or "", media.declared_type(head.joined("content-type"))[1])
        return Fetched(task, self._url, head, body, capture)

    # What the browser makes of it

    async def _take_up(self, served: Served, page: Fetched) -> None:
        mode, body, build = self._run.settings.render, page.body, None
        if self._url.route:
            self.call = Call.CERTAIN
        elif mode != "off" and body.media_type in media.HTML:
            self.call, build = sampling.call_for(self._host, page, Markup(body.data, body.charset), mode)
        if not self.call:
            await self._keep_served(served, page)
            return
        drawing = await self._draw(page)
        drawn, limit = self._dom(drawing), drawing.limit or (Limit.REQUESTS if self._requests.is_over_limit else None)
        if drawn and len(drawn.data) > (most := self._run.settings.max_size or len(drawn.data)):
            drawn, limit = drawn._replace(data=drawn.data[:most]), Limit.SIZE
        is_bare = not (drawn and self._requests.deferred and any(sampling.added(body, drawn)))
        if self.call is Call.CERTAIN and self._requests.deferred and is_bare:
            raise PutOffError(State.DEFERRED, self._requests.deferred)
        if build and not sampling.weigh(self._host, build, body, drawn or body):
            await self._keep_served(served, page, links=drawing.links)
        elif drawn:
            await self._keep_drawn(served, page, drawn, drawing._replace(limit=limit))
        elif self._url.route:
            self._fail(f"its rendering was cut short {LIMITS[limit or Limit.CRASH]}")
        else:
            self._note(page.capture, limit or Limit.CRASH)
            await self._keep_served(served, page, has_failed=True)

    async def _draw(self, page: Fetched) -> Drawing:
        session, url, crashes = self._parts.session, self._url, 0
        while True:
            visit = Visit(url.href, page.capture.at)
            if session:
                visit = visit._replace(cookies=tuple(session.cookies_for(url.host)), storage=session.storage_for(url))
            self._requests.begin_pass(page.head, page.body.data)
            try:
                drawing = await self._browsers.draw(visit, self._requests.answer)
            except DroppedError:
                await self._requests.await_needs()
                continue
            if drawing.limit is not Limit.CRASH or (crashes := crashes + 1) == _CRASHES:
                return drawing

    def _dom(self, drawing: Drawing) -> Body | None:
        if drawing.html is None:
            return None
        data = drawing.html.encode(errors="replace")
        return Body(self._parts.session.without_secrets(data) if self._parts.session else data, "text/html", "utf-8")

    def _note(self, capture: Capture, limit: Limit | None) -> None:
        notes = [f"its rendering was cut short {LIMITS[limit]}"] if limit else []
        capture.note = "; ".join([*notes, *self._requests.notes()]) or None
        capture.findings = (*([Finding(Problem.RENDER_CUT, limit.value)] if limit else []), *self._requests.findings())

    # The outcome

    async def _keep_drawn(self, served: Served, page: Fetched, drawn: Body, drawing: Drawing) -> None:
        task = self._task
        served_id = await self._resources.read(replay.record_id, self._run.folder.storage, served.id)
        about = conversion.Origin(task.url, self._batch.wall_time(), served_id, self._requests.used, page.head)
        rendered = rendered_page(task, served, conversion.head_of(page.head), drawn)
        capture = rendered.capture
        capture.truncated = Cut.LENGTH.value if drawing.limit is Limit.SIZE else None
        self._note(capture, drawing.limit)
        capture.records = conversion.record(about, drawn.data, capture)
        draft = Commit()
        await self._pipeline.read_stored(
            self._host,
            as_first_seen(rendered, served),
            capture.records.record_id,
            draft,
            Sought(drawing.links, drawing.assets),
        )
        self._pipeline.conclude(self._host, task, draft, State.FETCHED, capture)

    async def _keep_served(
        self, served: Served, page: Fetched, *, links: tuple[str, ...] = (), has_failed: bool = False
    ) -> None:
        """Where a rendering has failed, an earlier one stays the page."""
        task, draft = self._task, Commit()
        has_rendering = bool(task.earlier and task.earlier.rendering)
        if is_read := bool(task.flags & Flag.UNREAD) and not (has_failed and has_rendering):
            record_id = await self._resources.read(replay.record_id, self._run.folder.storage, served.id)
            await self._pipeline.read_stored(self._host, as_first_seen(page, served), record_id, draft, Sought(links))
        if is_read or has_failed:
            draft.rereads.append(Reread(task.previous or served.id, page.capture, is_read))
        self._pipeline.conclude(self._host, task, draft, State.FETCHED)

    def _fail(self, error: str) -> None:
        task = self._task
        capture = Capture(task.id, task.host, task.url, Kind.PAGE, self._batch.wall_time(), error=error)
        capture.previous, capture.basis = task.previous, task.earlier and task.earlier.standing
        self._pipeline.conclude(self._host, task, Commit(), State.FAILED, capture)

    def _put_off(self, state: State, detail: str | None) -> None:
        task, tries = self._task, self._requests.caused * (state is State.QUEUED)
        self._batch.settle(self._host, task, state, time.monotonic(), detail, tries=tries, band=task.band)
