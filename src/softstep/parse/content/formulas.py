"""Keeps formulas as TeX between dollars, and keeps raised and lowered figures apart from those on the line."""

import re
from typing import cast

from turbohtml import Document, Element, Text

TAG = "x-formula"
"""Its text is written as it is, where other text is escaped."""

_SOURCES = "math, script, :is(span, div).math, img:is(.math, .latex, .tex)"
_RENDERED = ".katex-display, .katex, .mwe-math-element, mjx-container"
_DELIMITED = re.compile(r"\\\((.*)\\\)|\\\[(.*)\\\]|\$\$(.*)\$\$|\$(.*)\$", re.DOTALL)
_IN_TEXT = re.compile(r"(\\\(.{1,2000}?\\\)|\\\[.{1,5000}?\\\]|\$\$.{1,5000}?\$\$)", re.DOTALL)
_PATTERNS = {
    "msup": "{0}^{{{1}}}",
    "msub": "{0}_{{{1}}}",
    "msubsup": "{0}_{{{1}}}^{{{2}}}",
    "mover": "{0}^{{{1}}}",
    "munder": "{0}_{{{1}}}",
    "munderover": "{0}_{{{1}}}^{{{2}}}",
    "mfrac": "\\frac{{{0}}}{{{1}}}",
    "mroot": "\\sqrt[{1}]{{{0}}}",
}
_JOINTS = {"mtr": " & ", "mtable": " \\\\ "}
_MAX_DEPTH = 40
_ENDING = re.compile(r"st|nd|rd|th|er|re|e|ème|[ºª®™*†‡]+|\[.*\]|\(.*\)")
"""Raised text that reads the same on the line."""
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def tidy(root: Element) -> None:
    for source in root.select(_SOURCES):
        if source.tag != "math" and source.select_one("math, script, img"):
            continue
        whole = source.closest(_RENDERED) or source
        tex = source.attr("alt") or "" if source.tag == "img" else _tex(source)
        is_block = source.tag == "div" or "block" in (source.attr("display") or "")
        is_block |= "display" in (source.attr("type") or "")
        if match := _DELIMITED.fullmatch(tex.strip()):
            tex, is_block = match[match.lastindex or 0], is_block or match.lastindex in (2, 3)
        elif source.tag in ("span", "div") and "\\" not in tex:  # it is set in HTML
            continue
        if whole.parent is not None and whole != root:
            formula = Element(TAG, children=[Text(f"{(fence := '$' * (1 + is_block))}{_safe(tex)}{fence}")])
            whole.replace_with(Element("p", children=[formula]) if is_block and whole.tag == "div" else formula)


def is_typeset(tree: Document) -> bool:
    """Whether a script of the page looks for TeX in its text."""
    return tree.select_one("script:is([src*=mathjax i], [src*=katex i], [type*=mathjax i])") is not None


def mark_in_text(root: Element) -> None:
    holders = cast(list[Element], root.xpath("descendant-or-self::*[text()[contains(., '\\') or contains(., '$$')]]"))
    for holder in holders:
        for run in () if holder.closest(f"pre, code, tt, div.fragment, {_SOURCES}") else holder.children:
            if isinstance(run, Text) and len(parts := _IN_TEXT.split(run.text)) > 1:
                nodes = [
                    Element("span", {"class": "math"}, children=[Text(part)]) if at % 2 else Text(part)
                    for at, part in enumerate(parts)
                ]
                run.replace_with(Element("span", children=nodes))


def _safe(tex: str) -> str:
    """TeX ignores these spaces, and Markdown then sees no tag or link."""
    return re.sub(r"<(?=\S)|\](?=[(\[:])", r"\g<0> ", " ".join(tex.split()))


def _tex(source: Element) -> str:
    if source.tag != "math":
        return source.text
    written = source.select_one("annotation[encoding*=tex i]")
    return written.text if written else source.attr("alttext") or _spelled(source, 0)


def _spelled(element: Element, depth: int) -> str:
    """MathML, as far as its structure is that of TeX."""
    children = [each for each in element.children if isinstance(each, Element) and "annotation" not in each.tag]
    if not children or depth > _MAX_DEPTH:
        return element.text.strip()
    parts = [_spelled(child, depth + 1) for child in children]
    if pattern := _PATTERNS.get(element.tag):
        return pattern.format(*parts, "", "")
    return f"\\sqrt{{{' '.join(parts)}}}" if element.tag == "msqrt" else _JOINTS.get(element.tag, " ").join(parts)


def spell_scripts(root: Element) -> None:
    """For plain text, in which 10<sup>3</sup> must not become 103."""
    for script in reversed(root.select("sup, sub")):
        text = script.text.strip()
        if not text or (script.tag == "sup" and _ENDING.fullmatch(text)):
            continue
        if script.tag == "sup" and (script.select_one("a") or script.closest("a")):  # a footnote's mark
            script.set_text(f"[{text}]")
        elif script.tag == "sub" and text.isascii() and text.isdigit():
            script.set_text(text.translate(_LOWERED))
        else:
            mark = "^" if script.tag == "sup" else "_"
            script.set_text(f"{mark}{text}" if text.lstrip("-−").isalnum() else f"{mark}({text})")
