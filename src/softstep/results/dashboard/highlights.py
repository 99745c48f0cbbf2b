"""Which words of a diff's lines changed? Each run of removed lines is compared with the added lines that follow it."""

import re
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+|[^\S\n]+|.", re.DOTALL)
"""In scripts that put no space between words, each character counts as one."""
_MAX_PAIRS = 25_000_000
"""Of words, in one diff, since the work grows with their product. Beyond it, lines are marked only as a whole."""
_CONTEXT_CHARS = 120
"""So much is kept at each end of a long stretch that did not change."""


class Line(NamedTuple):
    kind: str
    """`same`, `removed`, `added`, or `gap` where lines are left out."""
    stretches: list[tuple[str, bool]]
    """Its text, and whether each part changed."""


def lines_of(diff: list[str]) -> list[Line]:
    """From the lines of a unified diff, without its two labels."""
    lines, room = list[Line](), _MAX_PAIRS
    for is_changed, group in groupby(diff, lambda line: line.startswith(("-", "+"))):
        run = list(group)
        if not is_changed:
            lines += [
                Line("gap", []) if line[0] == "@" else _shortened(Line("same", [(line[1:], False)])) for line in run
            ]
            continue
        old, new = (_WORD.findall("".join(f"{line[1:]}\n" for line in run if line[0] == sign)) for sign in "-+")
        old_marks, new_marks = [False] * len(old), [False] * len(new)
        if is_compared := 0 < len(old) * len(new) <= room:
            room -= len(old) * len(new)
            for verb, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
                old_marks[a:b], new_marks[c:d] = [verb != "equal"] * (b - a), [verb != "equal"] * (d - c)
        found = _lines("removed", old, old_marks) + _lines("added", new, new_marks)
        lines += map(_shortened, found) if is_compared else found
    shown = [line for line in lines if line.kind == "gap" or any(text.strip() for text, _ in line.stretches)]
    return shown[1:] if diff and re.match(r"@@ -[01]\b", diff[0]) else shown


def _shortened(line: Line) -> Line:
    def ends(text: str) -> str:
        return text if len(text) <= 3 * _CONTEXT_CHARS else f"{text[:_CONTEXT_CHARS]} […] {text[-_CONTEXT_CHARS:]}"

    return line._replace(stretches=[(text if changed else ends(text), changed) for text, changed in line.stretches])


def _lines(kind: str, words: list[str], marks: list[bool]) -> list[Line]:
    for at in range(1, len(words) - 1):  # changed words in a row read better as one stretch
        marks[at] = marks[at] or (words[at].isspace() and marks[at - 1] and marks[at + 1])
    lines = []
    for is_end, line in groupby(zip(words, marks, strict=True), lambda pair: pair[0] == "\n"):
        if not is_end:
            stretches = groupby(line, lambda pair: pair[1])
            lines.append(Line(kind, [("".join(word for word, _ in pairs), mark) for mark, pairs in stretches]))
    return lines
