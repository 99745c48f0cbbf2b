"""Answers a worker's browser from the archive. What the archive lacks is put in the frontier, and waited for.

Nothing here sends a request. Whichever worker holds a URL's host fetches it, and we see that after one of our commits.
"""

import asyncio
import time
from collections import Counter, OrderedDict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

from softstep.crawl.batch import Batch
from softstep.crawl.context import Aside, Run
from softstep.crawl.stored_pages import read_body
from softstep.model.frontier import RENDER_AHEAD, Need
from softstep.model.http import Head
from softstep.model.states import Flag, State
from softstep.store.captures import needs
from softstep.store.captures.needs import Held, Served

_ASK_AGAIN_S = 3.0
"""A need may take a while to reach a host that another worker holds."""
_CACHED_BYTES = 32_000_000

_Key = tuple[int, int]
_Result = TypeVar("_Result")


class Freshness(NamedTuple):
    """What a capture must be later than, to answer a rendering."""

    capture: int = 0
    at: float = 0.0


class Resources:
    def __init__(self, run: Run, batch: Batch, aside: Aside, commit_soon: Callable[[], None]) -> None:
        self._run, self._batch, self._aside, self._commit_soon = run, batch, aside, commit_soon
        self._committed, self._limit_reached = asyncio.Event(), False
        self._looking: tuple[list[_Key], asyncio.Task[dict[_Key, Held]]] | None = None
        self._asked_at: dict[_Key, float] = {}
        self._bodies, self._cached_bytes = OrderedDict[int, tuple[Head, bytes]](), 0
        self.awaited_hosts = Counter[int]()

    def committed(self, *, limit_reached: bool) -> None:
        self._limit_reached, now = limit_reached, time.monotonic()
        self._asked_at = {key: at for key, at in self._asked_at.items() if now - at < _ASK_AGAIN_S}
        self._committed.set()
        self._committed = asyncio.Event()

    async def read(self, call: Callable[..., _Result], *arguments: object) -> _Result:
        """On the store's thread, and again after an outage."""
        return await self._aside(self._run.membership.retry.call, partial(call, self._run.db, *arguments))

    async def settled(self, need: Need, fresh: Freshness, waiting: Callable[[Held | None], bool]) -> Held:
        """Its row, once there is nothing more to wait for. Before each wait, `waiting` says whether to go on."""
        key, host = (need.host, need.fp), Counter([need.host])
        while not ((held := await self._look_up(key)) and self._is_settled(held, fresh)):
            if not waiting(held) and held:
                break
            is_coming = held and held.state == State.QUEUED and held.band < -RENDER_AHEAD
            if not is_coming and key not in self._asked_at:
                self._asked_at[key] = now = time.monotonic()
                self._batch.commit.needs.append(need._replace(stale=held.latest if held and held.is_done else None))
                self._batch.touch(now)
                self._commit_soon()
            self.awaited_hosts += host
            try:
                await self._committed.wait()
            finally:
                self.awaited_hosts -= host
        return held

    def _is_settled(self, held: Held, fresh: Freshness) -> bool:
        if held.lacks_body:
            return False
        if held.state == State.QUEUED:
            return has_answer(held) or (self._limit_reached and held.is_new_page)
        return not (held.is_done and held.latest) or (held.latest > fresh.capture and (held.at or 0) >= fresh.at)

    async def _look_up(self, key: _Key) -> Held | None:
        """All that are looked up in one round of the event loop share a query."""

        async def look(keys: list[_Key]) -> dict[_Key, Held]:
            self._looking = None
            return await self.read(needs.held, keys)

        if self._looking is None:
            keys = list[_Key]()
            self._looking = keys, asyncio.create_task(look(keys))
        self._looking[0].append(key)
        return (await asyncio.shield(self._looking[1])).get(key)

    async def body(self, served: Served) -> tuple[Head, bytes]:
        """Raises LostRecordError."""
        bodies = self._bodies
        if served.id not in bodies:
            found = await self.read(read_body, self._run.folder.storage, served.id, served.size)
            self._cached_bytes += len(found[1]) * (served.id not in bodies)
            bodies[served.id] = found
        bodies.move_to_end(served.id)
        while self._cached_bytes > _CACHED_BYTES and len(bodies) > 1:
            self._cached_bytes -= len(bodies.popitem(last=False)[1][1])
        return bodies[served.id]


def has_answer(held: Held) -> bool:
    """Whether its latest capture is its answer. A page that waits to be rendered has been fetched too."""
    return bool(held.latest and (held.is_done or (held.state == State.QUEUED and held.flags & Flag.RENDER)))
