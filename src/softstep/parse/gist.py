"""What does a page say, leaving aside its clocks and tokens? Two versions with one gist have not changed."""

import re
from hashlib import sha256

from softstep.model import media
from softstep.model.url import parse_url
from softstep.parse.content import content_of
from softstep.parse.html import Markup

_PASSING = re.compile(
    r"(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?|\b1\d{9}(?:\d{3}|\.\d+)?\b"
    r"|(?<![\w-])(?=[\w-]{0,64}\d)(?=[\w-]{0,64}[A-Za-z])[\w-]{16,}"
)


def gist_of(body: bytes, media_type: str, charset: str | None, url: str, at: float) -> str:
    """`at` is when it was fetched."""
    if media_type in media.HTML:
        markup = Markup(body, charset)
        links = sorted({target.key for href in markup.hrefs if (target := parse_url(href, url, markup.encoding))})
        if content := content_of(markup):
            body = _PASSING.sub("", "\n".join([*content.blocks, *content.pictures, *links])).encode(errors="replace")
    return sha256(body).hexdigest()[:32]
