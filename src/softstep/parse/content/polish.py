"""Makes the converter's Markdown plainer to read. It renders the same."""

import re

_BLANK_LINES = re.compile(r"\n\n[\xa0 ]*\n(?:[\xa0 ]*\n)*")
_FENCED = re.compile(r"((```+).*?\2)", re.DOTALL)
_HARD_SPACE = "&#160;"
_NEEDLESS_HARD_SPACE = re.compile(rf"{_HARD_SPACE}(?<![*_~]{_HARD_SPACE})(?![*_~])")
"""Beside emphasis, only the escaped form leaves that intact."""
_EMPHASIS = re.compile(r"<(em|strong)>([^<*\n]+)</\1>")
"""The converter writes all of a page's emphasis as tags if any has a letter outside ASCII at its edge."""
_EMPTY_LINK = re.compile(r"\[\](?<![!\\]\[\])\(https?://[^\s()<>]*\)")
"""Its icon was drawn by a style sheet."""
_MARKS = {"em": "*", "strong": "**"}


def polished(markdown: str, text: str) -> str:
    """What the page's `text` has too may be code, and so stays."""
    if _HARD_SPACE not in text:
        markdown = _NEEDLESS_HARD_SPACE.sub("\xa0", markdown)
    if "[](" not in text:
        markdown = _EMPTY_LINK.sub("", markdown)
    if "</em>" not in text and "</strong>" not in text:
        markdown = _EMPHASIS.sub(_with_marks, markdown)
    return (_closed_up(markdown) if _BLANK_LINES.search(markdown) else markdown).strip(" \n")


def _with_marks(match: re.Match[str]) -> str:
    whole, inner, mark = match.string, match[2], _MARKS[match[1]]
    before, after = whole[match.start() - 1 : match.start()], whole[match.end() : match.end() + 1]
    return f"{mark}{inner}{mark}" if _flanks(inner[0], before) and _flanks(inner[-1], after) else match[0]


def _flanks(edge: str, outside: str) -> bool:
    """Whether an asterisk between these two opens or closes emphasis (CommonMark, 6.2)."""
    if edge.isspace() or outside in tuple("*_<>\\"):
        return False
    return edge.isalnum() or not outside.strip() or (outside.isascii() and not outside.isalnum())


def _closed_up(markdown: str) -> str:
    """With one empty line between blocks, and code as it is."""
    parts = _FENCED.split(markdown)
    pairs = zip(parts[::3], [*parts[1::3], ""], strict=True)
    return "".join(_BLANK_LINES.sub("\n\n", prose) + block for prose, block in pairs)
