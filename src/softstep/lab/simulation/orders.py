"""In what order does a frontier give back the nodes that it was given?"""

from collections import deque
from collections.abc import Callable
from typing import Protocol

from softstep.lab.tree import rank

SOFTSTEP = "softstep"
STACK_OF_QUEUES = "stack-of-queues"
QUEUE_SIZE = 16


class Frontier(Protocol):
    def __len__(self) -> int: ...
    def add(self, node: int) -> None: ...
    def take(self) -> int: ...


class Fifo(deque[int]):
    add, take = deque.append, deque.popleft


class Lifo(list[int]):
    add, take = list.append, list.pop


class _Queues:
    """The last one that is not empty is taken from."""

    def __init__(self) -> None:
        self._queues: list[deque[int]] = []

    def __len__(self) -> int:
        return sum(map(len, self._queues))

    def __bool__(self) -> bool:
        return bool(self._queues)

    def take(self) -> int:
        node = self._queues[-1].popleft()
        while self._queues and not self._queues[-1]:
            self._queues.pop()
        return node


class StackOfQueues(_Queues):
    """When the top queue is full, a new one goes on top."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = size

    def add(self, node: int) -> None:
        if not self._queues or len(self._queues[-1]) >= self._size:
            self._queues.append(deque())
        self._queues[-1].append(node)


class DeepestFirst(_Queues):
    """First in, first out among equals."""

    def add(self, node: int) -> None:
        depth = rank(node)
        while len(self._queues) <= depth:
            self._queues.append(deque())
        self._queues[depth].append(node)


FRONTIERS: dict[str, Callable[[int], Frontier]] = {
    "fifo": lambda _: Fifo(),
    "lifo": lambda _: Lifo(),
    STACK_OF_QUEUES: StackOfQueues,
    "deepest-first": lambda _: DeepestFirst(),
}
"""Each is given the queue's size."""
ORDERS = (*FRONTIERS, SOFTSTEP)
