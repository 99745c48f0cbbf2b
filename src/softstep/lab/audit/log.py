"""How are millions of requests held? As columns of numbers. Their URLs wait in a temporary file."""

import gzip
import io
import os
import re
import sys
import zlib
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softstep.lab.audit.figures import BadLine
from softstep.lab.audit.lines import read_line
from softstep.lab.audit.networks import Networks, plain_address
from softstep.lab.audit.rules import Rules
from softstep.lab.tree import NODE_PATH, path_of
from softstep.model.errors import UsageError
from softstep.parse.saved_text import MAX_LINE_CHARS, as_text

ROBOTS, ASSET, FORBIDDEN, NO_URL = 1, 2, 4, 8
SHOWN_BAD_LINES = 10
_HOPELESS_LINES = 100_000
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


class Log:
    def __init__(self, spool: IO[bytes], networks: Networks | None, rules: Rules | None) -> None:
        self._spool, self._networks, self._rules = spool, networks, rules
        self._columns: list[array[Any]] = [array(code) for code in "diiqqhB"]
        self._crawler = array("i")
        self._files: list[tuple[float, int, int]] = []
        self._numbers: dict[str, dict[str, int]] = {"address": {}, "host": {}, "agent": {}, "network": {}}
        self._address_numbers: dict[str, tuple[int, int | None]] = {}
        self.unparsed = 0
        self.bad_lines: list[BadLine] = []

    @property
    def requests(self) -> int:
        return sum(end - start for _, start, end in self._files)

    def read(self, name: str, progress: Callable[[int], None] = lambda _: None) -> None:
        """`-` is stdin. `progress` hears how many of the file's bytes are read."""
        start, unparsed = len(self._crawler), self.unparsed
        try:
            with ExitStack() as stack:
                file: Any = sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb"))
                self._take(
                    _lines(as_text(file, name, holes=True)), name, lambda: file.seekable() and progress(file.tell())
                )
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self._note_bad(name, 0, "(the gzip data is damaged or cut short from here on)")
        except OSError as error:
            raise UsageError(f"cannot read {name}: {error.strerror or error}") from None
        if len(self._crawler) > start:
            self._files.append((self._columns[0][start], start, len(self._crawler)))
        elif self.unparsed > unparsed:
            raise UsageError(
                f"{name} is not an access log: none of its lines is in the common or combined format, "
                "or JSON with a time, an address and a status"
            )

    def _take(self, lines: Iterator[str], name: str, tick: Callable[[], object]) -> None:
        at, address, host, key, place, status, flags = (column.append for column in self._columns)
        crawler, known, rules, start = self._crawler.append, self._address_numbers, self._rules, len(self._crawler)
        agents, hosts = self._numbers["agent"], self._numbers["host"]
        for number, text in enumerate(lines, 1):
            if not number & 0xFFFF:
                tick()
            if (line := read_line(text)) is None and (line := read_line(text := text.strip("\0\ufeff\x1a \t"))) is None:
                if text:
                    self._note_bad(name, number, text)
                if number > _HOPELESS_LINES and len(self._crawler) == start:
                    return
                continue
            moment, site, client, method, target, code, agent = line
            if target.startswith(("http://", "https://")):  # as sent to a proxy
                target = "/" + "".join(target.split("/", 3)[3:])
            client_number, network = known.get(client) or self._meet(client)
            crawler(agents.setdefault(agent, len(agents)) if network is None else ~network)
            at(moment)
            address(client_number)
            host(hosts.setdefault(site, len(hosts)))
            key(hash((method, site, target)))
            status(code)
            marks = FORBIDDEN if rules and target and rules.forbids(agent, target) else 0
            if method == "GET" and (node := NODE_PATH.search(target)):
                place(int(node[1]))
            else:
                place(~self._spool.tell())
                self._spool.write(target[:2000].replace("\n", " ").encode(errors="replace") + b"\n")
                path = target.partition("?")[0]
                marks = (
                    ROBOTS if path == "/robots.txt" else marks | ASSET * bool(_ASSET.search(path)) | NO_URL * (not path)
                )
            flags(marks)

    def _meet(self, client: str) -> tuple[int, int | None]:
        addresses, networks, plain = self._numbers["address"], self._numbers["network"], plain_address(client)
        name = self._networks.name_of(plain) if self._networks else None
        met = (
            addresses.setdefault(plain, len(addresses)),
            None if name is None else networks.setdefault(name, len(networks)),
        )
        self._address_numbers[client] = met
        return met

    def _note_bad(self, name: str, number: int, text: str) -> None:
        self.unparsed += 1
        if len(self.bad_lines) < SHOWN_BAD_LINES:
            self.bad_lines.append(BadLine(name, number, text[:200].encode(errors="replace").decode()))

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
        order = np.concatenate([np.arange(start, end) for _, start, end in sorted(self._files)])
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


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    """A line that is too long is cut, and so counts as one bad line."""
    while line := text.readline(MAX_LINE_CHARS):
        if line[-1] == "\n":
            yield line[:-1]
        elif len(line) < MAX_LINE_CHARS:
            yield line
        elif line.strip("\0"):
            yield line[:100]
            while (rest := text.readline(MAX_LINE_CHARS)) and rest[-1] != "\n":
                pass


def size_of(names: Sequence[str]) -> list[int]:
    return [os.path.getsize(name) if os.path.isfile(name) else 0 for name in names]
