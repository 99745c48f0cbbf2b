"""How are millions of requests held? As columns of numbers. Their URLs wait in a temporary file."""

import gzip
import os
import re
import struct
import sys
import zlib
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import compress
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softstep.inputs.text_file import text_pieces
from softstep.lab.audit.blocks import line_blocks
from softstep.lab.audit.figures import BadLine
from softstep.lab.audit.lines import Lines, plain_agent, read_lines, why_unread
from softstep.lab.audit.networks import Networks, plain_address
from softstep.lab.audit.rules import Rules
from softstep.lab.audit.w3c import Columns
from softstep.lab.tree import NODE_PATH, path_of
from softstep.model.errors import UsageError

ROBOTS, ASSET, FORBIDDEN, NO_URL = 1, 2, 4, 8
SHOWN_BAD_LINES = 10
_HOPELESS_LINES = 100_000
_BLOCKS_PER_TICK = 32
_NODE_PATHS = re.compile(NODE_PATH.pattern, re.MULTILINE)
_ASSET = re.compile(r"\.(css|m?js|png|jpe?g|gif|svg|webp|avif|ico|woff2?|ttf|eot|map)$", re.IGNORECASE)

Column = NDArray[Any]


class Requests(NamedTuple):
    at: Column
    address: Column
    host: Column
    key: Column
    """Of the method, host and target."""
    place: Column
    """A node's number; or, below zero, where `Log.target` finds the text."""
    status: Column
    flags: Column

    def take(self, chosen: Column | slice) -> "Requests":
        return Requests(*(column[chosen] for column in self))

    @property
    def size(self) -> int:
        return len(self.at)


class _Memo(dict[Any, Any]):
    """Works out each value once, and is as quick as a dict from then on."""

    def __init__(self, work: Callable[[Any], Any]) -> None:
        self._work = work

    def __missing__(self, key: Any) -> Any:
        value = self[key] = self._work(key)
        return value

    def of(self, keys: Sequence[Any]) -> list[Any]:
        return list(map(self.__getitem__, keys))


class Log:
    def __init__(self, spool: IO[bytes], networks: Networks | None, rules: Rules | None) -> None:
        self._spool, self._networks, self._rules = spool, networks, rules
        self._columns: list[array[Any]] = [array(code) for code in "diiqqhB"]
        self._crawler = array("i")
        self._files: list[tuple[float, float, int, int]] = []
        self._numbers: dict[str, dict[str, int]] = {"address": {}, "host": {}, "agent": {}, "network": {}}
        self._clients, self._statuses = _Memo(self._meet), _Memo(int)
        self._agents = _Memo(lambda logged: self._number("agent", plain_agent(logged)))
        self._checksums: dict[tuple[int, ...], str] = {}
        self.unparsed = 0
        self.bad_lines: list[BadLine] = []

    @property
    def requests(self) -> int:
        return sum(end - start for *_, start, end in self._files)

    def read(self, name: str, progress: Callable[[int], None] = lambda _: None) -> None:
        """`-` is stdin. `progress` hears how many of the file's bytes are read."""
        start, unparsed, lines_read = len(self._crawler), self.unparsed, 0
        columns, first_bad = Columns(name), ""
        try:
            with ExitStack() as stack:
                file: Any = sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb"))
                for count, texts in enumerate(line_blocks(text_pieces(file, name)), 1):
                    lines, bad = read_lines(texts, columns)
                    for index in bad:
                        if text := texts[index].strip():
                            self._note_bad(name, lines_read + index + 1, text)
                            first_bad = first_bad or f"line {lines_read + index + 1} {why_unread(text)}".strip()
                    lines_read += len(texts)
                    if lines.at:
                        self._add(lines)
                    elif lines_read > _HOPELESS_LINES and len(self._crawler) == start:
                        break
                    if count % _BLOCKS_PER_TICK == 0 and file.seekable():
                        progress(file.tell())
        except (EOFError, zlib.error, gzip.BadGzipFile):
            if len(self._crawler) == start:
                raise UsageError(f"{name} is a damaged or incomplete gzip file; get it again") from None
            self._note_bad(name, lines_read + 1, "(the gzip data is damaged or cut short from here on)")
        except IsADirectoryError:
            raise UsageError(
                f"{name} is a folder; name its logs, such as {os.path.join(name, 'access.log*')}"
            ) from None
        except OSError as error:
            raise UsageError(f"cannot read {name}: {error.strerror or error}") from None
        if len(self._crawler) > start:
            self._note_file(name, start)
        elif self.unparsed > unparsed:
            raise UsageError(
                f"{name} is not an access log that can be read: from {first_bad} on, none is in the common or "
                "combined format, W3C with a #Fields line, or JSON with a time, an address and a status"
            )

    def _note_file(self, name: str, start: int) -> None:
        """A copy, such as access.log.1 beside access.log.1.gz, would make every crawler seem to repeat itself."""
        sums = tuple(zlib.crc32(memoryview(column)[start:]) for column in self._columns[:4])
        if sums in self._checksums:
            raise UsageError(f"{name} holds the same requests as {self._checksums[sums]}; leave one of them out")
        self._checksums[sums] = name
        self._files.append((self._columns[0][start], self._columns[0][-1], start, len(self._crawler)))

    def _add(self, lines: Lines) -> None:
        hosts, addresses, networks = zip(*self._clients.of(lines.who), strict=True)
        crawlers = self._agents.of(lines.agent)
        if self._networks:
            crawlers = [agent if own is None else ~own for agent, own in zip(crawlers, networks, strict=True)]
        targets = lines.target
        if "://" in (joined := "".join(targets)) or "\\x" in joined:
            targets = list(map(_plain_target, targets))
        kept = _Memo(self._keep)
        nodes = _NODE_PATHS.findall("\n".join(targets))
        if len(nodes) == len(targets) == lines.method.count("GET"):
            places = list(map(int, nodes))
        else:
            places = [
                int(node[1]) if nodes and method == "GET" and (node := NODE_PATH.search(target)) else kept[target][0]
                for method, target in zip(lines.method, targets, strict=True)
            ]
        flags = [kept[target][1] if target in kept else 0 for target in targets] if kept else [0] * len(places)
        if self._rules:
            for index in compress(range(len(flags)), map(self._rules.forbids, lines.agent, targets)):
                flags[index] |= FORBIDDEN * (flags[index] != ROBOTS)
        keys = list(map(hash, zip(lines.method, hosts, targets, strict=True)))
        values = lines.at, addresses, hosts, keys, places, self._statuses.of(lines.status), flags, crawlers
        for column, more in zip((*self._columns, self._crawler), values, strict=True):
            column.frombytes(struct.pack(f"{len(more)}{column.typecode}", *more))  # far quicker than extend

    def _keep(self, target: str) -> tuple[int, int]:
        """Its place and its flags."""
        place, path = ~self._spool.tell(), target.partition("?")[0]
        self._spool.write(target[:2000].encode(errors="replace") + b"\n")
        return place, ROBOTS if path == "/robots.txt" else ASSET if _ASSET.search(path) else 0 if path else NO_URL

    def _meet(self, who: tuple[str, str]) -> tuple[int, int, int | None]:
        """The numbers of the host, the address and its network."""
        host, address = who[0], plain_address(who[1])
        name = self._networks.name_of(address) if self._networks else None
        network = None if name is None else self._number("network", name)
        return self._number("host", host), self._number("address", address), network

    def _number(self, kind: str, name: str) -> int:
        return self._numbers[kind].setdefault(name, len(self._numbers[kind]))

    def _note_bad(self, name: str, number: int, text: str) -> None:
        self.unparsed += 1
        if len(self.bad_lines) < SHOWN_BAD_LINES:
            self.bad_lines.append(
                BadLine(name, number, why_unread(text) + text[:200].encode(errors="replace").decode())
            )

    def names(self, kind: str) -> list[str]:
        """Of the addresses or the hosts, by their numbers."""
        return list(self._numbers[kind])

    def target(self, place: int) -> str:
        if place >= 0:
            return path_of(place)
        self._spool.seek(~place)
        return self._spool.readline().decode().removesuffix("\n")

    def by_crawler(self) -> Iterator[tuple[str, Requests]]:
        """The busiest first, each in the order of time. Call it once, after the last file."""
        if not self._files:
            return
        # Within a second the lines' order is all there is, so the files are put in order first.
        order = np.concatenate([np.arange(start, end) for *_, start, end in sorted(self._files)])
        order = order[np.argsort(np.asarray(self._columns[0])[order], kind="stable")]
        crawlers = np.asarray(self._crawler)[order]
        order = order[np.argsort(crawlers, kind="stable")]
        whole = Requests(*[np.asarray(self._columns.pop(0))[order] for _ in Requests._fields])
        numbers, counts = np.unique(crawlers, return_counts=True)
        del order, crawlers
        ends, agents, networks = np.cumsum(counts), self.names("agent"), self.names("network")
        for index in np.argsort(-counts, kind="stable"):
            name = agents[numbers[index]] if numbers[index] >= 0 else networks[~numbers[index]]
            yield name.encode(errors="replace").decode(), whole.take(slice(ends[index] - counts[index], ends[index]))


def _plain_target(target: str) -> str:
    """As a browser would send it."""
    if target.startswith(("http://", "https://")):  # as sent to a proxy
        target = "/" + "".join(target.split("/", 3)[3:])
    return target.replace("\\x", "%")


def size_of(names: Sequence[str]) -> list[int]:
    return [os.path.getsize(name) if os.path.isfile(name) else 0 for name in names]
