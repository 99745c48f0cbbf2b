"""Which of libcurl's sockets are ready?

They are kept in a selector of their own, which the event loop watches as one file. That is cheaper than telling the
loop about each socket twice a request, and lets one wake-up serve all that are ready.
"""

import selectors
from contextlib import suppress


class Sockets:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._watched: set[int] = set()

    def fileno(self) -> int:
        return self._selector.fileno()

    def watch(self, socket: int, events: int) -> None:
        """`events` has libcurl's bits for reading and writing, which are also the selector's."""
        if not events:
            self.forget(socket)
        elif socket in self._watched:
            self._selector.modify(socket, events)
        else:
            self._selector.register(socket, events)
            self._watched.add(socket)

    def forget(self, socket: int) -> None:
        self._watched.discard(socket)
        with suppress(KeyError):
            self._selector.unregister(socket)

    def ready(self) -> list[int]:
        return [key.fd for key, _ in self._selector.select(0)]

    def close(self) -> None:
        self._selector.close()
