"""What does a page show a reader? Its text, block by block, and its pictures. Code and adverts are no part of it."""

import re
from itertools import islice
from typing import NamedTuple, cast

from turbohtml import Document, Element

from softstep.parse.html import MAX_TITLE_CHARS, Markup

ADVERTS = (
    "ins.adsbygoogle, .ad, .ads, .adsbox, .sponsored, #ad, #ads, [class*=advert], [id*=advert], [data-ad-slot], "
    "[id^=div-gpt-ad], [id^=google_ads]"
)
CODE = "script, style, template, noscript, iframe, svg"
FURNITURE = "nav, aside, footer, body > header, [role=navigation], [role=banner], [role=contentinfo]"
_BEACONS = "img[width='1'], img[width='0'], img[height='1'], img[height='0']"
_SHOWN = (
    "img, svg, video, audio, canvas, object, embed, frame, iframe, input, button, select, textarea, "
    "meta[http-equiv=refresh i]"
)
_PICTURE = re.compile(r"\.(?:jpe?g|png|gif|webp|avif|mp4|webm|mp3)\b", re.IGNORECASE)
_NAME_START = re.compile(r"""[^\s"'(=,>]*$""")
_MAX_PICTURES = 200


def side_parts(root: Document | Element, selector: str, *, spare_wrappers: bool = True) -> list[Element]:
    """The matches that can go. A class such as `ads` is often on the page itself, or on a wrapper of its content."""
    return [
        part
        for part in root.select(selector)
        if part.tag not in ("html", "body", "main")
        and not (spare_wrappers and part.select_one("h1, main, article") is not None)
    ]


class Content(NamedTuple):
    blocks: list[str]
    pictures: list[str]
    """The ends of their addresses, wherever the page names them: a gallery often does so in its script's data."""
    has_script: bool
    heading: str = ""
    typed: frozenset[str] = frozenset()
    """The blocks that are in a field to be edited."""
    has_form: bool = False
    """One for writing, or for a password. A search box does not count."""


def content_of(markup: Markup) -> Content | None:
    """Uses up the markup's tree. None for a page too large to have one."""
    tree, markup.tree = markup.tree, None
    if tree is None:
        return None
    for advert in side_parts(tree, ADVERTS, spare_wrappers=False):
        advert.extract()
    tree.remove(f"style, {_BEACONS}")
    has_script = tree.select_one("script") is not None
    sources = cast(list[str], tree.xpath("//img/@src"))
    pictures = [source for source in sources[:_MAX_PICTURES] if not _PICTURE.search(source)]
    source = tree.html
    for match in islice(_PICTURE.finditer(source), _MAX_PICTURES):
        name = _NAME_START.search(source[max(match.start() - 60, 0) : match.start()])
        pictures.append(name[0] if name else "")
    tree.remove(CODE)
    heading = tree.select("h1")[-1:]  # an earlier one is often the site's name
    fields = tree.select("textarea, input[type=password i]")
    typed = frozenset(text for field in fields for text in field.stripped_strings)
    return Content(
        list(tree.stripped_strings),
        pictures,
        has_script,
        " ".join(heading[0].text[:MAX_TITLE_CHARS].split()) if heading else "",
        typed,
        bool(fields),
    )


class Text(NamedTuple):
    title: str
    heading: str
    """The first `h1` of the main content."""
    blocks: list[str]
    """Without the page's navigation, header and footer, unless it has nothing else."""
    links: list[tuple[str, str]]
    """Each href in those blocks, with its text."""
    own_words: int
    """Those outside links."""
    shows_more: bool
    """Whether it has a picture, a frame, a form or the like, or sends its reader on."""


def text_of(markup: Markup) -> Text | None:
    """Uses up the markup's tree. None for a page too large to have one."""
    tree, markup.tree = markup.tree, None
    if tree is None:
        return None
    for advert in side_parts(tree, ADVERTS):
        advert.extract()
    tree.remove(f"noscript iframe, {_BEACONS}")
    body = tree.select_one("body")
    shows_more = tree.select_one(_SHOWN) is not None
    if body is None:
        return Text(markup.title or "", "", [], [], 0, shows_more)
    shows_more = shows_more or any(_PICTURE.search(script.text) for script in body.select("script"))
    tree.remove(CODE)
    blocks = list(body.stripped_strings)
    for part in body.select(FURNITURE):
        if part.select_one("main, article, h1") is None:
            part.extract()
    main = body.select_one("main, [role=main]")
    if main is None:
        main = body
    blocks = list(main.stripped_strings) or blocks
    heading = main.select_one("h1")
    links = [(link.attr("href") or "", link.text.strip()) for link in main.select("a[href]")]
    own_words = count_words(" ".join(blocks)) - count_words(" ".join([label for _, label in links]))
    return Text(
        markup.title or "", "" if heading is None else heading.text.strip(), blocks, links, own_words, shows_more
    )


def count_words(text: str) -> int:
    """Some scripts put no spaces between words."""
    return max(len(text.split()), len(text.encode(errors="replace")) // 10)
