"""What does a page say, as it reads? Without code, adverts and menus, and with no break inside a word."""

import re
from html import unescape

from turbohtml import Document

from softstep.parse.content import _ADVERTS, _CODE, _FURNITURE
from softstep.parse.text import _INLINE

# In serialized HTML, a `<` in text is escaped, and attribute values stand in double quotes.
_REST = r"""[^>"]*+(?:"[^"]*+"[^>"]*+)*+>"""
_INLINE_TAG = re.compile(rf"</?(?:span|a|code|{'|'.join(sorted(_INLINE))})(?=[ >]){_REST}")
_TAG = re.compile(rf"<!--(?s:.*?)(?:-->|$)|<{_REST}")


def running_text(tree: Document) -> str:
    """Uses up the tree."""
    body = tree.select_one("body")
    if body is None:
        return ""
    body.remove(f"{_CODE}, xmp, noembed, noframes, plaintext")
    main = body.select_one("main, [role=main]")
    if main is None or not main.text.strip():
        main = body
    whole = main.text
    for part in main.select(f"{_FURNITURE}, {_ADVERTS}"):
        if part.tag != "main" and part.select_one("main, article, h1") is None:
            part.extract()
    text = unescape(_TAG.sub(" ", _INLINE_TAG.sub("", main.inner_html)))
    return text if text.strip() else whole
