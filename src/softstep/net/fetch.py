"""How does one request become one reply?

libcurl sends exactly what it is given, once, to the one address that it is given. It follows no redirect, resolves no
name, decodes no body and repeats no request: all of that goes back through the gate.
"""

import asyncio
import os
import resource
import time
from collections.abc import Callable
from functools import partial

import pycurl

from softstep.model.errors import storage_failure
from softstep.model.http import Cut, Fault, Head, Payload, Reply, Request, read_head
from softstep.net.sockets import Sockets

CONNECT_TIMEOUT_S = 10.0
MAX_IDLE_CONNECTIONS = 4096
SPARE_FILES = 128

_SAMPLE_BYTES = 1024
"""Enough of an unwanted body to tell its type."""
_MANY_COOKIES = 20
_GO_ON: int = pycurl.PREREQFUNC_OK
_ABORT: int = pycurl.PREREQFUNC_ABORT
_FAULTS = {
    pycurl.E_COULDNT_CONNECT: Fault.CONNECT,
    97: Fault.PROXY,  # CURLE_PROXY
    pycurl.E_OPERATION_TIMEDOUT: Fault.TIMEOUT,
    pycurl.E_SSL_CONNECT_ERROR: Fault.TLS,
    pycurl.E_PEER_FAILED_VERIFICATION: Fault.CERTIFICATE,
    pycurl.E_SSL_CACERT_BADFILE: Fault.CERTIFICATE,
    pycurl.E_UNSUPPORTED_PROTOCOL: Fault.PROTOCOL,
    pycurl.E_URL_MALFORMAT: Fault.PROTOCOL,
    8: Fault.PROTOCOL,  # CURLE_WEIRD_SERVER_REPLY
    100: Fault.PROTOCOL,  # CURLE_TOO_LARGE
}


def fit_concurrency(wanted: int) -> tuple[int, int]:
    """How many requests in flight and how many connections in all this process can afford, once its limit is raised."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    need = MAX_IDLE_CONNECTIONS + 2 * wanted + SPARE_FILES
    if soft == resource.RLIM_INFINITY:
        soft = need
    elif soft < need:
        raised = need if hard == resource.RLIM_INFINITY else min(need, hard)
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
            soft = raised
        except (ValueError, OSError):
            pass
    room = max(min(soft, need) - SPARE_FILES, 2)
    in_flight = min(wanted, room // 2)  # each may also hold a temporary file
    return in_flight, room - in_flight


class _Transfer:
    """A reusable libcurl handle, and what it has received for its current request."""

    request: Request
    may_send: Callable[[], bool]
    done: Callable[[Reply], None]
    payload: Payload

    def __init__(self, timeout_s: float | None, ca_file: str | None, spool: str) -> None:
        self.spool = spool
        self.lines: list[bytes] = []
        self.options: dict[int, object] = {}
        self.has_cookies = False
        self.curl = curl = pycurl.Curl()
        curl.setopt(pycurl.HEADERFUNCTION, self.lines.append)
        curl.setopt(pycurl.WRITEFUNCTION, self._receive)
        curl.setopt(pycurl.PREREQFUNCTION, self._before_sending)
        curl.setopt(pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS)
        curl.setopt(pycurl.HTTP_CONTENT_DECODING, 0)
        curl.setopt(pycurl.PATH_AS_IS, 1)
        curl.setopt(pycurl.NOSIGNAL, 1)
        curl.setopt(pycurl.COOKIEFILE, "")  # turns the cookie engine on
        curl.setopt(pycurl.NOPROXY, "")
        curl.setopt(pycurl.BUFFERSIZE, 1 << 17)
        curl.setopt(pycurl.TIMEOUT_MS, int(min(timeout_s or 0, 2e6) * 1000))
        curl.setopt(pycurl.CONNECTTIMEOUT_MS, int(max(CONNECT_TIMEOUT_S, min(timeout_s or 0, 2e6) / 3) * 1000))
        if ca_file:
            curl.setopt(pycurl.CAINFO, ca_file)
            curl.unsetopt(pycurl.CAPATH)
            curl.setopt(pycurl.PROXY_CAINFO, ca_file)

    def begin(self, request: Request, may_send: Callable[[], bool], done: Callable[[Reply], None]) -> None:
        self.request, self.may_send, self.done = request, may_send, done
        self.lines.clear()
        self.payload = Payload(folder=self.spool)
        self.head: Head | None = None
        self.cut: Cut | None = None
        self.broken: OSError | None = None
        self.sent = self.withdrawn = False
        self.at, self.began = time.time(), time.monotonic()
        curl = self.curl
        curl.setopt(pycurl.URL, request.url.href)
        curl.setopt(pycurl.REQUEST_TARGET, _exact_target(request))
        headers, own_cookies = request.headers, None
        if secrets := request.secret_headers:  # the user's cookies join the site's in one header
            own_cookies = "; ".join(line[8:] for line in secrets if line[:7].lower() == "cookie:").encode() or None
            headers = headers + [line for line in secrets if line[:7].lower() != "cookie:"]
        curl.setopt(pycurl.HTTPHEADER, [*[line.encode() for line in headers], *request.validators])
        address = f"[{request.address}]" if ":" in request.address else request.address
        for option, setting in (
            (pycurl.CONNECT_TO, [f"::{address}:"] if address else None),
            (pycurl.PROXY, request.proxy),
            # Only a proxy's name is worth keeping. libcurl goes through all that it has kept after each request.
            (pycurl.DNS_CACHE_TIMEOUT, 60 if request.proxy else 0),
            (pycurl.NOBODY, request.method == "HEAD"),
            (pycurl.COOKIE, own_cookies),
        ):
            if self.options.get(option) != setting:
                self.options[option] = setting
                curl.setopt(option, setting)
        if self.has_cookies:
            curl.setopt(pycurl.COOKIELIST, "ALL")
        for line in request.cookies:
            curl.setopt(pycurl.COOKIELIST, line.encode("latin-1"))
        self.has_cookies = bool(request.cookies)

    def _before_sending(self, *_: object) -> int:
        if self.sent:  # a kept connection died, and libcurl is about to ask again without telling us
            return _ABORT
        if not self.may_send():
            self.withdrawn = True
            return _ABORT
        self.sent = True
        self.lines.clear()  # a proxy's answer to CONNECT
        self.at, self.began = time.time(), time.monotonic()
        return _GO_ON

    def _receive(self, data: bytes) -> int | None:
        request = self.request
        if self.head is None:
            self.head = head = _final_head(self.lines)
            if head and request.wanted and not request.wanted(head, data):
                data, self.cut = data[:_SAMPLE_BYTES], Cut.UNWANTED
        if len(data) > (room := request.max_bytes - self.payload.size):
            data, self.cut = data[:room], Cut.LENGTH
        try:
            self.payload.append(data)
        except OSError as error:
            self.broken = error
            return 0
        return 0 if self.cut else None

    def reply(self, code: int, message: str) -> Reply:
        if self.broken:
            raise storage_failure(self.spool, self.broken)
        head = (self.head or _final_head(self.lines)) if self.sent else None
        reply = Reply(self.request, self.at, time.monotonic() - self.began, self.sent, head, self.payload, self.cut)
        if head is None or self.lines[0][9:10] == b"1" or self.lines[-1].strip():
            self.has_cookies = True  # an interim, a broken or a trailing header may have set some
        if head and "set-cookie" in head.headers:
            self.has_cookies = True
            reply.cookies = [line.decode("latin-1") for line in self.curl.getinfo_raw(pycurl.INFO_COOKIELIST)]
        if self.withdrawn:
            reply.fault = Fault.WITHDRAWN
        elif self.request.proxy and (refusal := self._refusal_by_proxy(code, message, head)):
            reply.head, reply.fault, reply.detail = None, Fault.PROXY, refusal
        elif head is None:
            reply.fault = _FAULTS.get(code, Fault.DROPPED)
            reply.detail = self._detail(code, message)
            if reply.fault is Fault.TIMEOUT and not self.sent:
                reply.fault, reply.detail = Fault.CONNECT, "timed out"
        elif code == pycurl.E_OPERATION_TIMEDOUT:
            reply.cut = Cut.TIME
        elif code and not self.cut:
            reply.cut, reply.fault, reply.detail = Cut.DISCONNECT, Fault.DROPPED, message
        return reply

    def _refusal_by_proxy(self, code: int, message: str, head: Head | None) -> str | None:
        if head:
            return "it wants a user name and password (407)" if head.status == 407 else None
        if code in (pycurl.E_COULDNT_CONNECT, pycurl.E_COULDNT_RESOLVE_PROXY):
            return self._detail(code, message)
        status = self.curl.getinfo(pycurl.HTTP_CONNECTCODE)
        return f"it answered {status}" if status >= 300 else None

    def _detail(self, code: int, message: str) -> str:
        if code == pycurl.E_COULDNT_CONNECT and (number := self.curl.getinfo(pycurl.OS_ERRNO)):
            return os.strerror(number).lower()
        return "the server closed it without an answer" if code in (0, pycurl.E_ABORTED_BY_CALLBACK) else message


def _exact_target(request: Request) -> str:
    """libcurl would put a path's escapes in upper case, and some sites insist on their own spelling."""
    url = request.url
    return url.href if request.proxy.startswith("http") and url.href.startswith("http:") else url.target


def _final_head(lines: list[bytes]) -> Head | None:
    """The first complete head that is no interim (1xx) answer. Trailers may follow it."""
    start = 0
    for at, line in enumerate(lines):
        if line == b"\r\n" or line == b"\n":
            head = read_head(b"".join(lines[start:at]))
            if head.status >= 200:
                return head
            start = at + 1
    return None


class Fetcher:
    """Runs transfers on the running event loop.

    `freed` is called after each round of replies. An exception in a callback goes to `failed`.
    """

    def __init__(
        self,
        *,
        timeout_s: float | None,
        ca_file: str | None,
        connections: int,
        spool: str,
        freed: Callable[[], None],
        failed: Callable[[BaseException], None],
    ) -> None:
        self._new_transfer = partial(_Transfer, timeout_s, ca_file, spool)
        self._freed, self._failed = freed, failed
        self._loop = asyncio.get_running_loop()
        self._idle: list[_Transfer] = []
        self._active: dict[pycurl.Curl, _Transfer] = {}
        self._sockets = Sockets()
        self._loop.add_reader(self._sockets.fileno(), self._act)
        self._timer: asyncio.Handle | None = None
        self._timer_at = 0.0
        self._multi = multi = pycurl.CurlMulti()
        multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        multi.setopt(pycurl.M_TIMERFUNCTION, self._set_timer)
        multi.setopt(pycurl.M_MAXCONNECTS, connections)

    def start(self, request: Request, may_send: Callable[[], bool], done: Callable[[Reply], None]) -> None:
        """`may_send` is asked once, just before the request goes on the wire."""
        transfer = self._idle.pop() if self._idle else self._new_transfer()
        transfer.begin(request, may_send, done)
        self._active[transfer.curl] = transfer
        self._multi.add_handle(transfer.curl)

    def withdraw(self) -> None:
        """Break off what is in flight, as if it had never been sent."""
        for curl, transfer in list(self._active.items()):
            transfer.withdrawn = True
            transfer.payload.close()
            self._finish(curl, pycurl.E_ABORTED_BY_CALLBACK, "")

    def close(self) -> None:
        """Drop what is in flight. Its callbacks are never called."""
        for curl, transfer in self._active.items():
            self._multi.remove_handle(curl)
            transfer.payload.close()
        for transfer in (*self._idle, *self._active.values()):
            transfer.curl.close()
        self._active.clear()
        self._idle.clear()
        self._multi.close()
        self._loop.remove_reader(self._sockets.fileno())
        self._sockets.close()
        if self._timer:
            self._timer.cancel()

    def _watch(self, what: int, socket: int, *_: object) -> None:
        if what == pycurl.POLL_REMOVE:
            self._sockets.forget(socket)
        else:
            self._sockets.watch(socket, what)

    def _set_timer(self, wait_ms: int) -> None:
        # A timer that fires early does no harm, so one is replaced only by an earlier one.
        at = time.monotonic() + wait_ms / 1000
        if wait_ms < 0 or (self._timer and self._timer_at <= at):
            return
        if self._timer:
            self._timer.cancel()
        self._timer_at = at
        self._timer = self._loop.call_later(wait_ms / 1000, self._time_up)

    def _time_up(self) -> None:
        self._timer = None
        self._act(timed_out=True)
        if self._active:
            self._set_timer(self._multi.timeout())

    def _act(self, *, timed_out: bool = False) -> None:
        multi = self._multi
        try:
            if timed_out:
                multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
            for socket in self._sockets.ready():
                multi.socket_action(socket, 0)
            _, succeeded, failed = multi.info_read()
            for curl in succeeded:
                self._finish(curl, 0, "")
            for curl, code, message in failed:
                self._finish(curl, code, message)
            if succeeded or failed:
                self._freed()
        except Exception as error:
            self._failed(error)

    def _finish(self, curl: pycurl.Curl, code: int, message: str) -> None:
        self._multi.remove_handle(curl)
        transfer = self._active.pop(curl)
        reply, done = transfer.reply(code, message), transfer.done
        del transfer.payload
        if transfer.has_cookies and sum(line[:11].lower() == b"set-cookie:" for line in transfer.lines) > _MANY_COOKIES:
            curl.close()  # libcurl's count of one answer's cookies outlives the answer, and blocks the next request's
        else:
            self._idle.append(transfer)
        done(reply)
