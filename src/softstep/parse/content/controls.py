"""Removes what is there to be clicked and not read: permalink marks, edit links and buttons. Opens tabs."""

import re

from turbohtml import Element, Text

RUBY = "x-ruby"
"""Tells how to pronounce a word. Plain text leaves it out, or the word would be cut in two."""

_EDIT = (
    "[class*=editsection], [class*=edit-section], .secedit, .edit-link, .edit-this-page, .theme-edit-this-page, "
    ".viewcode-link, .mw-cite-backlink, .sr-only, .visually-hidden, .screen-reader-text"
)
_EDITS = re.compile(r"(?:action|do)=edit|/edit(?:/|$)")
_WORD = re.compile(r"[^\W_]")
_HEADING = "h1, h2, h3, h4, h5, h6"
_TABS = {"[role=tab]": "[role=tabpanel]", ".tabbed-labels > label": ".tabbed-content > .tabbed-block"}


def tidy(root: Element) -> None:
    for tabs, panels in _TABS.items():
        _open_tabs(root, tabs, panels)
    for heading in root.select(f":is({_HEADING}):has(button)"):  # one that folds its section
        heading.strip_tags("button")
    root.remove(f"{_EDIT}, button, svg, input:not(li > [type=checkbox], li > label > [type=checkbox])")
    for link in root.select("a[href*='#']"):
        if len(text := link.text) < 20 and not _WORD.search(text) and _is_mark(link, text):
            link.extract()
    for link in root.select(f":is({_HEADING}) a[href]"):
        href, holder = link.attr("href") or "", link.closest(_HEADING)
        if _EDITS.search(href) and holder and len(link.text.strip()) < len(holder.text.strip()):
            link.extract()
        elif href.startswith("#"):
            link.unwrap()
    for label in root.select("label"):
        label.append(Text(" "))
    for reading in root.select("rt"):
        reading.replace_with(Element(RUBY, children=[Text(f"({reading.text})")]))
    root.remove("rp")


def _is_mark(link: Element, text: str) -> bool:
    """An operator in a manual's index is a link without a word too, but is set as code or leads to another page."""
    if link.select_one("code, img") or link.closest("pre, code"):
        return False
    is_sign = not text.strip("¶§#🔗⚓↩↑^∞ \n\u200b\ufe0e\ufe0f\uf0c1\xa0")
    return is_sign and ((link.attr("href") or "").startswith("#") or link.closest(_HEADING) is not None)


def _open_tabs(root: Element, tabs: str, panels: str) -> None:
    """Each panel gets its tab's label as a line of its own."""
    labels, bodies = root.select(tabs), root.select(panels)
    for at, label in enumerate(labels):
        line = Element("p", children=[Element("strong", children=[Text(" ".join(label.text[:200].split()))])])
        if len(labels) == len(bodies):
            bodies[at].insert(0, line)
            label.extract()
        else:
            label.replace_with(line)
