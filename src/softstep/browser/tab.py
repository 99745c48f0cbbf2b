"""Opens one page in a window, answers its requests, and says when it is done.

The page's clock is virtual, and stands still while a request is unanswered. So no timeout of the page runs out while we
wait at the gate. Time is given in rounds, each ending with a scroll, until one brings nothing new.
"""

import asyncio
import re
from base64 import b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from softstep.browser.chromium import START_S, is_at_work, starved_s
from softstep.browser.devtools import GONE, CallError, Message
from softstep.browser.window import Windows
from softstep.model.rendering import MAX_REQUESTS, MAX_ROUNDS, BrowserAnswer, BrowserRequest, Drawing, Limit, Visit

Answerer = Callable[[BrowserRequest], Awaitable[BrowserAnswer | None]]
"""None refuses the request. Whatever it raises drops the tab, and comes out of `draw`."""

_CLOCK = {"policy": "pauseIfNetworkFetchesPending", "maxVirtualTimeTaskStarvationCount": 1000}
_ROUND_MS, _LAST_ROUND_MS = 3000, 500
_PAUSE_S, _PATIENCE = 0.02, 100
"""Real time after each round, and how many more such pauses a page gets for its workers and its databases."""
_MOST_PAUSES = 15
_TICK_S, _RESCUE_S = 0.1, 5.0
_NEEDED = ("Script", "Stylesheet", "XHR", "Fetch", "Other", "Document", "Preflight")
_MOST_ASSETS = 1000
_BLANK = BrowserAnswer(200, [("Content-Type", "image/svg+xml")], b'<svg xmlns="http://www.w3.org/2000/svg"/>')
_DIGITS = re.compile(r"\d+")


class Tab:
    """For one `draw`."""

    def __init__(self, windows: Windows, answer: Answerer, *, timeout_s: float, max_chars: int) -> None:
        self._windows, self._answer = windows, answer
        self._devtools = windows.browser.devtools
        self._time_left_s, self._max_chars = timeout_s, max_chars
        self._session = self._frame = ""
        self._renderers: list[int] = []
        self._stopped: asyncio.Future[Limit] = asyncio.get_running_loop().create_future()
        self._round_over = asyncio.Event()
        self._answering: set[asyncio.Task[None]] = set()
        self._requests, self._patterns, self._patience = 0, set[str](), _PATIENCE
        self._html: str | None = None
        self._pressed_at: str | None = None
        """Where the page was when a button was first pressed."""
        self._links, self._assets = dict[str, None](), dict[str, None]()

    async def draw(self, visit: Visit) -> Drawing:
        """Raises CallError if the browser has ended or hangs, which need not be this page's doing."""
        window, is_kept = self._windows.take(visit.href), False
        try:
            async with asyncio.timeout(START_S):
                if not window.session:
                    async with self._windows.browser.opening:
                        await window.open(visit.at)
                self._session, self._frame, self._renderers = window.session, window.frame, window.renderers
                window.on_excess = lambda: self._stop(Limit.MEMORY)
                await window.prepare(visit, self._heard)
            limit = await self._within_limits(visit)
            # A page that has gone on to another may have left something under another origin.
            is_kept = not (limit or self._links or self._answering) and await window.empty()
        except TimeoutError:
            self._windows.browser.close()
            raise CallError("the browser hangs") from None
        finally:
            for task in self._answering:
                task.cancel()
            if is_kept:
                self._windows.keep(window)
            else:
                window.close()
        if self._devtools.is_gone:
            raise CallError("the browser has ended")
        return Drawing(self._html, limit, tuple(self._links), tuple(self._assets))

    # Rounds

    async def _within_limits(self, visit: Visit) -> Limit | None:
        rounds = asyncio.create_task(self._rounds(visit))
        either: list[asyncio.Future[Any]] = [rounds, self._stopped]
        waited_s = self._starved_s()
        try:
            while not (await asyncio.wait(either, timeout=_TICK_S, return_when=asyncio.FIRST_COMPLETED))[0]:
                before_s, waited_s = waited_s, self._starved_s()  # a busy machine is not the page's fault
                self._time_left_s -= 0 if self._answering else _TICK_S - max(waited_s - before_s, 0)
                if self._time_left_s < 0:
                    self._stop(Limit.TIME)
            if not self._stopped.done():
                return rounds.result()
        finally:
            rounds.cancel()
            rounds.add_done_callback(lambda task: task.cancelled() or task.exception())
        if (limit := self._stopped.result()) is not Limit.CRASH:
            await self._rescue()
        return limit

    def _starved_s(self) -> float:
        return max(map(starved_s, self._renderers), default=0.0)

    async def _rounds(self, visit: Visit) -> Limit | None:
        await self._devtools.call("Page.navigate", self._session, url=visit.href)
        quiet_rounds, stirs = 0, False
        for _ in range(MAX_ROUNDS):
            patterns = len(self._patterns)
            await self._give_time(_ROUND_MS if quiet_rounds <= stirs else _LAST_ROUND_MS)
            seen = await self._look()
            if seen.get("awaits") and self._patience:
                await self._await_other_threads()
                continue
            # What another thread finishes after a round shows only in the next. And one "Loading" may give way to
            # another, so any change earns one more.
            is_quiet = not seen.get("isBusy", True) and len(self._patterns) == patterns
            quiet_rounds, stirs = (quiet_rounds + 1) * is_quiet, bool(seen.get("stirs"))
            if quiet_rounds > 1 + stirs:
                return None
            if await self._run("__softstep.goOn()") is True:
                self._pressed_at = self._pressed_at or str(seen.get("href"))
        return Limit.CRASH if self._html is None else Limit.GROWTH if seen.get("grew") else None

    async def _give_time(self, milliseconds: int) -> None:
        self._round_over.clear()
        self._devtools.send("Emulation.setVirtualTimePolicy", self._session, budget=milliseconds, **_CLOCK)
        await self._round_over.wait()
        await asyncio.sleep(_PAUSE_S)
        for _ in range(_MOST_PAUSES if milliseconds > 1 else 0):  # on a busy machine, a script may still be compiling
            if not any(map(is_at_work, self._renderers)):
                break
            await asyncio.sleep(_PAUSE_S)
        while self._answering:  # the clock does not wait for a worker's requests
            await asyncio.wait(self._answering)
            await asyncio.sleep(_PAUSE_S)

    async def _await_other_threads(self) -> None:
        while self._patience:
            self._patience -= 1
            await self._give_time(1)
            if not await self._run("__softstep.awaits()"):
                return

    async def _look(self) -> Message:
        """Keeps the page as it is now, unless a button has led to another."""
        seen = await self._run(f"__softstep.look({self._max_chars})")
        if not (isinstance(seen, dict) and isinstance(href := seen.get("href"), str) and href.startswith("http")):
            return {}
        if self._pressed_at and _place(href) != _place(self._pressed_at):
            self._links[href] = None
            return {"isBusy": False}
        self._html = seen["html"] if isinstance(seen.get("html"), str) else self._html
        return seen

    async def _run(self, expression: str) -> object:
        """None if it failed, as when the tab is between two documents."""
        with suppress(CallError):
            answer = await self._devtools.call(
                "Runtime.evaluate", self._session, expression=expression, returnByValue=True
            )
            return answer["result"].get("value")
        return None

    async def _rescue(self) -> None:
        """Break off the page's scripts, and keep what they have drawn."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_RESCUE_S):
                self._devtools.send("Emulation.setScriptExecutionDisabled", self._session, value=True)
                while True:  # another script may be waiting behind the first
                    with suppress(TimeoutError, CallError):
                        async with asyncio.timeout(_RESCUE_S / 5):
                            await self._devtools.call("Runtime.terminateExecution", self._session)
                            if await self._look():
                                return
                    await asyncio.sleep(_TICK_S)

    def _stop(self, limit: Limit) -> None:
        if not self._stopped.done():
            self._stopped.set_result(limit)

    # Requests

    def _heard(self, event: str, details: Message) -> None:
        if event == "Fetch.requestPaused":
            self._paused(details)
        elif event == "Emulation.virtualTimeBudgetExpired":
            self._round_over.set()
        elif event == "Page.javascriptDialogOpening":
            self._devtools.send("Page.handleJavaScriptDialog", self._session, accept=False)
        elif event in ("Inspector.targetCrashed", "Inspector.detached", GONE):
            self._stop(Limit.CRASH)

    def _paused(self, paused: Message) -> None:
        number, kind, asked = paused["requestId"], paused["resourceType"], paused["request"]
        headers = {name.lower(): value for name, value in asked["headers"].items()}
        request = BrowserRequest(asked["url"], asked["method"], headers, kind == "Document", kind in ("XHR", "Fetch"))
        is_framed = request.is_navigation and paused["frameId"] != self._frame  # a frame's page is a link
        if kind in ("Image", "Font") and len(self._assets) < _MOST_ASSETS:
            self._assets[request.href] = None
        elif request.is_navigation and not is_framed and self._requests and request.method == "GET":
            self._links[request.href + asked.get("urlFragment", "")] = None
        if "access-control-request-method" in headers:
            self._reply(number, _leave_to_ask(headers))
        elif kind == "Image":  # or the page's handler of errors might put another in its place
            self._reply(number, _BLANK)
        elif (
            is_framed or _is_idle(kind, request) or self._stopped.done() or (request.is_navigation and self._pressed_at)
        ):
            self._reply(number, None)
        elif self._requests == MAX_REQUESTS:
            self._stop(Limit.REQUESTS)
        else:
            self._requests += 1
            self._patterns.add(_DIGITS.sub("", request.href))
            self._answering.add(task := asyncio.create_task(self._pass_on(number, request)))
            task.add_done_callback(self._answering.discard)

    async def _pass_on(self, number: str, request: BrowserRequest) -> None:
        try:
            self._reply(number, await self._answer(request))
        except Exception as error:
            if not self._stopped.done():
                self._stopped.set_exception(error)

    def _reply(self, number: str, answer: BrowserAnswer | None) -> None:
        if answer is None:  # a navigation that is aborted leaves the page as it is
            self._devtools.send("Fetch.failRequest", self._session, requestId=number, errorReason="Aborted")
            return
        # Or the window's next page would get it from memory, unseen by us.
        headers = [*(each for each in answer.headers if each[0] != "cache-control"), ("cache-control", "no-store")]
        lines = "\0".join(f"{name}: {value}" for name, value in headers).encode("latin-1", "replace")
        self._devtools.send(
            "Fetch.fulfillRequest",
            self._session,
            requestId=number,
            responseCode=answer.status,
            responsePhrase="-",
            binaryResponseHeaders=b64encode(lines).decode(),
            body=b64encode(answer.body).decode(),
        )


def _is_idle(kind: str, request: BrowserRequest) -> bool:
    """It adds nothing to what the page shows: a font, a stream, a beacon, or another page that is fetched ahead."""
    is_ahead = any("prefetch" in (value if "purpose" in name else name) for name, value in request.headers.items())
    wanted = request.headers.get("accept", "")
    return (
        kind not in _NEEDED or is_ahead or wanted == "text/event-stream" or (kind == "Other" and wanted[:6] == "image/")
    )


def _leave_to_ask(headers: dict[str, str]) -> BrowserAnswer:
    """The answer to a CORS preflight. The browser still checks whether the real answer may be read."""
    allowed = {
        "Origin": headers.get("origin", "*"),
        "Methods": headers["access-control-request-method"],
        "Headers": headers.get("access-control-request-headers", "*"),
        "Credentials": "true",
    }
    return BrowserAnswer(204, [(f"Access-Control-Allow-{name}", value) for name, value in allowed.items()], b"")


def _place(href: str) -> str:
    """Without what a feed changes as it grows: parameters, an anchor, and the number of its page."""
    return re.sub(r"\?[^#]*|#(?![/!]).*|/page/\d+", "", href).rstrip("/")
