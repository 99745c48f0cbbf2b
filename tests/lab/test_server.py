import socket
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest

from softstep.lab.server import ADDRESS, MAX_HEAD_BYTES, Response, Server
from softstep.model.errors import UsageError


@pytest.fixture
def server():
    def handle(request):
        if request.target == "/bug":
            raise ValueError("a handler's bug")
        return Response(body=b"x" * 1_000_000 if request.target == "/big" else request.target.encode())

    with Server(handle) as running:
        yield running


def exchange(server, data):
    with socket.create_connection((ADDRESS, server.port), timeout=20) as client:
        client.sendall(data)
        return b"".join(iter(lambda: client.recv(1 << 16), b""))


def test_one_connection_serves_many_requests_and_each_is_logged(server):
    answers, sockets = [], set()
    with closing(HTTPConnection(ADDRESS, server.port, timeout=20)) as client:
        for method, target in [("GET", "/a?b"), ("HEAD", "/c"), ("GET", "/bug"), ("GET", "/d")]:
            client.request(method, target, headers={"Host": "A.test:81"})
            answers.append(client.getresponse().read())
            sockets.add(client.sock)
    assert answers == [b"/a?b", b"", b"", b"/d"]
    assert len(sockets) == 1 and None not in sockets
    assert [hit.status for hit in server.log] == [200, 200, 500, 200]
    assert {hit.request.host for hit in server.log} == {"a.test"}


def test_pipelined_requests_outlast_a_full_send_buffer(server):
    answer = exchange(server, b"GET /big HTTP/1.1\r\n\r\n" * 20 + b"GET /last HTTP/1.0\r\n\r\n")
    assert answer.count(b"HTTP/1.1 200") == 21
    assert answer.endswith(b"/last")


def test_a_client_that_outruns_slow_answers_is_held_back():
    requests, sent = b"GET / HTTP/1.1\r\n\r\n" * 50_000, 0
    with (
        Server(lambda _: Response(wait_s=0.005)) as slow,
        socket.create_connection((ADDRESS, slow.port), 1) as client,
        suppress(TimeoutError),
    ):
        while sent < 60e6:
            client.sendall(requests)
            sent += len(requests)
    assert sent < 60e6  # the kernel's buffers hold less


REFUSALS = {
    "no request line": (b"hello\r\n\r\n", b"400"),
    "an endless head": (b"x" * MAX_HEAD_BYTES, b"431"),
    "a body is no request": (b"POST / HTTP/1.1\r\nContent-Length: 18\r\n\r\nGET / HTTP/1.1\r\n\r\n", b"405"),
}


@pytest.mark.parametrize(("data", "status"), REFUSALS.values(), ids=list(REFUSALS))
def test_bad_requests_get_one_answer_and_are_closed(server, data, status):
    answer = exchange(server, data)
    assert answer.split()[1] == status
    assert answer.count(b"HTTP/1.1") == 1


def test_a_taken_port_is_named(server):
    with pytest.raises(UsageError, match=str(server.port)), Server(lambda _: Response(), port=server.port):
        pass
