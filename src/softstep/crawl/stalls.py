"""For how long has this process stood still: stopped by a signal, asleep with its machine, or held up by a hook?

A request that runs out of time meanwhile is no fault of its page.
"""

import asyncio

from softstep.crawl.deadline import steady_time

_TICK_S = 0.25


class StallClock:
    def __init__(self) -> None:
        self._total_s, self._seen_at = 0.0, steady_time()
        self._timer = asyncio.get_running_loop().call_later(_TICK_S, self._tick)

    def total_s(self) -> float:
        now = steady_time()
        if (gap_s := now - self._seen_at) > 2 * _TICK_S:
            self._total_s += gap_s
        self._seen_at = now
        return self._total_s

    def close(self) -> None:
        self._timer.cancel()

    def _tick(self) -> None:
        self.total_s()
        self._timer = asyncio.get_running_loop().call_later(_TICK_S, self._tick)
