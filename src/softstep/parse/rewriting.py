"""How is a stored page made to show somewhere else? Each of its references is replaced, and the result is UTF-8.

A page is read as a stream, twice. The first pass takes elements out, which can change how the rest is parsed. The
second changes only attributes and styles, so it sees each element as a browser will, and leaves none unjudged.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from enum import Enum, auto
from urllib.parse import unquote

import turbohtml
from turbohtml.rewrite import Element, rewrite

from softstep.model.url import Url, base_of, parse_link, parse_url
from softstep.parse.css import decode_sheet, rewrite_srcset, rewrite_style
from softstep.parse.headers import refresh_target
from softstep.parse.html import decode
from softstep.parse.sprites import Icons, Sprite


class Use(Enum):
    LINK = auto()
    FRAME = auto()
    FORM = auto()
    SCRIPT = auto()
    FILE = auto()
    """A picture, a stylesheet or anything else that a page loads."""


class Mode(Enum):
    ACTIVE = auto()
    """Its scripts stay, except modules, which a browser does not load from disk."""
    STILL = auto()
    """It has no script."""
    SEALED = auto()
    """Nor anything that a Content-Security-Policy would let reach out, such as a hint to connect ahead."""


Place = Callable[[Url, str, Use], str]
"""Is given a target, its fragment with the `#`, and its use. Gives the new reference, or "" for none."""
Sprites = Callable[[Url], Sprite]

_Attributes = dict[str, str]

_MAX_NESTING = 2
MAX_PLACED_CHARS = 50_000_000
"""Of one document's new references, each of which can be hundreds of times as long as the old. The rest go."""
_PRESCAN_BYTES = 1024
_CHARSET = '<meta charset="utf-8">'
_NOSCRIPT = "softstep-noscript"
"""The rewriter takes what is inside `noscript` for text. Under this name it is markup."""
_END_OF_STYLE = "/*softstep*/"
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*(?=:)")
_LAZY = {
    **dict.fromkeys(("data-src", "data-lazy-src", "data-original", "data-lazy"), "src"),
    **dict.fromkeys(("data-srcset", "data-lazy-srcset"), "srcset"),
    "data-poster": "poster",
}
_WITH_LAZY = frozenset({"img", "source", "video", "audio", "iframe"})
_LOADED_BY_LINK = frozenset({"stylesheet", "icon", "apple-touch-icon", "apple-touch-icon-precomposed", "mask-icon"})
_HINTS = frozenset({"dns-prefetch", "preconnect", "prefetch", "prerender", "preload", "modulepreload", "manifest"})
_HARMLESS_META = ("viewport", "color-scheme")
_OF_A_REQUEST = ("integrity", "crossorigin")
"""With either, a browser refuses a file from disk."""
_REPORTING = ("ping", "attributionsrc")


def rewrite_page(
    body: bytes,
    charset: str | None,
    url: Url,
    place: Place,
    mode: Mode,
    *,
    target: str | None = None,
    sprites: Sprites | None = None,
) -> bytes | None:
    """None if it is nested too deeply to be read. `target` is the window in which links to other pages open."""
    text, source = decode(body, charset)
    rewriter = _Rewriter(url.document.href, source.encoding, _bounded(place), mode, target, sprites=sprites)
    try:
        data = rewriter.page(text).encode(errors="replace")
    except ValueError:
        return None
    return data if _CHARSET.encode() in data[:_PRESCAN_BYTES] else BOM_UTF8 + data


def rewrite_sheet(body: bytes, charset: str | None, url: Url, place: Place) -> bytes:
    text = re.sub(r'\A@charset "[^"]*";', "", decode_sheet(body, charset))
    text = _Rewriter(url.href, "utf-8", _bounded(place), Mode.STILL).style(text)
    return (text if text.isascii() else f'@charset "utf-8";{text}').encode(errors="replace")


def rewrite_drawing(body: bytes, charset: str | None, url: Url, place: Place) -> bytes:
    """An SVG file. One that refers to nothing, or is no sound XML, stays as it is."""
    try:
        drawing = turbohtml.parse_xml(decode(body, charset)[0])
    except turbohtml.HTMLParseError:
        return body
    rewriter, before = (
        _Rewriter(url.href, "utf-8", _bounded(place), Mode.ACTIVE),
        drawing.serialize(turbohtml.Html(xml=True)),
    )
    for element in drawing.iter_elements():
        attributes = {name: element.attr(name) or "" for name in element.attrs}
        for name, value in rewriter.attributes(element.tag.lower(), attributes).items() - attributes.items():
            element.attrs[name] = value
        for part in element.children if element.tag == "style" else ():
            if isinstance(part, turbohtml.Text | turbohtml.CData):
                part.data = rewriter.style(part.data)
    after = drawing.serialize(turbohtml.Html(xml=True))
    return body if after == before else after.encode(errors="replace")


def _bounded(place: Place) -> Place:
    room = MAX_PLACED_CHARS

    def within_room(url: Url, fragment: str, use: Use) -> str:
        nonlocal room
        placed = place(url, fragment, use) if room > 0 else ""
        room -= len(placed)
        return placed

    return within_room


class _Rewriter:
    """For one document."""

    def __init__(
        self,
        href: str,
        encoding: str,
        place: Place,
        mode: Mode,
        target: str | None = None,
        nesting: int = 0,
        sprites: Sprites | None = None,
    ) -> None:
        self._href = self._base = href
        self._encoding, self._place, self._mode, self._target, self._nesting = encoding, place, mode, target, nesting
        self._has_base = self._has_charset = self._in_style = False
        self._sprites, self._icons = sprites, Icons()

    def page(self, text: str) -> str:
        text = re.sub(r"(</?)(?i:noscript)(?=[\s/>])", rf"\1{_NOSCRIPT}", text)
        text = rewrite(text, elements=[("*", self._prune)])
        text = rewrite(text, elements=[("*", self._edit)], text=self._edit_text)
        if self._mode is Mode.SEALED:  # it must be parsed just as it was here
            return text
        return re.sub(rf"(</?){_NOSCRIPT}", r"\1noscript", text.replace(f"{_END_OF_STYLE}</", "</"))

    def style(self, text: str) -> str:
        return rewrite_style(text, self._file)

    # The first pass

    def _prune(self, element: Element) -> None:
        tag = element.tag
        if not self._has_charset and tag != "html":
            self._has_charset = True
            (element.prepend if tag == "head" else element.before)(_CHARSET, html=True)
        if tag == "base" and not self._has_base and (href := element.get("href")) is not None:
            self._has_base, self._base = True, base_of(href, self._href, self._encoding)
        if tag == "style":
            element.append(_END_OF_STYLE)
        elif tag == "use" and self._sprites:
            self._copy_icon(element, self._sprites)
        elif tag == "base" and element.get("target") and self._mode is not Mode.SEALED:
            element.remove_attribute("href")
        elif tag in ("base", "link", "meta", "script"):
            attributes = _attributes_of(element)
            if self._is_unwanted(tag, attributes) or (tag == "meta" and _declares_encoding(attributes)):
                element.replace("<!---->", html=True)  # or a `<` before it could begin a tag with what follows

    def _copy_icon(self, use: Element, sprites: Sprites) -> None:
        file, _, name = (use.get("href") or use.get("xlink:href") or "").strip().partition("#")
        url = parse_url(file, self._base, self._encoding) if file else None
        if url and (name := unquote(name)) in (sprite := sprites(url)):
            own, markup = self._icons.copy(url.href, sprite, name)
            use.before(markup, html=True)
            use.remove_attribute("xlink:href")
            use.set_attribute("href", f"#{own}")

    def _is_unwanted(self, tag: str, attributes: _Attributes) -> bool:
        def said(name: str) -> str:
            return attributes.get(name, "").strip().lower()

        is_sealed = self._mode is Mode.SEALED
        match tag:
            case "script":
                return self._mode is not Mode.ACTIVE or said("type") in ("module", "importmap", "speculationrules")
            case "link":
                relations = said("rel").split()
                is_style = "stylesheet" in relations or (self._mode is Mode.ACTIVE and said("as") == "style")
                return not is_style and (is_sealed or not _HINTS.isdisjoint(relations))
            case "meta" if is_sealed:
                return "http-equiv" in attributes or not ("charset" in attributes or said("name") in _HARMLESS_META)
            case "meta":
                return said("http-equiv") == "content-security-policy"  # it names the site's origins
            case "base":
                return is_sealed or "href" in attributes or "target" not in attributes
            case _:  # an animation can give a link another address
                return is_sealed and tag in ("set", "animate") and "href" in said("attributename")

    # The second pass

    def _edit(self, element: Element) -> None:
        tag, before = element.tag, _attributes_of(element)
        self._in_style = tag == "style"
        after = {} if self._is_unwanted(tag, before) else self.attributes(tag, before)
        for name in before.keys() - after.keys():
            element.remove_attribute(name)
        for name, value in after.items():
            if before.get(name) != value:
                element.set_attribute(name, value)

    def _edit_text(self, run: Element) -> None:
        if self._in_style:
            text = run.text
            self._in_style = not text.endswith(_END_OF_STYLE)
            if (changed := self.style(text)) != text:
                run.set_text(changed)

    def attributes(self, tag: str, before: _Attributes) -> _Attributes:
        after = {name: value for name, value in before.items() if name not in _REPORTING}
        if self._mode is not Mode.ACTIVE:
            after = {name: value for name, value in after.items() if not name.startswith("on")}
            for lazy in _LAZY if tag in _WITH_LAZY else ():  # no script will put it in place
                if after.get(lazy):
                    after[_LAZY[lazy]] = after.pop(lazy)
        for name, value in list(after.items()):
            if (changed := self._value(tag, name, value, before)) is None:
                continue
            if changed or not value:
                after[name] = changed
            else:
                del after[name]
        if not _SCHEME.match(after.get("src") or after.get("href") or ""):
            after = {name: value for name, value in after.items() if name not in _OF_A_REQUEST}
        if tag == "script" and "src" in after and self._encoding.lower() != "utf-8":
            after.setdefault("charset", self._encoding)  # which it had from its page
        if tag == "link" and self._mode is Mode.SEALED:
            after["rel"] = "alternate stylesheet" if "alternate" in before["rel"].lower() else "stylesheet"
        if self._target and tag in ("a", "area"):
            after["target"] = "_self" if after.get("href", "").startswith("#") else self._target
        return after

    def _value(self, tag: str, name: str, value: str, element: _Attributes) -> str | None:
        """None if the attribute holds no reference."""
        name = _LAZY.get(name, name) if tag in _WITH_LAZY else name
        if name == "style":
            return self.style(value)
        if name in ("srcset", "imagesrcset"):
            return rewrite_srcset(value, self._file)
        if name == "srcdoc" and self._nesting >= _MAX_NESTING:
            return ""
        if name == "srcdoc":
            inner = _Rewriter(self._base, self._encoding, self._place, self._mode, self._target, self._nesting + 1)
            return inner.page(value)
        if name == "content" and tag == "meta" and element.get("http-equiv", "").strip().lower() == "refresh":
            return self._refresh(value)
        use = _use_of(tag, name, element)
        return use and self._reference(value, use)

    def _refresh(self, value: str) -> str | None:
        if (written := refresh_target(value)) is None:
            return None
        onward, wait = self._reference(written, Use.LINK), re.split(r"[\s;,]", value.strip())[0]
        return onward and f"{wait}; url={onward}"

    def _file(self, written: str) -> str:
        return self._reference(written, Use.FILE)

    def _reference(self, written: str, use: Use) -> str:
        written = written.strip(" \t\r\n\f")
        if use is not Use.LINK and written[:1] in ("", "#"):
            return written
        url = parse_link(written, self._base, self._encoding)
        if url is None:
            return written if self._may_stay(written, use) else ""
        if written.startswith("#") and not url.route and self._base == self._href:
            return written
        _, mark, fragment = written.partition("#")
        return self._place(url, mark + re.sub(r"[\x00-\x20]", lambda match: f"%{ord(match[0]):02X}", fragment), use)

    def _may_stay(self, written: str, use: Use) -> bool:
        """Of a reference that is not to the web. On disk, a `file:` URL would reach the reader's own files."""
        scheme = (found := _SCHEME.match(re.sub(r"[\x00-\x20]", "", written[:200]).lower())) and found[0]
        if self._mode is Mode.SEALED:
            return scheme == "data" and use is Use.FILE
        return scheme not in (None, "file") and (scheme != "javascript" or self._mode is Mode.ACTIVE)


def _attributes_of(element: Element) -> _Attributes:
    return {name: value or "" for name, value in element.attrs}


def _declares_encoding(meta: _Attributes) -> bool:
    return "charset" in meta or meta.get("http-equiv", "").strip().lower() == "content-type"


def _use_of(tag: str, name: str, element: _Attributes) -> Use | None:
    if name in ("action", "formaction"):
        return Use.FORM
    if name in ("poster", "background") or (name == "data" and tag == "object"):
        return Use.FILE
    if name not in ("src", "href", "xlink:href"):
        return None
    if tag == "link":
        is_loaded = "as" in element or not _LOADED_BY_LINK.isdisjoint(element.get("rel", "").lower().split())
        return Use.FILE if is_loaded else Use.LINK
    return {"a": Use.LINK, "area": Use.LINK, "frame": Use.FRAME, "iframe": Use.FRAME, "script": Use.SCRIPT}.get(
        tag, Use.FILE
    )
