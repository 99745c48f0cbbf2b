"""How is Chromium spoken to? By its DevTools protocol: JSON messages, each ended by a NUL, over a pair of pipes."""

import asyncio
import json
from collections.abc import Callable
from itertools import count
from typing import Any

Message = dict[str, Any]
Listener = Callable[[str, Message], None]
"""Is given an event's name and its parameters."""
GONE = "gone"
"""The event that every listener gets when the browser has ended."""


class CallError(Exception):
    """The browser has refused a call, or has ended."""


class DevTools(asyncio.Protocol):
    def __init__(self, outgoing: asyncio.WriteTransport) -> None:
        self._outgoing, self._numbers, self._unread = outgoing, count(1), list[bytes]()
        self._calls: dict[int, asyncio.Future[Message]] = {}
        self.listeners: dict[str, Listener] = {}
        """By session."""
        self.is_gone = False

    async def call(self, method: str, session: str | None = None, /, **parameters: object) -> Message:
        """A page that never rests may never let it end, so the caller sets a time limit."""
        if self.is_gone:
            raise CallError("the browser has ended")
        number = self.send(method, session, **parameters)
        answer = self._calls[number] = asyncio.Future[Message]()
        try:
            return await answer
        finally:
            del self._calls[number]

    def send(self, method: str, session: str | None = None, /, **parameters: object) -> int:
        """For a call whose answer is of no interest."""
        number = next(self._numbers)
        message = {"id": number, "method": method, "params": parameters} | ({"sessionId": session} if session else {})
        if not (self.is_gone or self._outgoing.is_closing()):
            self._outgoing.write(json.dumps(message).encode() + b"\0")
        return number

    def data_received(self, data: bytes) -> None:
        *ends, rest = data.split(b"\0")
        for end in ends:
            whole, self._unread = b"".join([*self._unread, end]), []
            self._take(json.loads(whole.decode(errors="replace")))
        self._unread.append(rest)

    def _take(self, message: Message) -> None:
        if "id" not in message:
            if listener := self.listeners.get(message.get("sessionId", "")):
                listener(message["method"], message["params"])
        elif (answer := self._calls.get(message["id"])) and not answer.done():
            if "error" in message:
                answer.set_exception(CallError(message["error"]["message"]))
            else:
                answer.set_result(message["result"])

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._incoming = transport

    def connection_lost(self, error: Exception | None) -> None:
        self.hang_up()

    def hang_up(self) -> None:
        if self.is_gone:
            return
        self.is_gone = True
        self._outgoing.abort()
        self._incoming.close()
        for listener in list(self.listeners.values()):
            listener(GONE, {})
        for answer in self._calls.values():
            if not answer.done():
                answer.set_exception(CallError("the browser has ended"))
