"""Has this name gone, or has DNS?

A failed look-up is believed only if a *witness*, a name that resolved before, still does. Otherwise the fault is ours,
and look-ups wait for DNS to come back.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Iterable

from softstep.model.http import UNKNOWN_HOST
from softstep.net.dns import Answer, Resolver

OUTAGE = "DNS look-up failed: names that resolved before do not resolve either, so the fault is probably on our side"
LEAST_PATIENCE_S, MOST_PATIENCE_S = 45.0, 600.0
"""How long an outage is waited out: the former without a delay, and the latter at the usual one."""
BLIND_PATIENCE_S = 30.0
BLIND_NAMES = 20
"""Before any name has resolved, so many unknown ones are a sign of an outage, though no proof."""
_WITNESSES = 3
_GATHER_S, _RETRY_S = 0.3, 2.0
_OUTAGE_TTL_S = 30.0


class NameService:
    def __init__(self, resolver: Resolver, delay_s: float, *, noticed: Callable[[str], None]) -> None:
        self._resolver, self._noticed = resolver, noticed
        self._patience_s = min(max(delay_s * MOST_PATIENCE_S, LEAST_PATIENCE_S), MOST_PATIENCE_S)
        self._resolvers = [resolver]
        """Each outage leaves a cache of wrong answers behind, so another resolver takes over."""
        self._witnesses: deque[str] = deque(maxlen=_WITNESSES)
        self._unknown: list[str] = []
        self._next_check: asyncio.Task[bool] | None = None
        self._out_since: float | None = None
        self._out_until = -math.inf

    def remember(self, names: Iterable[str]) -> None:
        """These have resolved. One without a dot proves nothing, since it is usually in the hosts file."""
        for name in names:
            if "." in name and name not in self._witnesses and not self._resolver.known(name):
                self._witnesses.append(name)

    async def look_up(self, name: str, *, awaited: bool) -> Answer:
        """Only a look-up that its host has `awaited` waits. Any other host goes on with the address that it has."""
        began = time.monotonic()
        answer = await self._resolvers[-1].look_up(name)
        if answer.error and awaited:
            if answer.error == UNKNOWN_HOST and len(self._unknown) < BLIND_NAMES:
                self._unknown.append(name)
            if not await self._await_dns():
                return Answer([], _OUTAGE_TTL_S, OUTAGE) if self._witnesses else answer
            if self._out_until >= began:
                answer = await self._resolvers[-1].look_up(name)
        if not answer.error:
            self.remember([name])
        return answer

    async def _await_dns(self) -> bool:
        """Returns whether DNS works."""
        while True:
            # Failures share a check, but only one that begins after them.
            self._next_check = check = self._next_check or asyncio.create_task(self._check())
            if await asyncio.shield(check):
                return True
            patience_s = self._patience_s if self._witnesses else BLIND_PATIENCE_S
            if self._out_since is not None and time.monotonic() - self._out_since > patience_s:
                return False

    async def _check(self) -> bool:
        await asyncio.sleep(_GATHER_S if self._out_since is None else _RETRY_S)
        self._next_check = None
        names = list(self._witnesses) or (self._unknown if len(self._unknown) >= BLIND_NAMES else [])
        # The latest first. The others are asked only if it has gone.
        works = not names or not (await self._look_up_afresh(names[-1])).error
        if not works:
            works = any(not each.error for each in await asyncio.gather(*map(self._look_up_afresh, names[:-1])))
        now = time.monotonic()
        if not works and self._out_since is None:
            self._out_since = now
            self._noticed("no name resolved for a while, so look-ups waited for DNS")
        if self._out_since is not None:
            self._out_until = now
        if works and self._out_since is not None:
            self._out_since = None
            self._resolvers.append(self._resolver.afresh())
        return works

    async def _look_up_afresh(self, name: str) -> Answer:
        """Past the resolver's cache, which holds good answers from before an outage."""
        resolver = self._resolver.afresh()
        try:
            return await resolver.look_up(name)
        finally:
            await resolver.close()

    async def close(self) -> None:
        if self._next_check:
            self._next_check.cancel()
        for resolver in self._resolvers:
            await resolver.close()
