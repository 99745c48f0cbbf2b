"""May this request be answered?

Any page in the user's browser can send requests to loopback. So a request must name us in Host, which defeats DNS
rebinding, and a change must come from one of our own pages.
"""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)  # any port: a tunnel changes it
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # under no-referrer, our own forms would send "Origin: null"
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def refusal(method: str, headers: Headers) -> str | None:
    host, origin = headers.get("host", ""), headers.get("origin")
    if not _LOOPBACK.fullmatch(host):
        return "the Host header must be 127.0.0.1 or localhost"
    if origin is None and method not in ("GET", "HEAD"):
        return "a change needs the dashboard's own address in the Origin header"
    if origin not in (None, f"http://{host}"):
        return "the request comes from another origin"
    if headers.get("sec-fetch-site") in ("cross-site", "same-site") and headers.get("sec-fetch-dest") != "document":
        return "another site may link to the dashboard, but not load it"
    return None


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        reason = refusal(scope["method"], Headers(scope=scope))
        answer = PlainTextResponse(f"Refused: {reason}.\n", 403) if reason else self._app
        await answer(scope, receive, send_guarded)
