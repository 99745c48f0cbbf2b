"""How does a page's Markdown become HTML inside the dashboard? It loads nothing, and its links do not leave."""

import re
from collections.abc import Sequence
from urllib.parse import urlencode

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

_OUR_TAGS = re.compile(r"<br>|</?su[bp]>")
"""The only HTML that parse/content writes into Markdown."""


def as_html(markdown: str) -> Markup:
    return Markup(_MARKDOWN.render(markdown))


def _link(_: object, tokens: Sequence[Token], at: int, *__: object) -> str:
    href = str(tokens[at].attrs["href"])
    return f'<a href="/page?{urlencode({"url": href})}">' if href.startswith(("http://", "https://")) else "<a>"


def _picture(_: object, tokens: Sequence[Token], at: int, *__: object) -> str:
    return f'<span class="picture">{escape(tokens[at].content or "picture")}</span>'


def _raw(_: object, tokens: Sequence[Token], at: int, *__: object) -> str:
    text = tokens[at].content
    return text if _OUR_TAGS.fullmatch(text) else str(escape(text))


def _cell(_: object, tokens: Sequence[Token], at: int, *__: object) -> str:
    """Without its `style`, which the dashboard's policy forbids."""
    return f"<{tokens[at].tag}>"


_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("html_block")
for _name, _rule in {
    "link_open": _link,
    "image": _picture,
    "html_inline": _raw,
    "th_open": _cell,
    "td_open": _cell,
}.items():
    _MARKDOWN.add_render_rule(_name, _rule)
