"""How is a seed list laid out? Its first lines tell: a plain list or a table, and which columns matter.

Where two columns could hold the seeds, the user is asked.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from softstep.model.errors import UsageError, suggestion

Line = tuple[int, str]
Row = tuple[int, list[str]]

_DELIMITERS = "\t;,| "
_MAX_CELL_LINES = 200
_MAX_TITLE_ROWS = 30
_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}
_WRAPPING = {'"': '"', "'": "'", "<": ">", "“": "”", "‘": "’", "„": "“", "`": "`"}
_SCHEME = re.compile(r"https?:", re.IGNORECASE)
_HASH_CELL = re.compile(r"#(\d*|N/A|[A-Z/0]+[!?]|#+)")
"""No comment, but a column's name, a rank or a spreadsheet's error."""
_ADDRESS = re.compile(
    r"https?:|(//)?([^\s/@:,;|]+:[^\s/@]*@)?"
    r"(([\w-]+\.)+(xn--[\w-]+|[^\W\d_][^\s!-@\[-`{-~]+)\.?|\d+\.\d+\.\d+\.\d+|\[[\da-f:.]+\]|localhost|[a-z][\w-]*(?=:\d))"
    r"(:\d+)?([/?#]|$)",
    re.IGNORECASE,
)
_SEED_NAME = re.compile(
    r"((start|seed|page|web|site|root|full)[ _-]?)?"
    r"(ur[li]|link|href|domain|host|(web)?site|webseite|homepage|address|adresse|origin|seed)([ _-]?name)?(e?s)?:?",
    re.IGNORECASE,
)
_RANK_NAME = re.compile(r"(?!.*page.?rank).*rank(ing)?|position|pos|rang|platz", re.IGNORECASE)
_TRAFFIC_NAME = re.compile(r".*(traffic|visits|visitors|views|hits|clicks|sessions|users|besuche)(?![a-z]).*", re.I)


class Layout(NamedTuple):
    delimiter: str | None
    """None for a plain list."""
    header_line: int = 0
    """The seeds come after it."""
    width: int | None = None
    seed: int = 0
    rank: int | None = None
    traffic: int | None = None


def is_address(text: str) -> bool:
    """Stricter than a typed seed: a word, a number or an email address is not taken for a host."""
    return _ADDRESS.match(text) is not None


def read_amount(text: str) -> float | None:
    """Ranks and visits are counts, so a mark before exactly three digits groups thousands."""
    if text.isdecimal():
        return float(text)
    text = re.sub(r"[\s'’_#%<>~]", "", text.lower())
    if re.fullmatch(r"[1-9]\d{0,2}([.,]\d{2,3})*[.,]\d{3}([.,]\d\d?)?", text):
        text = re.sub(r"[.,](?=\d{3}|\d\d[.,])", "", text)
    match = re.fullmatch(r"(\d+\.?\d*(?:e[+-]?\d+)?)([kmb]?)", text.replace(",", "."))
    return float(match[1]) * _MULTIPLES[match[2]] if match else None


def bare(cell: str) -> str:
    """Without the spaces, quotes and brackets around it."""
    cell = cell.strip()
    if not cell.isascii():
        cell = cell.strip("\u200b\u200e\u200f\u2060\ufeff").strip()
    while len(cell) > 1 and _WRAPPING.get(cell[0]) == cell[-1]:
        cell = cell[1:-1].strip()
    return cell


def plain_cell(line: str) -> str:
    """A plain list's line without its bullet, its comment, or a separator left at its end."""
    if " " in line or "\t" in line:
        line = re.sub(r"^\s*([-*•]|\d+[.)])\s+|\s#.*", "", line)
    return bare(line.strip().rstrip(",;"))


def runs_on(cell: str) -> bool:
    """Whether something that is no part of the URL follows it. A space inside a file's name is common."""
    return (
        re.search(r"\t|[/,;]\s|\s\s|\s(https?:|www\.)|^[^?]*[,;|]https?:|^https?://[^/@]*[\s,;|][^/@]*(/|$)", cell)
        is not None
    )


def rows(lines: Iterable[Line], delimiter: str | None) -> Iterator[Row]:
    """Each row that holds something, with the line where it starts. A stray quote spoils only its own line."""
    source, again = iter(lines), deque[Line]()

    def continued(first: str, taken: list[Line]) -> Iterator[str]:
        yield first
        while len(taken) < _MAX_CELL_LINES and (more := again.popleft() if again else next(source, None)):
            taken.append(more)
            yield "\n" + more[1]

    while line := again.popleft() if again else next(source, None):
        number, text = line
        if text.lstrip().startswith(("#", "```")) and not (
            delimiter and delimiter != " " and _HASH_CELL.fullmatch(text.partition(delimiter)[0])
        ):
            continue
        if delimiter is None:
            cells = [plain_cell(text)]
        elif delimiter == " ":
            cells = text.split()
        elif '"' not in text:
            cells = text.split(delimiter)
        else:
            taken: list[Line] = []
            try:
                cells = next(
                    csv.reader(continued(text, taken), delimiter=delimiter, skipinitialspace=True, strict=True)
                )
            except csv.Error:
                again.extendleft(reversed(taken))
                cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        cells = [bare(cell) for cell in cells]
        if any(cells):
            yield number, cells


def find_layout(sample: Sequence[Line], name: str, column: str | None) -> Layout:
    delimiter = _delimiter(sample, column)
    table = list(rows(sample, delimiter))
    header_line, header = _header(table, column, delimiter)
    data = [cells for number, cells in table if number > header_line]
    width = max(map(len, [header, *data]))
    columns = [[cells[at] if at < len(cells) else "" for cells in data] for at in range(width)]
    names = [re.sub(r"(?s).*@", "", " ".join(title.split()))[:60] for title in header] + [""] * (width - len(header))
    seed = _named(column, names, name) if column is not None else _seed_column(columns, names, name)
    if header:
        rank = next((at for at, title in enumerate(names) if _RANK_NAME.fullmatch(title)), None)
        traffic = next((at for at, title in enumerate(names) if at != seed and _TRAFFIC_NAME.fullmatch(title)), None)
        return Layout(delimiter, header_line, len(header), seed, rank, traffic)
    for at, cells in enumerate(columns):
        numbers = [amount for amount in map(read_amount, cells) if amount is not None and amount.is_integer()]
        if len(numbers) * 2 > len(cells) and numbers == sorted(numbers) and (at < seed or numbers[:2] == [1, 2]):
            return Layout(delimiter, seed=seed, rank=at)
    return Layout(delimiter, seed=seed)


def _delimiter(sample: Sequence[Line], column: str | None) -> str | None:
    """Commas and semicolons are also found inside URLs, so a table has to explain more than a plain list does."""
    if sample and (declared := re.fullmatch(r'"?sep=([^"])"?', sample[0][1])):
        return declared[1]
    plain = [cell for _, (cell,) in rows(sample, None)]
    best, most = None, sum(is_address(cell) and not runs_on(cell) for cell in plain) + 0.0
    for delimiter in _DELIMITERS:
        table = list(rows(sample, delimiter))
        split = [cells for _, cells in table if len(cells) > 1 and any(map(is_address, cells))]
        score = float(len(split))
        if delimiter != " ":
            header = _header(table, column, delimiter)[1]
            if len(header) > 1 and any(len(cells) == len(header) for cells in split):
                named = any(_is_seed_name(title, column) for title in header)
                score = sum(any(map(is_address, cells)) for _, cells in table) + 0.75 if named else score + 0.5
            elif split and (
                column or any(cells[0].endswith("/") and "?" not in cells[0] and cells[1] for cells in split)
            ):
                score += 0.25
        elif len(split) * 2 <= len(table):
            continue  # a sentence that mentions a site
        if score > most:
            best, most = delimiter, score
    return best


def _is_seed_name(title: str, column: str | None) -> bool:
    return bool(_SEED_NAME.fullmatch(title)) or (column is not None and _folded(title) == _folded(column))


def _folded(title: str) -> str:
    return " ".join(title.casefold().split())


def _header(table: Sequence[Row], column: str | None, delimiter: str | None) -> Row:
    above: list[Row] = []
    taken: set[int] = set()
    found: Row | None = None
    for number, cells in islice(table, _MAX_TITLE_ROWS):
        if addresses := {at for at, cell in enumerate(cells) if is_address(cell)}:
            if found:
                break
            taken |= addresses
        elif any(_is_seed_name(cell, column) and at not in taken for at, cell in enumerate(cells)):
            if not found or sum(map(bool, cells)) > sum(map(bool, found[1])):
                found = number, cells
        elif not taken and sum(map(bool, cells)) > 1 and not any(re.match(r"\d+$|\w+://", cell) for cell in cells):
            above.append((number, cells))
    options = [found] if found else []
    options += above if delimiter != " " else []
    return max(options, key=lambda row: (sum(map(bool, row[1])), row is found, row[0]), default=(0, []))


def _listed(names: Sequence[str], columns: Iterable[int]) -> str:
    return ", ".join(repr(names[at]) if names[at] else str(at + 1) for at in islice(columns, 30))


def _named(column: str, names: Sequence[str], name: str) -> int:
    matches = [at for at, title in enumerate(names) if title and _folded(title) == _folded(column)]
    if len(matches) > 1:
        numbers = " or ".join(str(at + 1) for at in matches)
        raise UsageError(f"{name} has several columns named {column!r}; give --column {numbers}")
    if matches:
        return matches[0]
    if column.isdecimal() and 1 <= int(column) <= len(names):
        return int(column) - 1
    raise UsageError(
        f"--column {column}: {name} has no such column, only {_listed(names, range(len(names))) or 'empty lines'}"
        f"{suggestion(column, names)}"
    )


def _seed_column(columns: Sequence[list[str]], names: Sequence[str], name: str) -> int:
    counts = [sum(map(is_address, cells)) for cells in columns]
    most = max(counts, default=0)
    likely = [
        at
        for at, count in enumerate(counts)
        if count
        and (_SEED_NAME.fullmatch(names[at]) or (count * 2 >= sum(map(bool, columns[at])) and count * 4 >= most))
    ]
    likely.sort(key=lambda at: not any(map(_SCHEME.match, columns[at])))
    if not likely:
        return counts.index(most) if counts else 0
    rivals = [at for at in likely[1:] if not all(map(_repeats, columns[at], columns[likely[0]]))]
    if rivals:
        raise UsageError(
            f"{name} has URLs in the columns {_listed(names, sorted([likely[0], *rivals]))}; pick one with --column"
        )
    return likely[0]


def _repeats(cell: str, url: str) -> bool:
    """Whether the cell is that URL again, or just its host or domain."""
    host = re.split(r"[/:?#]", url.split("//", 1)[-1])[0]
    return cell in ("", url) or f".{host}".lower().endswith(f".{cell.lower()}")
