"""Removes what is there to be clicked and not read: permalink marks, edit links and buttons. Opens tabs."""

import re

from turbohtml import Element, Text

from softstep.parse.content.landmarks import unlinked_size

RUBY = "x-ruby"
"""Tells how to pronounce a word. Plain text leaves it out, or the word would be cut in two."""

_EDIT = (
    "[class*=editsection], [class*=edit-section], .secedit, .edit-link, .edit-this-page, .theme-edit-this-page, "
    ".viewcode-link, .srclink, .hideme, .mw-cite-backlink, .sr-only, .visually-hidden, .screen-reader-text"
)
_EDITS = re.compile(r"(?:action|do)=edit|/edit(?:/|$)")
_PAGER_CHARS, _ENTRY_WORDS = 60, 3
_WORD = re.compile(r"[^\W_]")
_HEADING = "h1, h2, h3, h4, h5, h6"
_TABS = {"[role=tab]": "[role=tabpanel]", ".tabbed-labels > label": ".tabbed-content > .tabbed-block"}


def tidy(root: Element) -> None:
    for tabs, panels in _TABS.items():
        _open_tabs(root, tabs, panels)
    for button in root.select(f":is({_HEADING}) button"):
        if (heading := button.closest(_HEADING)) and heading.text.strip() == button.text.strip():
            button.tag = "span"  # it folds its section
    for button in root.select("button[aria-expanded]:not([aria-haspopup])"):
        if len(" ".join(button.stripped_strings).split()) >= _ENTRY_WORDS:  # an entry of a list that folds
            button.tag = "div"
    for diagram in root.select("svg:has(text, foreignObject)"):
        labels = " ".join(each.text for each in diagram.select("text, foreignObject"))
        diagram.replace_with(Text(f" {labels} "))
    for link in root.select("p > a[accesskey]:is([rel=next], [rel=prev], [rel=up])"):
        if isinstance(pager := link.parent, Element) and unlinked_size(pager) <= _PAGER_CHARS:
            pager.extract()
    root.remove(f":is(span, a, div, form, p, h2, h3, label, summary)[class]:is({_EDIT})")
    root.remove("button, svg, input:not(li > [type=checkbox], li > label > [type=checkbox])")
    root.remove("a[href^='#'] > img:is([alt=top i], [alt$='to top' i])")
    in_headings = [link for heading in root.select(_HEADING) for link in heading.select("a[href]")]
    for link in {*root.select("a[href^='#']"), *in_headings}:
        if len(text := link.text) < 20 and not _WORD.search(text) and _is_mark(link, text):
            link.extract()
    for link in in_headings:
        if (holder := link.closest(_HEADING)) is None:
            continue
        if _EDITS.search(href := link.attr("href") or "") and len(link.text.strip()) < len(holder.text.strip()):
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
    return not text.strip("¶§#🔗⚓↩↑^∞ \n\u200b\ufe0e\ufe0f\uf0c1\xa0")


def _open_tabs(root: Element, tabs: str, panels: str) -> None:
    """Each panel gets its tab's label as a line of its own."""
    labels, bodies = root.select(tabs), root.select(panels)
    for at, label in enumerate(labels):
        line = Element("p", children=[Element("strong", children=[Text(" ".join(label.text[:200].split()))])])
        if len(labels) == len(bodies):
            bodies[at].insert(0, line)
            label.extract()
        elif label.attr("aria-selected") == "false":  # its panel is not in the page
            label.extract()
        else:
            label.replace_with(line)
