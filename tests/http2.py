"""An HTTPS server on loopback that offers HTTP/2 and gets it wrong. Its HTTP/1.1 is that of a `web.Site`.

    with closing(Http2Site(routes, tls, FLAWS["Keep-Alive"])) as site: ...

`site.streams` has the targets that were asked for over HTTP/2, and `site.log` the hits over HTTP/1.1.
"""

import socket
import time

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.events import RequestReceived
from web import Site

_OK = (":status", "200")


def answering(*headers):
    def answer(peer, stream):
        peer.send_headers(stream, [_OK, *headers])
        peer.send_data(stream, b"over h2", end_stream=True)

    return answer


def _resetting(code):
    return lambda peer, stream: peer.reset_stream(stream, code)


def _leaving(code, *, handled):
    return lambda peer, stream: peer.close_connection(code, last_stream_id=stream if handled else 0)


def _breaking_off(peer, stream):
    peer.send_headers(stream, [_OK])
    peer.send_data(stream, b"over")
    peer.reset_stream(stream, ErrorCodes.INTERNAL_ERROR)


FLAWS = {
    "Upgrade": answering(("upgrade", "h2,h2c")),
    "Keep-Alive": answering(("keep-alive", "timeout=5")),
    "Connection": answering(("connection", "close")),
    "Transfer-Encoding": answering(("transfer-encoding", "chunked")),
    "a name in upper case": answering(("X-Name", "a")),
    "a wrong length": answering(("content-length", "3")),
    "a reset with HTTP_1_1_REQUIRED": _resetting(ErrorCodes.HTTP_1_1_REQUIRED),
    "a reset with PROTOCOL_ERROR": _resetting(ErrorCodes.PROTOCOL_ERROR),
    "a reset with REFUSED_STREAM": _resetting(ErrorCodes.REFUSED_STREAM),
    "a reset in the body": _breaking_off,
    "GOAWAY with HTTP_1_1_REQUIRED": _leaving(ErrorCodes.HTTP_1_1_REQUIRED, handled=False),
    "GOAWAY with INADEQUATE_SECURITY": _leaving(ErrorCodes.INADEQUATE_SECURITY, handled=False),
    "no frames": lambda *_: b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n",
}
HANGING_UP = _leaving(ErrorCodes.PROTOCOL_ERROR, handled=True)
"""libcurl cannot tell this flaw from any other dropped connection."""


class Http2Site(Site):
    def __init__(self, routes, tls, answer):
        """`answer` is given the h2 connection and a stream's id. Bytes that it returns are sent as they are."""
        self.answer, self.streams, self.accepted = answer, [], 0
        self._context = tls
        tls.set_alpn_protocols(["h2", "http/1.1"])
        super().__init__(routes, tls=self)

    def wrap_socket(self, connection, server_side):
        self.accepted += 1
        connection = self._context.wrap_socket(connection, server_side=server_side)
        if connection.selected_alpn_protocol() != "h2":
            return connection
        with connection:
            self._connections.append(connection)
            self._speak_http2(connection)
        raise ConnectionAbortedError

    def _speak_http2(self, connection):
        unchecked = {"validate_outbound_headers": False, "normalize_outbound_headers": False}
        peer = H2Connection(H2Configuration(client_side=False, **unchecked))
        peer.initiate_connection()
        while data := connection.recv(65536):
            for event in peer.receive_data(data):
                if isinstance(event, RequestReceived):
                    self.last_stream_at = time.time()
                    self.streams.append(dict(event.headers)[b":path"].decode())
                    if raw := self.answer(peer, event.stream_id):
                        connection.sendall(raw)
            connection.sendall(peer.data_to_send())
            if peer.state_machine.state.name == "CLOSED":
                connection.shutdown(socket.SHUT_WR)
                while connection.recv(65536):  # closing with bytes unread would reset the connection
                    pass
