"""What is a page's content? Markdown, `text`, search, near copies, keywords and changes all take this answer."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from turbohtml import Document, Element

from softstep.model.url import base_of
from softstep.parse.content import article, convert, formulas, landmarks, template
from softstep.parse.content.article import Claim
from softstep.parse.content.template import Sample, Template
from softstep.parse.text import visible_text

_SHARED_CHARS = 60
_MARKUP = re.compile(r"[\\<\[*_`&]|^[#>+=~-]", re.MULTILINE)


class Content(NamedTuple):
    markdown: str
    text: str
    heading: str = ""
    """Its first `h1`."""


def extract(tree: Document, url: str, learned: Template | None = None, select: str | None = None) -> Content:
    """Uses up the tree. `learned` is the template of the page's layout, and `select` the user's CSS selector."""
    declared, encoding = tree.select_one("base[href]"), tree.encoding or "utf-8"
    base, has_tex = base_of(declared.attr("href") if declared else None, url, encoding), formulas.is_typeset(tree)
    root = _selected(tree, select) if select else _found(tree, learned)
    if has_tex:
        formulas.mark_in_text(root)
    heading = root.select_one("h1")
    written = convert.write(root, base, encoding)
    return Content(*written, " ".join(heading.text[:1000].split()) if heading else "")


def plainly(html: str) -> Content:
    """All its visible text, for a page that cannot be read as a tree."""
    text = convert.without_controls(visible_text(html))
    return Content(_MARKUP.sub(r"\\\g<0>", text).replace("\n", "\n\n"), text)


def _selected(tree: Document, selector: str) -> Element:
    matches, root = tree.select(selector), Element("div")
    chosen = set(matches)
    outermost = [each for each in matches if chosen.isdisjoint(each.ancestors)]
    for match in outermost:
        is_row = match.tag in ("tr", "td", "th", "tbody", "li", "html", "body")
        match.tag = "div" if is_row else match.tag
        root.append(Element("div", children=[match.extract()]))
    landmarks.clear(root)
    return root


def _found(tree: Document, learned: Template | None) -> Element:
    claim = article.claim_of(tree)
    whole = tree.html if claim is Claim.NEWS or learned is None else ""
    root = landmarks.main_part(_body(tree))
    if learned:
        template.cut(root, learned)
    if learned is None or root.tag == "body":
        landmarks.drop_menus(root, outermost_only=learned is not None)
    if whole and article.may_be_article(root, claim):
        return article.article_of(whole, root, claim) or root
    return root


def _body(tree: Document) -> Element:
    body = tree.select_one("body") or Element("body")
    landmarks.clear(body)
    return body


def learn_template(trees: Iterable[Document]) -> Template | None:
    """Uses up the trees. None if the pages have nothing in common."""
    distinct: dict[frozenset[str], Sample] = {}
    for tree in trees:
        names = [each.text for each in tree.select("title, h1")[:4]]
        names += [each.attr("title") or "" for each in tree.select("link[title], a[title]")[:2000]]
        shown = frozenset((body := _body(tree)).stripped_strings)
        distinct[shown] = Sample(landmarks.main_part(body), frozenset(" ".join(name.split()) for name in names))
    # A page that shows only what another shows would make that page's content look like template.
    own = [shown for shown in distinct if not any(shown < other for other in distinct)]
    texts = Counter(text for shown in own for text in shown)
    is_one_site = sum(len(text) for text, pages in texts.items() if pages > len(own) / 2) >= _SHARED_CHARS
    return template.learn([distinct[shown] for shown in own]) or (template.NOTHING if is_one_site else None)
