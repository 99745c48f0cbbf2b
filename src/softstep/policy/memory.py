"""Which hashes has this host shown before? The answer is kept within a bound for each host, and one for the worker.

Each host has its latest hashes to itself, so no number of other hosts can push them out while it is held. Older ones
move to an overflow that all hosts share, which gives a crawl of few hosts a long memory. Whatever comes again counts
as recent again, so boilerplate stays known. A host can also pin some hashes, which its newer ones do not push out.
"""

from array import array
from collections import Counter, OrderedDict
from collections.abc import Iterable

_OWN_HASHES = 1024
"""A generation of a host's own has at most this many hashes, or those of one page. Look-ups scan them."""
_OVERFLOW_HASHES = 200_000
"""The overflow holds two generations. When the young one has more than this many, the old one is dropped."""
_ALL_HASHES = 16_000_000
"""While the hosts' own hashes are more than this, released hosts are forgotten, in the order of their release."""
_HOST_COST = 300
"""The objects that hold a host's hashes take as much room as this many."""


def hashes_of(items: Iterable[object]) -> list[int]:
    """32 bits of each item's hash. Packed, they take 4 bytes, where a member of a set takes about 70."""
    return [hash(item) & 0xFFFFFFFF for item in items]


class _Overflow:
    def __init__(self) -> None:
        self._young: dict[int, set[int]] = {}
        self._old: dict[int, set[int]] = {}
        self._size = 0

    def add(self, owner: int, hashes: "array[int]") -> None:
        if self._size > _OVERFLOW_HASHES:
            self._young, self._old, self._size = {}, self._young, 0
        held = self._young.setdefault(owner, set())
        self._size -= len(held)
        held.update(hashes)
        self._size += len(held)

    def unknown(self, owner: int, hashes: set[int]) -> set[int]:
        for generation in (self._young, self._old):
            if held := generation.get(owner):
                hashes = hashes - held
        return hashes


class Hashes:
    """One kind of a host's hashes."""

    __slots__ = ("_old", "_overflow", "_owner", "_pinned", "_young")

    def __init__(self, overflow: _Overflow, owner: int) -> None:
        self._overflow, self._owner = overflow, owner
        self._young, self._old, self._pinned = array("I"), array("I"), array("I")

    def __len__(self) -> int:
        return len(self._young) + len(self._old) + len(self._pinned)

    def learn(self, hashes: set[int]) -> set[int]:
        """Remember them. Returns those that were new."""
        if not hashes or not (added := hashes.difference(self._young)):
            return set()
        new = self._overflow.unknown(self._owner, added.difference(self._old, self._pinned))
        if len(self._young) + len(added) <= _OWN_HASHES:
            self._young = self._young + array("I", list(added))  # `extend` would leave room to grow
        else:
            if self._old:
                self._overflow.add(self._owner, self._old)
            self._young, self._old = array("I", list(hashes)), self._young
        return new

    def pin(self, hashes: set[int]) -> None:
        """Keep them until others are pinned in their place, however much is learned."""
        added = list(hashes.difference(self._pinned))
        has_room = len(self._pinned) + len(added) <= _OWN_HASHES
        self._pinned = self._pinned + array("I", added) if has_room else array("I", list(hashes))


class HostMemory:
    __slots__ = ("counted", "pages_read", "phrases", "pieces")

    def __init__(self, overflow: _Overflow, serial: int) -> None:
        self.pieces = Hashes(overflow, 2 * serial)
        """Of whole bodies, blocks of text and pictures."""
        self.phrases = Hashes(overflow, 2 * serial + 1)
        """Of the shingles, words and numbers in new blocks."""
        self.pages_read = Counter[int]()
        """By the number of their family."""
        self.counted = 0
        """Its share of `HostMemories.size`."""


class HostMemories:
    """A host that the worker holds is never forgotten. One that it has released is kept while there is room."""

    def __init__(self) -> None:
        self._held: dict[int, HostMemory] = {}
        self._released = OrderedDict[int, HostMemory]()
        self._overflow, self._begun = _Overflow(), 0
        self.size = 0
        """In hashes, without the overflow."""

    def of(self, host: int) -> HostMemory:
        """The host counts as held from here on. Call `count` after adding to its memory."""
        self.hold(host)
        if host not in self._held:
            self._begun += 1
            self._held[host] = HostMemory(self._overflow, self._begun)
        return self._held[host]

    def count(self, memory: HostMemory) -> None:
        size = _HOST_COST + len(memory.pieces) + len(memory.phrases)
        self.size, memory.counted = self.size + size - memory.counted, size
        while self.size > _ALL_HASHES and self._released:
            self.size -= self._released.popitem(last=False)[1].counted

    def hold(self, host: int) -> None:
        if memory := self._released.pop(host, None):
            self._held[host] = memory

    def release(self, host: int) -> None:
        if memory := self._held.pop(host, None):
            self._released[host] = memory
