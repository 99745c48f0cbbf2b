"""How is a log cut into blocks of whole lines, in bounded memory?"""

import re
from collections.abc import Iterable, Iterator

from softstep.inputs.text_file import MAX_LINE_CHARS

_HOLE = re.compile("\0+")
_CUT_CHARS = 200


def line_blocks(pieces: Iterable[str]) -> Iterator[list[str]]:
    """Every line once, so that they can be numbered. Of one that is too long, only the start, marked as cut."""
    rest = ""
    for piece in pieces:
        text = rest + piece
        *lines, rest = (_HOLE.sub("\0", text) if "\0" in text else text).split("\n")
        rest = rest[: MAX_LINE_CHARS + 1]
        if lines:
            if len(lines[0]) > MAX_LINE_CHARS:  # no piece is long enough for a later one to be
                lines[0] = "(too long) " + lines[0][:_CUT_CHARS].replace('"', "'")
            yield list(map(_clean, lines)) if any(mark in text for mark in "\0\ufeff\x1a") else lines
    if rest:
        yield from line_blocks([rest + "\n"])


def _clean(line: str) -> str:
    """A crash leaves NULs, and the next request is written straight after them. Joined files keep their marks."""
    return line.rstrip("\0").rpartition("\0")[2].strip("\ufeff\x1a")
