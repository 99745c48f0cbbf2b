"""What is all the text of a page, and what do its links say? Read as a stream, so any page is safe to ask."""

import re
from collections.abc import Iterator

from turbohtml import Token, TokenType

from softstep.parse.html import MAX_LINKS, token_slices

MAX_ANCHOR_CHARS = 500

_UNSEEN = frozenset({"script", "style", "template", "title", "iframe", "noembed", "noframes"})
_INLINE = frozenset(
    "a abbr b bdi bdo big cite code data del dfn em font i ins kbd label mark nobr q s samp small span strike strong "  # noqa: SIM905
    "sub sup time tt u var wbr".split()
)


def _seen_tokens(html: str) -> Iterator[Token]:
    hidden_by = None
    for tokens in token_slices(re.sub(r"<(?i:noscript)(?=[\s/>])", "<div", html)):
        for token in tokens:
            if hidden_by:
                if token.type is TokenType.END_TAG and token.tag == hidden_by:
                    hidden_by = None
            elif token.type is TokenType.START_TAG and token.tag in _UNSEEN and not token.self_closing:
                hidden_by = token.tag
            else:
                yield token


def visible_text(html: str) -> str:
    parts = []
    for token in _seen_tokens(html):
        if token.type is TokenType.TEXT:
            parts.append((token.data or "").replace("\0", ""))
        elif token.tag and token.tag not in _INLINE:
            parts.append("\0")
    return "\n".join(line for block in "".join(parts).split("\0") if (line := " ".join(block.split())))


def anchors(html: str) -> list[tuple[str, str]]:
    """Each link's href and text. A picture stands for its `alt`."""
    return [(href, text) for href, text, _ in anchors_with_rel(html)]


def anchors_with_rel(html: str) -> list[tuple[str, str, str]]:
    found: list[tuple[str, list[str], str]] = []
    parts: list[str] | None = None
    for token in _seen_tokens(html):
        if token.tag in ("a", "area"):
            href = token.attr("href") if token.type is TokenType.START_TAG else None
            parts = None if href is None else [token.attr("alt") or ""]
            if href is not None and parts is not None:
                if len(found) == MAX_LINKS:
                    break
                found.append((href, parts, token.attr("rel") or ""))
                parts = parts if token.tag == "a" else None
        elif parts is not None and len(parts) < MAX_ANCHOR_CHARS:
            if token.type is TokenType.TEXT:
                parts.append((token.data or "")[:MAX_ANCHOR_CHARS])
            elif token.tag not in _INLINE:
                parts.append(f" {token.attr('alt') or ''} " if token.type is TokenType.START_TAG else " ")
    return [(href, " ".join("".join(text).split())[:MAX_ANCHOR_CHARS], rel) for href, text, rel in found]
