"""A TCP relay in front of a server on loopback, which can fail as a network does."""

import socket
import struct
import threading
from contextlib import contextmanager, suppress

_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Relay:
    def __init__(self, port):
        self._target, self._listener = ("127.0.0.1", port), socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.lost_answers = 0
        self._links, self._refusing, self._fatal = set(), False, None
        self._flowing = threading.Event()
        self._flowing.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def reset(self):
        """Break the connections that are open."""
        for link in self._links.copy():
            _break(link)

    @contextmanager
    def refusing(self):
        self._refusing = True
        self.reset()
        try:
            yield
        finally:
            self._refusing = False

    @contextmanager
    def stalling(self):
        """Nothing gets through until afterwards, and then all of it does."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    def lose_answer_to(self, words):
        """The next message with these bytes arrives and is acted on, but its sender's connection breaks."""
        self._fatal = words

    def close(self):
        self._refusing = True
        self._flowing.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.reset()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[self._listener.accept()[0]], daemon=True).start()

    def _relay(self, client):
        with suppress(OSError), client, socket.create_connection(self._target) as server:
            link, doomed = (client, server), threading.Event()
            for end in link:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._links.add(link)
            if self._refusing:
                _break(link)
            else:
                answering = threading.Thread(target=self._answers, args=[link, doomed], daemon=True)
                answering.start()
                self._requests(link, doomed)
                answering.join()
            self._links.remove(link)

    def _requests(self, link, doomed):
        for data in self._received(link[0]):
            if (fatal := self._fatal) and fatal in data:
                self._fatal = None
                doomed.set()
            _send(link[1], data)
        _shut(link[1], socket.SHUT_WR)

    def _answers(self, link, doomed):
        for data in self._received(link[1]):
            if doomed.is_set():
                self.lost_answers += 1
                break
            _send(link[0], data)
        _shut(link[0], socket.SHUT_RDWR)

    def _received(self, end):
        with suppress(OSError):
            while data := end.recv(1 << 16):
                self._flowing.wait()
                yield data
        self._flowing.wait()


def _send(end, data):
    with suppress(OSError):
        end.sendall(data)


def _shut(end, how):
    with suppress(OSError):
        end.shutdown(how)


def _break(link):
    for end in link:
        with suppress(OSError):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        _shut(end, socket.SHUT_RDWR)
