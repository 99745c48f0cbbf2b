"""Which seeds does a list hold?

Every row gives a seed or a warning. A warning never quotes its line, which may hold a password in any spelling.
"""

import io
import os
import re
import sys
from collections.abc import Callable, Iterator
from itertools import chain, islice

from softstep.inputs.seed_table import Layout, find_layout, is_address, read_amount, rows, runs_on
from softstep.inputs.text_file import saved_lines
from softstep.model.errors import UsageError
from softstep.model.seed import Seed, rank_weight, read_seed, traffic_weight

MAX_WARNINGS = 10
SAMPLE_LINES = 1000
_SEPARATOR = re.compile(r"[\s,;|]")


def list_name(path: str | os.PathLike[str]) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def open_list(path: str | os.PathLike[str], column: str | None, warn: Callable[[str], None]) -> Iterator[Seed]:
    """As `read_list`, from a file, or from stdin for `-`."""
    name = list_name(path)
    try:
        with open(sys.stdin.fileno() if path == "-" else os.path.expanduser(path), "rb", closefd=path != "-") as file:
            yield from read_list(file, name, column, warn)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror or error}") from None


def read_list(file: io.BufferedIOBase, name: str, column: str | None, warn: Callable[[str], None]) -> Iterator[Seed]:
    """Raises UsageError if the list is unreadable, ambiguous or without a seed."""
    lines = ((number, line) for number, line in enumerate(saved_lines(file, name), 1) if line.strip())
    sample = []
    counted = 0
    for line in islice(lines, 100 * SAMPLE_LINES):
        sample.append(line)
        counted += not line[1].startswith("#")
        if counted == SAMPLE_LINES:
            break
    start = sample[0][0] if sample and sample[0][1].lstrip('"').startswith("sep=") else 0
    layout = find_layout(sample, name, column)
    start = max(start, layout.header_line)
    good = bad = 0
    for number, cells in rows(chain(sample, lines), layout.delimiter):
        if number <= start:
            continue
        try:
            seed = _seed(cells, layout)
        except ValueError as error:
            bad += 1
            if bad <= MAX_WARNINGS:
                warn(f"{name}, line {number} is left out: {error}")
        else:
            good += 1
            yield seed
    if bad > MAX_WARNINGS:
        warn(f"{name}: {bad - MAX_WARNINGS:,} more left out, {bad:,} lines in all")
    if not good:
        raise UsageError(f"{name} holds no URL to crawl; give one URL or domain on each line, or a table of them")


def _seed(cells: list[str], layout: Layout) -> Seed:
    text = cells[layout.seed] if layout.seed < len(cells) else ""
    if not text:
        raise ValueError(f"column {layout.seed + 1} is empty")
    if not is_address(text):
        raise ValueError("only http and https URLs can be crawled" if re.match(r"\w+://", text) else "it is not a URL")
    weight = None
    if layout.rank is not None:
        weight = _weight(cells, layout.rank, rank_weight)
    if weight is None and layout.traffic is not None:
        weight = _weight(cells, layout.traffic, traffic_weight)
    seed = read_seed(text, typed=False, weight=weight)
    if _SEPARATOR.search(text) and runs_on(text):
        raise ValueError("something else follows the URL")
    if layout.width and any(cells[layout.width :]) and seed.url.path != "/":
        raise ValueError("it has more cells than the header, so its URL may be cut; put the URL in quotes")
    return seed


def _weight(cells: list[str], at: int, scale: Callable[[float], float]) -> float | None:
    amount = read_amount(cells[at]) if at < len(cells) else None
    return None if amount is None else scale(amount)
