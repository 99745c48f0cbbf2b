"""How does a page keep the icons that it takes from an SVG sprite, as in `<use href="icons.svg#home">`?

A browser loads a sprite only from the page's own origin, and a file on disk or a sandbox has none. So each icon is
copied into the page. Only shapes and paints are, since a script in a sprite never runs where it is used.
"""

import re
from collections.abc import Iterator
from html import escape

import turbohtml
from turbohtml import Element

from softstep.parse.html import decode

MAX_SPRITE_BYTES = 4_000_000
_MAX_COPIED_CHARS = 2_000_000
"""For one page."""
_MAX_DEPTH = 32
_DRAWN = re.compile(
    "svg|symbol|g|defs|use|path|rect|circle|ellipse|line|poly(?:line|gon)|(?:linear|radial)Gradient|stop|clipPath|mask"
).fullmatch
_ATTRIBUTE = re.compile(r"(?!on)[a-z][\w:-]*", re.ASCII | re.IGNORECASE).fullmatch
_PAINT = re.compile(r"""(?<=url\()["']?#([^"')]+)["']?""")

Sprite = dict[str, Element]
"""By id."""


def read_sprite(body: bytes, charset: str | None) -> Sprite:
    try:
        drawing = turbohtml.parse_xml(decode(body, charset)[0])
    except turbohtml.HTMLParseError:
        return {}
    return {name: element for element in drawing.iter_elements() if (name := element.attr("id"))}


class Icons:
    """Those of one page. Each gets a new id, since the page may use the old one."""

    def __init__(self) -> None:
        self._ids: dict[tuple[str, str], str] = {}
        self._room = _MAX_COPIED_CHARS

    def copy(self, href: str, sprite: Sprite, name: str) -> tuple[str, str]:
        """The icon's new id, and the markup that the page still lacks for it. `href` is the sprite's."""
        wanted, parts = list[str](), list[str]()

        def id_of(name: str) -> str:
            if (href, name) not in self._ids:
                self._ids[href, name] = f"softstep-icon-{len(self._ids)}"
                wanted.append(name)
            return self._ids[href, name]

        def attributes(element: Element) -> Iterator[str]:
            for key in filter(_ATTRIBUTE, element.attrs):
                value = element.attr(key) or ""
                if key.lower().endswith("href"):
                    yield f' href="#{id_of(value[1:])}"' if value.startswith("#") else ""
                elif key.lower() != "id":
                    value = _PAINT.sub(lambda paint: f"#{id_of(paint[1])}", value)
                    yield f' {key}="{escape(value)}"'

        def write(element: Element, depth: int, own_id: str = "") -> None:
            if _DRAWN(element.tag) and depth < _MAX_DEPTH and self._room > 0:
                parts.append(start := f"<{element.tag}{own_id}{''.join(attributes(element))}>")
                self._room -= len(start)
                for child in element.children:
                    if isinstance(child, Element):
                        write(child, depth + 1)
                parts.append(f"</{element.tag}>")

        own = id_of(name)
        while wanted:
            if (each := wanted.pop()) in sprite:
                write(sprite[each], 0, f' id="{id_of(each)}"')
        return own, f"<defs>{''.join(parts)}</defs>" if parts else ""
