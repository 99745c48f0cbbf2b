"""Which places on a page can a link name after its `#`, and does a given fragment name one?"""

import re
from collections.abc import Container
from urllib.parse import unquote

from turbohtml import TokenType

from softstep.parse.html import Markup, token_slices

_SCRIPTED = "a:is([onclick], [role=button], [role=tab], [data-toggle], [data-bs-toggle])[href]"
_LINE_RANGE = re.compile(r"(L?\d+)-L?\d+")


def anchors_of(markup: Markup) -> set[str]:
    """Every `id`, and the `name` of each `a` (HTML, "find a potential indicated element")."""
    anchors = set[str | None]()
    if markup.tree is not None:
        anchors.update(each.attr("id") for each in markup.tree.select("[id]"))
        anchors.update(each.attr("name") for each in markup.tree.select("a[name]"))
    else:
        for tokens in token_slices(markup.source()):
            tags = [token for token in tokens if token.type is TokenType.START_TAG]
            anchors.update(tag.attr("id") for tag in tags)
            anchors.update(tag.attr("name") for tag in tags if tag.tag == "a")
    return set(filter(None, anchors))


def hrefs_to_places(markup: Markup) -> set[str]:
    """Those with a fragment that a browser looks for. Not a route, nor a link that is a script's button."""
    buttons = {each.attr("href") for each in markup.tree.select(_SCRIPTED)} if markup.tree is not None else ()
    return {href for href in markup.hrefs if fragment_of(href)[:1] not in ("", "/", "!") and href not in buttons}


def fragment_of(href: str) -> str:
    """Without a directive, such as the one that quotes some text."""
    return href.partition("#")[2].partition(":~:")[0].rstrip()


def is_found(fragment: str, anchors: Container[str]) -> bool:
    """Also by the habits of scripts: state such as `#page=2`, a range of lines, and GitHub's prefix."""
    name, lines = unquote(fragment), _LINE_RANGE.fullmatch(fragment)
    spellings = (fragment, name, f"user-content-{name}", lines[1] if lines else name)
    return any(each in anchors for each in spellings) or name.lower() == "top" or "=" in fragment
