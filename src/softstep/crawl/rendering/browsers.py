"""When does a worker's browser run, and how many tabs has it? It starts with the first page that needs it."""

import asyncio
from collections import Counter
from weakref import WeakSet

from softstep.browser.chromium import Chromium
from softstep.browser.devtools import CallError
from softstep.browser.tab import Answerer, Tab
from softstep.browser.window import Windows
from softstep.model.http import MAX_PARSED_BYTES
from softstep.model.rendering import Drawing, Limit, Visit
from softstep.settings.table import Settings

MAX_TABS = 8
_IDLE_S = 60.0
_PAGES_PER_BROWSER = 1000
"""Then another takes over, so that no leak adds up."""


class Browsers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._room, self._starting = asyncio.Semaphore(MAX_TABS), asyncio.Lock()
        self._current: Windows | None = None
        self._started = WeakSet[Chromium]()
        self._tabs = Counter[Chromium]()
        self._pages = self._callers = 0
        self._idle_timer: asyncio.TimerHandle | None = None

    def is_crowded(self) -> bool:
        """Some page waits for a tab."""
        return self._callers > MAX_TABS

    async def draw(self, visit: Visit, answer: Answerer) -> Drawing:
        self._callers += 1
        try:
            async with self._room:
                return await self._draw(await self._browser(), visit, answer)
        finally:
            self._callers -= 1
            if self._idle_timer:
                self._idle_timer.cancel()
            self._idle_timer = asyncio.get_running_loop().call_later(_IDLE_S, self._close_if_idle)

    async def _draw(self, windows: Windows, visit: Visit, answer: Answerer) -> Drawing:
        settings, browser = self._settings, windows.browser
        max_chars = min(settings.max_size or MAX_PARSED_BYTES, MAX_PARSED_BYTES) + 1
        self._tabs[browser] += 1
        try:
            return await Tab(windows, answer, timeout_s=settings.render_timeout, max_chars=max_chars).draw(visit)
        except CallError:
            return Drawing(None, Limit.CRASH)
        finally:
            self._tabs -= Counter([browser])
            if windows is not self._current and browser not in self._tabs:
                browser.close()

    async def _browser(self) -> Windows:
        async with self._starting:
            if self._current is None or self._current.browser.devtools.is_gone or self._pages >= _PAGES_PER_BROWSER:
                self._retire()
                self._started.add(browser := await Chromium.start(self._settings.browser, self._settings.agent))
                self._current, self._pages = Windows(browser), 0
            self._pages += 1
            return self._current

    def _retire(self) -> None:
        """Its last tab closes it."""
        browser, self._current = self._current and self._current.browser, None
        if browser and browser not in self._tabs:
            browser.close()

    def _close_if_idle(self) -> None:
        if not self._callers:
            self._retire()

    async def close(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        for browser in self._started:
            browser.close()
        await asyncio.gather(*(browser.ended() for browser in self._started))
