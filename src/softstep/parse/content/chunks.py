"""Cuts a page's Markdown into pieces for retrieval: at headings, then paragraphs, then lines, then sentences.

Code and table rows are never cut, so a piece that is one of those may be longer than was asked for.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

_FENCE = re.compile(r"(?:[ >]|[-*+] |[0-9]{1,9}[.)] )*(`{3,}(?=[^`]*$)|~{3,})")
_HEADING = re.compile(r"(#{1,6}) +(.*)")
_ROW = re.compile(r"[ >]*\|")
_RULE = re.compile(r"[ >]*\|[ :|-]+")
_INLINE = re.compile(
    r"\\(\W|_)|(`+) ?(.+?) ?\2|\]\((?:<[^>]*>|(?:\\.|[^\s()]|\([^\s()]*\))*)\)|!?\[|\*+|</?(?:su[bp]|em|strong)>"
)
_MAX_HEADING_CHARS = 1000
_WHOLE = r"\\.|``[^\n]{1,500}?``|`[^`]{1,500}`|\$[^$]{1,500}\$|\[[^\[\]]{0,500}\]\([^\s]{1,2000}\)"
"""Code, a formula or a link, inside which a line is not cut."""
_BREAKS = (re.compile(rf"{_WHOLE}|([.!?] |[。！？])"), re.compile(rf"{_WHOLE}|([ 、，])"))


class Chunk(NamedTuple):
    headings: list[str]
    """Those that it stands under, from the top."""
    markdown: str


class _Piece(NamedTuple):
    """What is not cut further."""

    gap: str
    """Between it and the piece before."""
    text: str
    header: str = ""
    """Of its table, to repeat if it begins a chunk."""


def chunks_of(markdown: str, size: int) -> Iterator[Chunk]:
    for headings, titles, blocks in _sections(markdown):
        text, is_bare = "\n\n".join(titles), True
        for gap, piece, header in _pieces(blocks, size, max(size - len(text) - 2, size // 2)):
            # A heading stays with code that would be too long even without it.
            if text and (len(text) + len(gap) + len(piece) <= size or (is_bare and len(piece) > size)):
                text += gap + piece
            else:
                if text:
                    yield Chunk(headings, _outdented(text))
                text = header + piece if len(header) + len(piece) <= size else piece
            is_bare = False
        if text:
            yield Chunk(headings, _outdented(text))


def _outdented(text: str) -> str:
    """A chunk that starts inside a list would read as indented code."""
    lines, indent = [], len(text)
    for line in text.rstrip().split("\n"):
        indent = min(indent, len(line) - len(line.lstrip(" "))) if line.strip() else indent
        lines.append(line[indent:])
    return "\n".join(lines)


def _blocks(markdown: str) -> Iterator[list[str]]:
    """Each is the lines between empty ones. A fenced block counts as one line."""
    block, code, fence = list[str](), list[str](), ""
    for line in markdown.split("\n"):
        if fence:
            code.append(line)
            if (end := line.lstrip(" >").rstrip()).startswith(fence) and not end.strip(fence[0]):
                block.append("\n".join(code))
                fence = ""
        elif match := _FENCE.match(line):
            code, fence = [line], match[1]
        elif line.strip():
            block.append(line)
        elif block:
            yield block
            block = []
    if block or fence:
        yield [*block, "\n".join(code)] if fence else block


def _sections(markdown: str) -> Iterator[tuple[list[str], list[str], list[list[str]]]]:
    """The path of headings, the lines of those that open the section, and its other blocks."""
    path, titles, blocks = dict[int, str](), list[str](), list[list[str]]()
    for block in _blocks(markdown):
        if not (heading := _HEADING.fullmatch(block[0])):
            blocks.append(block)
            continue
        level = len(heading[1])
        if blocks or (titles and level <= max(path)):
            yield list(path.values()), titles, blocks
            titles, blocks = [], []
        path = {above: name for above, name in path.items() if above < level} | {level: _plain(heading[2])}
        titles.append(block[0])
        blocks += [block[1:]] * (len(block) > 1)
    yield list(path.values()), titles, blocks


def _plain(heading: str) -> str:
    return " ".join(_INLINE.sub(lambda match: match[1] or match[3] or "", heading[:_MAX_HEADING_CHARS]).split())


def _pieces(blocks: list[list[str]], size: int, first_size: int) -> Iterator[_Piece]:
    """The first block shares its chunk with the headings."""
    for number, lines in enumerate(blocks):
        room = size if number else first_size
        if len(whole := "\n".join(lines)) <= room:
            yield _Piece("\n\n", whole)
            continue
        is_table = len(lines) > 2 and _RULE.fullmatch(lines[1])
        header = f"{lines[0]}\n{lines[1]}\n" if is_table else ""
        for at, line in enumerate([header + lines[2], *lines[3:]] if is_table else lines):
            parts = [line] if "\n" in line or _ROW.match(line) else _cut(line, room, 0)
            for place, part in enumerate(parts):
                yield _Piece("" if place else "\n" if at else "\n\n", part, header if at else "")


def _cut(line: str, size: int, level: int) -> list[str]:
    if len(line) <= size:
        return [line]
    if level == len(_BREAKS):
        is_whole = re.search(_WHOLE, line) is not None
        return [line] if is_whole else [line[at : at + size] for at in range(0, len(line), size)]
    ends = [0, *(match.end() for match in _BREAKS[level].finditer(line) if match[1]), len(line)]
    return [part for start, end in pairwise(ends) if start < end for part in _cut(line[start:end], size, level + 1)]
