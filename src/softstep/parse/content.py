"""What does a page show a reader? Its text, block by block, and its pictures. Code and adverts are no part of it."""

import re
from typing import NamedTuple, cast

from softstep.parse.html import Markup

_ADVERTS = (
    "ins.adsbygoogle, .ad, .ads, .adsbox, .sponsored, #ad, #ads, [class*=advert], [id*=advert], [data-ad-slot], "
    "[id^=div-gpt-ad], [id^=google_ads]"
)
_CODE = "script, style, template, noscript, iframe, svg"
_PICTURE = re.compile(r"\.(?:jpe?g|png|gif|webp|avif|mp4|webm|mp3)\b", re.IGNORECASE)
_NAME_START = re.compile(r"""[^\s"'(=,>]*$""")
_MAX_PICTURES = 200


class Content(NamedTuple):
    blocks: list[str]
    pictures: list[str]
    """The ends of their addresses, wherever the page names them: a gallery often does so in its script's data."""
    has_script: bool


def content_of(markup: Markup) -> Content | None:
    """Uses up the markup's tree. None for a page too large to have one."""
    tree, markup.tree = markup.tree, None
    if tree is None:
        return None
    for advert in tree.select(_ADVERTS):
        if advert.tag not in ("html", "body", "main"):
            advert.extract()
    tree.remove("style, img[width='1'], img[width='0']")
    has_script = tree.select_one("script") is not None
    sources = cast(list[str], tree.xpath("//img/@src"))
    pictures = [source for source in sources[:_MAX_PICTURES] if not _PICTURE.search(source)]
    source = tree.html
    for match, _ in zip(_PICTURE.finditer(source), range(_MAX_PICTURES), strict=False):
        name = _NAME_START.search(source[max(match.start() - 60, 0) : match.start()])
        pictures.append(name[0] if name else "")
    return Content(list(tree.remove(_CODE).stripped_strings), pictures, has_script)
