"""How does one request become one reply?

libcurl sends exactly what it is given, once, to the one address that it is given. It follows no redirect, resolves no
name, decodes no body and repeats no request: all of that goes back through the gate. Where a
failure shows that an origin must be asked in another way, the reply says so, and the caller asks again.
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
from softstep.net.quirks import USUAL, Quirks, Sign, Way
from softstep.net.roots import Roots
from softstep.net.sockets import Sockets

CONNECT_TIMEOUT_S = 10.0
MAX_IDLE_CONNECTIONS = 4096
SPARE_FILES = 128

_SAMPLE_BYTES = 1024
"""Enough of an unwanted body to tell its type."""
_MANY_COOKIES = 20
_GO_ON: int = pycurl.PREREQFUNC_OK
_ABORT: int = pycurl.PREREQFUNC_ABORT
_SOCKET_OK: int = pycurl.SOCKOPT_OK
_NO_SOCKET: int = pycurl.SOCKOPT_ERROR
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
_HTTP2_ERRORS = (16, 92)  # CURLE_HTTP2, CURLE_HTTP2_STREAM
_ISSUER_ERRORS = (2, 20, 21)
"""OpenSSL's X509_V_ERR_ codes for a chain that stops short of a root."""
_UNKNOWN_ROOT = 19
_CLOSED = (pycurl.E_GOT_NOTHING, pycurl.E_SEND_ERROR, pycurl.E_RECV_ERROR)
_NO_CLOSE_NOTIFY = ("missing close_notify", "unexpected eof", "closed abruptly", "non-properly terminated")
"""libcurl has no code for this, and its words depend on its version and its TLS library."""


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

    def __init__(self, timeout_s: float | None, spool: str) -> None:
        self.spool = spool
        self.way = USUAL
        self.has_roots = False
        self.lines: list[bytes] = []
        self.options: dict[int, object] = {}
        self.has_cookies = False
        self.curl = curl = pycurl.Curl()
        curl.setopt(pycurl.HEADERFUNCTION, self.lines.append)
        curl.setopt(pycurl.WRITEFUNCTION, self._receive)
        curl.setopt(pycurl.PREREQFUNCTION, self._before_sending)
        curl.setopt(pycurl.SOCKOPTFUNCTION, self._before_connecting)
        curl.setopt(pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS)
        curl.setopt(pycurl.HTTP_CONTENT_DECODING, 0)
        curl.setopt(pycurl.PATH_AS_IS, 1)
        curl.setopt(pycurl.NOSIGNAL, 1)
        curl.setopt(pycurl.COOKIEFILE, "")  # turns the cookie engine on
        curl.setopt(pycurl.NOPROXY, "")
        curl.setopt(pycurl.BUFFERSIZE, 1 << 17)
        curl.setopt(pycurl.TIMEOUT_MS, int(min(timeout_s or 0, 2e6) * 1000))
        curl.setopt(pycurl.CONNECTTIMEOUT_MS, int(max(CONNECT_TIMEOUT_S, min(timeout_s or 0, 2e6) / 3) * 1000))

    def trust(self, roots: Roots) -> None:
        self.has_roots = True
        if source := roots.source:
            is_file = isinstance(source, str)
            self.curl.setopt(pycurl.CAINFO if is_file else pycurl.CAINFO_BLOB, source)
            self.curl.setopt(pycurl.PROXY_CAINFO if is_file else pycurl.PROXY_CAINFO_BLOB, source)
            self.curl.unsetopt(pycurl.CAPATH)

    def adopt(self, way: Way) -> None:
        """For a new handle, which then serves one request. libcurl shares no connection between unlike ways."""
        self.way, curl = way, self.curl
        if way.http1 or way.peek:
            curl.setopt(pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_1_1)
        if way.insecure or way.peek:
            curl.setopt(pycurl.SSL_VERIFYPEER, 0)
            curl.setopt(pycurl.SSL_VERIFYHOST, 0)
        if way.peek:
            curl.setopt(pycurl.OPT_CERTINFO, 1)
            curl.setopt(pycurl.SSL_SESSIONID_CACHE, 0)  # a resumed session shows no certificates
            curl.setopt(pycurl.FRESH_CONNECT, 1)
            curl.setopt(pycurl.FORBID_REUSE, 1)
        elif way.chain:
            curl.setopt(pycurl.CAINFO_BLOB, way.chain)
            curl.unsetopt(pycurl.CAPATH)
            curl.setopt(pycurl.SSL_OPTIONS, pycurl.SSLOPT_NO_PARTIALCHAIN)  # or an intermediate would be an anchor

    def begin(self, request: Request, may_send: Callable[[], bool], done: Callable[[Reply], None]) -> None:
        self.request, self.may_send, self.done = request, may_send, done
        self.lines.clear()
        self.payload = Payload(folder=self.spool)
        self.head: Head | None = None
        self.cut: Cut | None = None
        self.broken: OSError | None = None
        self.sent = self.withdrawn = self.tried_again = False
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
        if request.body is not None:
            curl.setopt(pycurl.POSTFIELDS, request.body)
            curl.setopt(pycurl.FRESH_CONNECT, 1)  # a kept one may have died, and a POST cannot be asked again
        if self.has_cookies:
            curl.setopt(pycurl.COOKIELIST, "ALL")
        for line in request.cookies:
            curl.setopt(pycurl.COOKIELIST, line.encode("latin-1"))
        self.has_cookies = bool(request.cookies)

    def _before_connecting(self, *_: object) -> int:
        # A kept connection died or a stream was refused, and libcurl is about to ask again without telling us.
        self.tried_again = self.sent
        return _NO_SOCKET if self.sent else _SOCKET_OK

    def _before_sending(self, *_: object) -> int:
        self.tried_again = self.sent  # the same, on another kept connection
        if self.sent or self.way.peek:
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
        elif code and not self.cut and not _ends_with_connection(head, code, message):
            reply.cut, reply.fault, reply.detail = Cut.DISCONNECT, Fault.DROPPED, message
        return reply

    def sign(self, code: int) -> Sign | None:
        """What a failure says about the origin."""
        if code in _HTTP2_ERRORS:
            return Sign.BAD_HTTP2
        if self.tried_again:
            # libcurl does not say why. On a new connection, it is HTTP_1_1_REQUIRED or a refused stream.
            return Sign.BAD_HTTP2 if self.curl.getinfo(pycurl.NUM_CONNECTS) else Sign.LOST_CONNECTION
        if code == pycurl.E_PEER_FAILED_VERIFICATION:
            error = self.curl.getinfo(pycurl.SSL_VERIFYRESULT)
            # With `chain`, only one root is trusted, and the site may have moved to another.
            return Sign.NO_ISSUER if error in _ISSUER_ERRORS or (self.way.chain and error == _UNKNOWN_ROOT) else None
        if self.sent and not self.lines and code in _CLOSED:
            return Sign.NO_ANSWER
        return Sign.PEEKED if self.way.peek and code == pycurl.E_ABORTED_BY_CALLBACK else None

    def certificates(self) -> bytes:
        """Those that the server showed to a peek, in PEM form."""
        shown = self.curl.getinfo_raw(pycurl.INFO_CERTINFO)
        return b"\n".join(value for fields in shown for name, value in fields if name == b"Cert")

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


def _sets_cookie(line: bytes) -> bool:
    return line[:11].lower() == b"set-cookie:"


def _exact_target(request: Request) -> str:
    """libcurl would put a path's escapes in upper case, and some sites insist on their own spelling."""
    url = request.url
    return url.href if request.proxy.startswith("http") and url.href.startswith("http:") else url.target


def _ends_with_connection(head: Head, code: int, message: str) -> bool:
    """Whether all that is amiss is TLS's closing alert, after a body that has no framing. Browsers accept that."""
    return (
        code == pycurl.E_RECV_ERROR
        and any(words in message.lower() for words in _NO_CLOSE_NOTIFY)
        and head.lines[0].startswith(b"HTTP/1")
        and "content-length" not in head.headers
        and "chunked" not in head.joined("transfer-encoding").lower()
    )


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
        sent: Callable[[], None],
        freed: Callable[[], None],
        failed: Callable[[BaseException], None],
    ) -> None:
        """`sent` is called once the requests for which `may_send` has said yes are on the wire."""
        self._new_transfer = partial(_Transfer, timeout_s, spool)
        self._roots = Roots(ca_file)
        self._quirks = Quirks(self._roots)
        self._sent, self._freed, self._failed = sent, freed, failed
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
        is_https = request.url.origin[4] == "s"
        way = self._quirks.way_for(request) if is_https else USUAL
        transfer = self._idle.pop() if self._idle and way is USUAL else self._new_transfer()
        if not transfer.has_roots and (is_https or request.proxy):
            transfer.trust(self._roots)
        if way is not USUAL:
            transfer.adopt(way)
        transfer.begin(request, may_send, done)
        self._active[transfer.curl] = transfer
        self._multi.add_handle(transfer.curl)

    def supply(self, url: str, pem: str) -> None:
        """Take the certificates at a URL that a reply `needs`, from `issuers_in`. Empty if it could not be fetched."""
        self._quirks.supply(url, pem)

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
        self._roots.close()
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
            self._sent()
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
        if transfer.way is not USUAL or (reply.fault and reply.request.url.origin[4] == "s"):
            sign = transfer.sign(code)
            self._quirks.learn(reply, transfer.way, sign, transfer.certificates() if sign is Sign.PEEKED else b"")
        if transfer.way is not USUAL or reply.request.body is not None:
            curl.close()  # so that no other request inherits its options
        elif transfer.has_cookies and sum(map(_sets_cookie, transfer.lines)) > _MANY_COOKIES:
            curl.close()  # libcurl's count of one answer's cookies outlives the answer, and blocks the next request's
        else:
            self._idle.append(transfer)
        done(reply)
