"""What is a page's main content, without its navigation, adverts and scripts?

trafilatura decides. It is slow on huge pages and blind on very deep ones, so those give their visible text instead.
"""

import logging
import re
import warnings

from softstep.parse.text import visible_text

MAX_CHARS = 2_000_000
MAX_TAGS = 30_000

# trafilatura builds its own tree and takes XPath. Unlike `parse.content.ADVERTS`, this matches whole class names only.
_ADVERTS = (
    "//*[not(self::html or self::body or self::main or .//h1 or .//main or .//article)]"
    "[@data-ad-slot or @id='ad' or @id='ads' or starts-with(@id, 'div-gpt-ad') or starts-with(@id, 'google_ads')"
    " or @class and ("
    + " or ".join(
        f"contains(concat(' ', @class, ' '), ' {name} ')"
        for name in ("ad", "ads", "adsbygoogle", "adsbox", "advert", "advertisement", "sponsored")
    )
    + ")]"
)
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

logging.getLogger("trafilatura").addHandler(logging.NullHandler())


def main_text(html: str) -> str:
    return _extract(html, None, markdown=False)


def main_markdown(html: str, url: str | None = None) -> str:
    """With `url`, its links are absolute."""
    return _extract(html, url, markdown=True)


def plain_text(html: str, *, markdown: bool = False) -> str:
    """What stands in where the main content cannot be told."""
    text = _CONTROLS.sub("", visible_text(html))
    return text.replace("<", "\\<").replace("\n", "\n\n") if markdown else text


def _extract(html: str, url: str | None, *, markdown: bool) -> str:
    with warnings.catch_warnings(action="ignore"):  # about parts of its downloader, which we never use
        import trafilatura

    text = None
    if len(html) <= MAX_CHARS and html.count("<") <= MAX_TAGS:
        html = _CONTROLS.sub("", html)
        try:
            text = trafilatura.extract(
                html if "<html" in html[:4000].lower() else f"<html>{html}</html>",
                url=url,
                output_format="markdown" if markdown else "txt",
                include_comments=False,
                include_links=markdown,
                prune_xpath=[_ADVERTS, "//nav[not(.//main or .//article or .//h1)]"],
            )
        except Exception:  # whatever a page does to the parser, the other pages are still wanted
            text = None
    return _CONTROLS.sub("", text) if text else plain_text(html, markdown=markdown)
