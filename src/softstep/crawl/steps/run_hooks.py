"""What do hooks make of a page and its links?

They work on a draft of the page's results, which joins the commit only when they are all done. They can propose and
refuse links but cannot send a request.
"""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from itertools import product
from os import PathLike, fspath

from softstep.crawl.steps.exchange import Fetched
from softstep.crawl.steps.links import LinkFilter
from softstep.hooks.page import Event, Follow, Headers, Link, Page, Skip
from softstep.hooks.registry import Hook, Hooks, call, collect
from softstep.model.capture import Capture, Finding
from softstep.model.commit import Commit, PageRows
from softstep.model.frontier import LAST_BAND, URGENT_BAND, USUAL_BAND, Found, Label, Task
from softstep.model.states import FIRST_SKIP, Flag, Kind, Problem, State
from softstep.model.units import show_time
from softstep.model.url import parse_url, stored_url

_HOOK_ERRORS = (Exception, SystemExit, KeyboardInterrupt, asyncio.CancelledError)
_EVENTS = {State.QUEUED: "retry", State.FAILED: "failed", State.PARKED: "parked", State.DEFERRED: "deferred"}


def _page(fetched: Fetched, record_id: str) -> Page:
    task, _, head, body, capture = fetched
    tag, data = json.loads(task.label) if task.label else (None, None)
    return Page(
        url=task.url,
        status=head.status,
        headers=Headers(head.headers),
        body=body.data,
        content_type=body.media_type,
        depth=task.depth,
        found_on=task.found_on,
        tag=tag,
        data=data,
        fetched_at=show_time(capture.at),
        digest=f"sha256:{capture.digest}",
        record_id=record_id,
        truncated=bool(capture.truncated) or len(body.data) < capture.size,
        rendered=capture.served is not None,
    )


class HookRunner:
    def __init__(self, hooks: Hooks, link_filter: LinkFilter) -> None:
        self._hooks, self._link_filter = hooks, link_filter

    async def run(self, fetched: Fetched, record_id: str, draft: Commit) -> None:
        task, capture, page = fetched.task, fetched.capture, _page(fetched, record_id)
        if task.label and capture.redirect_to:
            target = stored_url(capture.redirect_to)
            draft.labels.append(Label(target.host_id, target.fp, task.label))
        if self._hooks.page and capture.kind < Kind.CHECK and (page.status < 400 or page.status in (404, 410)):
            rows = await self._on_page(task, page, capture, draft) if page.status < 300 else []
            draft.rows.append(PageRows(task.id, capture.at, self._hooks.row_owners, rows))
            draft.record_bytes += sum(len(row) for _, row in rows)
        if self._hooks.link:
            await self._on_links(page, capture, draft)

    async def _on_page(self, task: Task, page: Page, capture: Capture, draft: Commit) -> list[tuple[str, str]]:
        url, rows = stored_url(task.url), []
        for hook in self._hooks.page:
            if not hook.takes(url, page.content_type, page.tag):
                continue
            try:
                items = [item for item in await collect(hook, page) if item is not None]
                rows += [(hook.owner, _as_json(item)) for item in items if not isinstance(item, Follow)]
            except _HOOK_ERRORS as error:
                self._blame(hook, error, capture, draft)
                continue
            for follow in items:
                if isinstance(follow, Follow) and follow.url:
                    target = stored_url(follow.url)
                    offer, depth = self._link_filter.offer, task.depth + 1
                    draft.found.append(offer(target, Kind.PAGE, depth=depth, source=task.id, flags=Flag.LISTED))
                    if draft.found[-1].state == State.SCOPE:
                        capture.findings += (Finding(Problem.LEFT_SCOPE, "hook", target.href),)
                    if follow.label:
                        draft.labels.append(Label(target.host_id, target.fp, follow.label))
        return rows

    async def _on_links(self, page: Page, capture: Capture, draft: Commit) -> None:
        texts: dict[int, str] | None = None
        for at, found in enumerate(draft.found):
            if found.state not in (State.QUEUED, State.DEPTH) or found.kind > Kind.CHECK or found.flags & Flag.SEED:
                continue
            if texts is None:
                texts = {stored_url(link.url).fp: link.text for link in reversed(page.links) if link.text}
            link = Link(found.url, page.url, texts.get(found.fp, ""), found.depth, USUAL_BAND - found.band)
            draft.found[at] = await self._on_link(link, found, capture, draft)

    async def _on_link(self, link: Link, found: Found, capture: Capture, draft: Commit) -> Found:
        for hook in self._hooks.link:
            try:
                result = await call(hook, link)
                if isinstance(result, Skip):
                    return found._replace(state=+State.HOOK, detail=str(result.reason)[:500])
                if not isinstance(result, Link | None) or (result and parse_url(result.url) != parse_url(found.url)):
                    raise TypeError("on_link gives back nothing, Skip(reason), or the same link with another priority")
                link = result or link
                if (band := USUAL_BAND - round(link.priority)) != found.band:
                    found = found._replace(band=min(max(band, URGENT_BAND + 1), LAST_BAND))
            except _HOOK_ERRORS as error:
                self._blame(hook, error, capture, draft)
        return found

    def _blame(self, hook: Hook, error: BaseException, capture: Capture, draft: Commit) -> None:
        note = self._hooks.blame(hook, error, capture.url, draft.notices)
        note = note.encode(errors="replace").decode()
        capture.note = capture.note or note
        capture.findings += (Finding(Problem.HOOK_ERRORS, "raised", note),)


async def tell(hooks: Hooks, commit: Commit, notices: list[str], at_s: float) -> None:
    """Give `on_event` hooks what has just been committed."""
    now = show_time(at_s)
    captures = {capture.page: capture for capture in (*(each.capture for each in commit.rereads), *commit.captures)}
    events = []
    for outcome in commit.outcomes:
        task, state, capture = outcome.task, outcome.state, captures.get(outcome.task.id)
        at = show_time(capture.at) if capture else now
        if task.kind >= Kind.SITEMAP or outcome.band != URGENT_BAND:
            continue
        if state >= FIRST_SKIP:
            events.append(Event("skipped", task.url, at, state.label))
        else:
            answer = capture and (capture.error or str(capture.status))
            events.append(Event(_EVENTS.get(state, "fetched"), task.url, at, answer or outcome.detail))
        if capture and capture.change:
            events.append(Event(capture.change.value, task.url, at, None))
    refused = [found for found in commit.found if found.state >= FIRST_SKIP and found.fresh]
    events += [Event("skipped", found.url, now, State(found.state).label) for found in refused]
    async with hooks.unless_stopped():
        for event, hook in product(events, hooks.event):
            try:
                await call(hook, event)
            except _HOOK_ERRORS as error:
                hooks.blame(hook, error, event.url, notices)


def _as_json(row: object) -> str:
    if not isinstance(row, Mapping):
        raise TypeError(f"on_page yields dicts and page.follow(...), not {type(row).__name__}")
    try:
        return json.dumps(dict(row), default=_plain, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise error.with_traceback(None) from None  # or a line of the json module would be blamed as the user's


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, set | frozenset):
        with suppress(TypeError):
            return sorted(value)
    if isinstance(value, PathLike):
        return fspath(value)
    raise TypeError(f"a row holds text, numbers, lists and dicts, not {type(value).__name__}")
