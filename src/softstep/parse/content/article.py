"""Which part of a lone page is its article? trafilatura decides. It is built for news, and ruins a manual."""

import logging
import re
import warnings
from enum import Enum, auto

import turbohtml
from turbohtml import Document, Element

from softstep.parse.content.convert import without_controls
from softstep.parse.content.landmarks import size_of, unlinked_size

_MAX_CHARS, _MAX_TAGS = 2_000_000, 30_000
_LEAST_CHARS, _LEAST_SECTIONS = 250, 3
_SPARED_SHARE = 0.9
"""If the extractor would keep this much of the text anyway, the page's own markup is the better version."""
_CAPTIONS_SHARE = 0.15
"""Asked to keep pictures, the extractor may also keep teasers or lose paragraphs. Only captions may differ."""
_NEWS = re.compile(r"""["/](?:\w*NewsArticle|LiveBlogPosting)\b""")
_ARTICLE = re.compile(r"""["/](?:[aA]rticle|BlogPosting)\b""")

logging.getLogger("trafilatura").addHandler(logging.NullHandler())


class Claim(Enum):
    """What a page calls itself, in the words of schema.org or Open Graph."""

    NOTHING = auto()
    ARTICLE = auto()
    NEWS = auto()


def claim_of(tree: Document) -> Claim:
    claims = ""
    for element in tree.iter_elements(("script", "meta", "article")):
        if element.attr("type") == "application/ld+json":
            claims += element.text
        elif element.attr("property") == "og:type" or element.attr("itemtype"):
            claims += f' "{element.attr("itemtype") or element.attr("content")}"'
    return Claim.NEWS if _NEWS.search(claims) else Claim.ARTICLE if _ARTICLE.search(claims) else Claim.NOTHING


def may_be_article(root: Element, claim: Claim) -> bool:
    """A page that claims nothing is taken as it is, if it marks its main part or has no link and so no menu."""
    is_loose = root.tag == "body" and root.select_one("a[href]") and not root.select_one("dl code, th")
    if claim is Claim.NOTHING and not is_loose:
        return False
    return root.select_one("pre, math, .math") is None and unlinked_size(root) >= _LEAST_CHARS


def article_of(html: str, root: Element, claim: Claim) -> Element | None:
    """`html` is the whole page. None if `root` will do as well."""
    if len(html) > _MAX_CHARS or html.count("<") > _MAX_TAGS:
        return None
    article = _extracted(html := without_controls(html), with_pictures=False)
    if not (article and _LEAST_CHARS <= (size := size_of(article)) < _SPARED_SHARE * size_of(root)):
        return None
    if claim is Claim.NOTHING and _loses_sections(root, article):
        return None
    illustrated = _extracted(html, with_pictures=True) if root.select_one("img") else None
    return illustrated if illustrated and size <= size_of(illustrated) <= (1 + _CAPTIONS_SHARE) * size else article


def _loses_sections(root: Element, article: Element) -> bool:
    """As it does of a manual on one page. A teaser's heading is a link, and does not count."""
    headings = [each for each in root.select("h1, h2, h3") if not each.closest("a") and unlinked_size(each)]
    text = " ".join(article.text.split())
    kept = sum(" ".join(each.text.split()) in text for each in headings)
    return len(headings) >= _LEAST_SECTIONS and kept < len(headings) / _LEAST_SECTIONS


def _extracted(html: str, *, with_pictures: bool) -> Element | None:
    with warnings.catch_warnings(action="ignore"):  # about parts of its downloader, which we never use
        import trafilatura

    found = trafilatura.extract(
        html,
        output_format="html",
        include_comments=False,
        include_formatting=True,
        include_images=with_pictures,
        include_links=True,
    )
    return turbohtml.parse(found).select_one("body") if found else None
