"""What becomes of each request that one page makes? It is answered from the archive, or refused and counted."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from softstep.crawl.batch import Batch
from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.rendering.resources import Freshness, Resources, has_answer
from softstep.crawl.steps import script_headers
from softstep.crawl.steps.parts import Parts
from softstep.model import media
from softstep.model.capture import GONE, Finding
from softstep.model.credentials import bare
from softstep.model.domains import registered_domain
from softstep.model.frontier import Need, Task
from softstep.model.http import Head
from softstep.model.rendering import MAX_REQUESTS, REASONS, BrowserAnswer, BrowserRequest, Refusal
from softstep.model.states import Flag, Kind, Problem, State
from softstep.model.units import show_count
from softstep.model.url import Url, parse_url
from softstep.store.captures import needs
from softstep.store.captures.needs import Held
from softstep.store.captures.replay import LostRecordError

_PATIENCE_S, _CROWDED_PATIENCE_S = 30.0, 3.0
"""How long a tab is kept open for one answer, and how long while other pages wait for a tab."""
_OF_THE_TRANSFER = ("content-encoding", "content-length", "transfer-encoding", "content-disposition")


class DroppedError(Exception):
    """The tab is to be closed, and the page opened again once its needs are met."""


class PutOffError(Exception):
    """The page goes back to the store, in this state."""

    def __init__(self, state: State, detail: str | None = None) -> None:
        self.state, self.detail = state, detail


class _TooManyError(Exception):
    pass


class PageRequests:
    def __init__(
        self,
        host: LeasedHost,
        task: Task,
        parts: Parts,
        batch: Batch,
        resources: Resources,
        crowded: Callable[[], bool],
    ) -> None:
        self._host, self._task, self._parts, self._batch = host, task, parts, batch
        self._resources, self._crowded = resources, crowded
        self.fresh = Freshness()
        self.may_await_pages = True
        """Not if it has itself taken the last place that the page limits leave."""
        self._new: set[int] = set()
        self._unmet: dict[int, Need] = {}
        self._document: BrowserAnswer | None = None
        self._refused, self._examples = Counter[Refusal](), dict[Refusal, str]()
        self.used: dict[str, float] = {}
        """The URLs that have answered it, each with the time of its capture."""
        self._has_data = self.is_over_limit = False
        self.deferred: str | None = None
        """In words, something on another site that the page had to do without for now."""

    @property
    def caused(self) -> int:
        """How many URLs the page has added to the frontier, in all its passes. The store keeps that as its tries."""
        return self._task.tries + len(self._new)

    def begin_pass(self, head: Head, body: bytes) -> None:
        self._document, self._refused, self._examples, self.used = _answer(head, body), Counter(), {}, {}

    async def answer(self, request: BrowserRequest) -> BrowserAnswer | None:
        if request.is_navigation and (document := self._document):
            self._document = None
            return document
        if (url := parse_url(request.href)) is None or not self._admits(request, url):
            return None
        held = await self.settled(url, request.headers, in_tab=True)
        found = await self._stored(url, held) if held else None
        if found is None:
            return None
        head, body = found
        self._has_data |= request.is_for_data and head.status < 300
        if request.is_for_data and head.status in GONE:
            self._refuse(Refusal.MISSING, url.href)
        is_page = media.declared_type(head.joined("content-type"))[0] in media.HTML and head.status < 300
        if request.is_navigation and not (is_page or 300 <= head.status < 400):
            return None
        return _answer(head, body if request.method == "GET" else b"")

    def _admits(self, request: BrowserRequest, url: Url) -> bool:
        task, links = self._task, self._parts.links
        if request.is_navigation and request.method == "GET":
            is_seeds_own = task.flags & Flag.SEED and links.scope.is_own_site(url.host)
            if url.href == task.url.partition("#")[0] or not (is_seeds_own or links.scope.would_queue(url)):
                return False
        found = links.offer(url, Kind.RESOURCE, depth=task.depth + 1, source=task.id)
        if found.state == State.NOISE or request.method == "OPTIONS":  # an advert, a tracker or a probe has no content
            return False
        if request.method not in ("GET", "HEAD"):
            self._refuse(Refusal.METHOD, f"{request.method} {bare(url.href)}")
        elif any(secret in request.href for secret in self._secrets()):
            self._refuse(Refusal.RULE, f"a URL on {url.host} that holds a secret of the session")
        elif found.state != State.QUEUED:
            self._batch.commit.found.append(found)
            self._refuse(Refusal.RULE, url.href)
        else:
            return True
        return False

    async def settled(self, url: Url, headers: dict[str, str], *, in_tab: bool) -> Held | None:
        """None if it is new, and the page has caused too many such."""
        task, session = self._task, self._parts.session
        known = script_headers.cookie_names(session.cookies_for(url.host)) if session else ()
        stored = script_headers.to_store(headers, self._secrets(), known)
        need = Need(url.host_id, url.fp, url.href, url.host, task.depth + 1, task.id, stored, None)
        with suppress(_TooManyError):
            return await self._wait_for(need, time.monotonic() if in_tab else None)
        self.is_over_limit = True
        return None

    async def await_needs(self) -> None:
        """Those that were still unmet when the tab was dropped."""
        waits = [asyncio.create_task(self._wait_for(need, None)) for need in self._unmet.values()]
        try:
            with suppress(_TooManyError):
                await asyncio.gather(*waits)
        finally:
            for wait in waits:
                wait.cancel()

    async def _wait_for(self, need: Need, tab_waits_since: float | None) -> Held:
        held = await self._resources.settled(need, self.fresh, partial(self._waiting, need, tab_waits_since))
        self._unmet.pop(need.fp, None)
        return held

    def _waiting(self, need: Need, since: float | None, held: Held | None) -> bool:
        if held is None and need.fp not in self._new:
            if self.caused >= MAX_REQUESTS:  # or a page that asks for other URLs in each pass would never end
                raise _TooManyError
            self._new.add(need.fp)
        self._unmet[need.fp] = need
        if self._host.leaving:
            raise PutOffError(State.QUEUED)
        if since and time.monotonic() - since > (_CROWDED_PATIENCE_S if self._crowded() else _PATIENCE_S):
            raise DroppedError
        return self.may_await_pages or not (held and held.is_new_page)

    async def _stored(self, url: Url, held: Held) -> tuple[Head, bytes] | None:
        if held.state == State.DEFERRED:
            self.deferred = f"it needs {url.href}, which had to wait: {held.detail}"
            if registered_domain(url.host) == registered_domain(self._host.name):
                raise PutOffError(State.DEFERRED, self.deferred)
        elif not has_answer(held):
            self._refuse(Refusal.ROBOTS if held.state == State.ROBOTS else Refusal.RULE, url.href)
            return None
        served = await self._resources.read(needs.served, held.latest) if has_answer(held) else None
        found = None
        if served and served.archived and not (served.truncated or (served.error and not served.redirect_to)):
            with suppress(LostRecordError):
                found = await self._resources.body(served)
                self.used[served.url] = served.at
        if found is None or found[0].status >= 500 or found[0].status in (401, 403, 429):
            self._refuse(Refusal.FAILED, url.href)
        return found

    def _secrets(self) -> list[str]:
        return self._parts.session.secrets() if self._parts.session else []

    def _refuse(self, refusal: Refusal, example: str) -> None:
        self._refused[refusal] += 1
        self._examples.setdefault(refusal, example[:300])

    def findings(self) -> Iterator[Finding]:
        """The gravest refusal, if there was any. Many pages look for optional data, so some may be missing."""
        gravest = next((each for each in Refusal if self._refused[each]), None)
        if gravest and not (gravest is Refusal.MISSING and self._has_data):
            yield Finding(Problem.RENDER_REFUSED, gravest.value, self._examples[gravest])

    def notes(self) -> Iterator[str]:
        for refusal in Refusal:
            if count := self._refused[refusal]:
                what = f"{show_count(count, 'request')} {REASONS[refusal]}"
                yield f"its scripts made {what} ({'the first: ' * (count > 1)}{self._examples[refusal]})"


def _answer(head: Head, body: bytes) -> BrowserAnswer:
    """A session's cookies are stored without their values, and must not replace the browser's."""
    headers = [
        (name, value)
        for name, values in head.headers.items()
        for value in values.split("\n")
        if name.replace("-", "").replace("_", "").isalnum()
        and name not in _OF_THE_TRANSFER
        and "\0" not in value
        and not (name == "set-cookie" and "=REDACTED" in value)
    ]
    return BrowserAnswer(head.status, headers, body)
