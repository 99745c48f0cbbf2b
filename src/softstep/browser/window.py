"""Where is a page drawn? In a window with a browser context of its own, as a first-time visitor would have.

To start a window's process and compile a site's scripts costs more than to draw a page. So a window whose page has
ended well is emptied of all that the page left, and kept for the next page of the same origin.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files

from softstep.browser.chromium import Chromium, resident_bytes
from softstep.browser.devtools import CallError, Listener, Message
from softstep.model.rendering import MAX_MEMORY_BYTES, Visit
from softstep.model.url import stored_url

_SCRIPT = files(__package__).joinpath("page.js").read_text("utf-8")
_PAGES_PER_WINDOW, _SPARE_WINDOWS = 50, 4
_EMPTYING_S = 3.0
_BLANK_PATH = "/.well-known/softstep-blank"
"""A page of the same origin keeps the process. It is answered here, and never asked for."""
_FORGET = "localStorage.clear(), sessionStorage.clear(), name = '', location.pathname"
_STORAGE = "indexeddb,cache_storage,file_systems,storage_buckets"


class Window:
    def __init__(self, browser: Chromium, origin: str) -> None:
        self._browser, self._devtools, self.origin = browser, browser.devtools, origin
        self.session = self.frame = self._context = self._script = ""
        self.renderers: list[int] = []
        self.on_excess: Callable[[], None] = self.close
        self._pages, self.is_open = 0, True

    async def open(self, at: float) -> None:
        call, devtools = self._devtools.call, self._devtools
        self._context = context = (await call("Target.createBrowserContext"))["browserContextId"]
        devtools.send("Browser.setDownloadBehavior", behavior="deny", browserContextId=context)
        opened = await call("Target.createTarget", url="about:blank", browserContextId=context, width=1280, height=900)
        self.frame = opened["targetId"]
        self.session = session = (await call("Target.attachToTarget", targetId=self.frame, flatten=True))["sessionId"]
        await asyncio.gather(  # or the navigation might overtake those that the renderer carries out
            call("Inspector.enable", session),
            call("Page.enable", session),
            call("Emulation.setVirtualTimePolicy", session, policy="pause", initialVirtualTime=at),
            call("Fetch.enable", session),
        )
        self.renderers = await self._browser.take_census(lambda: self.on_excess())

    async def prepare(self, visit: Visit, listener: Listener) -> None:
        self._pages += 1
        self._devtools.listeners[self.session] = listener
        for line in visit.cookies:  # one by one, so that one that the browser refuses takes no other along
            self._devtools.send("Storage.setCookies", cookies=[_cookie(line)], browserContextId=self._context)
        given = json.dumps({"href": visit.href, "origin": self.origin, "at": visit.at, "items": visit.storage})
        script = await self._call("Page.addScriptToEvaluateOnNewDocument", source=f"({_SCRIPT})({given})")
        self._script = script["identifier"]

    async def empty(self) -> bool:
        """Returns whether it is fit for another page."""
        self._devtools.listeners[self.session], self.on_excess = self._heard_while_empty, self.close
        if self._pages == _PAGES_PER_WINDOW or sum(map(resident_bytes, self.renderers)) > MAX_MEMORY_BYTES / 4:
            return False
        with suppress(CallError, TimeoutError):
            async with asyncio.timeout(_EMPTYING_S):
                await self._call("Page.removeScriptToEvaluateOnNewDocument", identifier=self._script)
                await self._call("Page.navigate", url=self.origin + _BLANK_PATH)
                forgotten = await self._call("Runtime.evaluate", expression=_FORGET)
                await asyncio.gather(
                    self._call("Storage.clearDataForOrigin", origin=self.origin, storageTypes=_STORAGE),
                    self._call("Page.resetNavigationHistory"),
                    self._devtools.call("Storage.clearCookies", browserContextId=self._context),
                )
                return self.is_open and forgotten["result"].get("value") == _BLANK_PATH
        return False

    def close(self) -> None:
        self._devtools.listeners.pop(self.session, None)
        if self._context and self.is_open:
            self._devtools.send("Target.disposeBrowserContext", browserContextId=self._context)
        self.is_open = False

    async def _call(self, method: str, **parameters: object) -> Message:
        return await self._devtools.call(method, self.session, **parameters)

    def _heard_while_empty(self, event: str, details: Message) -> None:
        send, session = self._devtools.send, self.session
        if event == "Fetch.requestPaused" and details["request"]["url"] == self.origin + _BLANK_PATH:
            headers = [{"name": "Content-Type", "value": "text/html"}, {"name": "Cache-Control", "value": "no-store"}]
            send(
                "Fetch.fulfillRequest",
                session,
                requestId=details["requestId"],
                responseCode=200,
                responseHeaders=headers,
                body="",
            )
        elif event == "Fetch.requestPaused":
            send("Fetch.failRequest", session, requestId=details["requestId"], errorReason="Aborted")
        elif event in ("Inspector.targetCrashed", "Inspector.detached", "Page.javascriptDialogOpening"):
            self.close()


class Windows:
    """One browser's."""

    def __init__(self, browser: Chromium) -> None:
        self.browser = browser
        self._spare: list[Window] = []

    def take(self, href: str) -> Window:
        """One without a session is yet to be opened."""
        origin = stored_url(href).origin
        if window := next((each for each in self._spare if each.origin == origin and each.is_open), None):
            self._spare.remove(window)
        return window or Window(self.browser, origin)

    def keep(self, window: Window) -> None:
        self._spare.append(window)
        if len(self._spare) > _SPARE_WINDOWS:
            self._spare.pop(0).close()


def _cookie(line: str) -> Message:
    domain, subdomains, path, secure, _, name, value = (line.removeprefix("#HttpOnly_") + "\t").split("\t")[:7]
    host = domain.lstrip(".")
    where = {"domain": f".{host}"} if subdomains == "TRUE" else {"url": f"http{'s' * (secure == 'TRUE')}://{host}/"}
    is_hidden = line.startswith("#HttpOnly_")
    return {"name": name, "value": value, "path": path, "secure": secure == "TRUE", "httpOnly": is_hidden, **where}
