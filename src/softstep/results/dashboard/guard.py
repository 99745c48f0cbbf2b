"""May this request be answered?

Any page in the user's browser can send requests to loopback. So a request must name us in Host, which defeats DNS
rebinding, and a change must come from one of our own pages.

A stored page is shown in a sandbox, whose requests come from no origin. They are told from a stranger's by a secret in
their path, which opens the archive's files and nothing else.
"""

import re
from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)  # any port: a tunnel changes it
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # under no-referrer, our own forms would send "Origin: null"
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}
VIEW, STORED = "/view", "/stored/"
_SANDBOX = (
    "sandbox allow-top-navigation-by-user-activation; default-src 'none'; style-src 'self' data: 'unsafe-inline'; "
    "img-src 'self' data:; font-src 'self' data:; media-src 'self' data:; frame-src 'self'; form-action 'none'; "
    "base-uri 'none'"
)
# A browser refuses a sandboxed page that has a Cross-Origin-Opener-Policy.
_OF_STORED = {
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_OF_VIEW = _OF_STORED | {
    "Content-Security-Policy": f"{_SANDBOX}; frame-ancestors 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_WITH_SECRET = _OF_STORED | {"Content-Security-Policy": _SANDBOX, "Access-Control-Allow-Origin": "*"}  # for fonts


def refusal(method: str, headers: Headers, *, has_secret: bool = False) -> str | None:
    host, origin = headers.get("host", ""), headers.get("origin")
    if not _LOOPBACK.fullmatch(host):
        return "the Host header must be 127.0.0.1 or localhost"
    if has_secret:
        return None
    if origin is None and method not in ("GET", "HEAD"):
        return "a change needs the dashboard's own address in the Origin header"
    if origin not in (None, f"http://{host}"):
        return "the request comes from another origin"
    if headers.get("sec-fetch-site") in ("cross-site", "same-site") and headers.get("sec-fetch-dest") != "document":
        return "another site may link to the dashboard, but not load it"
    return None


class Guard:
    def __init__(self, app: ASGIApp, secret: str) -> None:
        self._app, self._opening = app, f"{STORED}{secret}/".encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        path = scope["path"]
        has_secret = compare_digest(path.encode(errors="replace")[: len(self._opening)], self._opening)
        added = _WITH_SECRET if has_secret else _OF_VIEW if path == VIEW else _HEADERS

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(added)
            await send(message)

        reason = refusal(scope["method"], Headers(scope=scope), has_secret=has_secret)
        answer = PlainTextResponse(f"Refused: {reason}.\n", 403) if reason else self._app
        await answer(scope, receive, send_guarded)
