"""What does a page say, as it reads? Without code, adverts and menus, and with no break inside a word."""

from turbohtml import Document

from softstep.parse.content import ADVERTS, CODE, FURNITURE, side_parts

# Laid out as text, these would get bullets, indents and padding, which a page could multiply without bound.
_LAID_OUT = (
    *("table", "caption", "thead", "tbody", "tfoot", "tr", "td", "th", "ul", "ol", "menu", "dir", "li"),
    *("dl", "dt", "dd", "blockquote", "pre", "hr", "option", "button", "textarea"),
)


def running_text(tree: Document) -> str:
    """Uses up the tree."""
    body = tree.select_one("body")
    if body is None:
        return ""
    body.remove(f"{CODE}, xmp, noembed, noframes, plaintext")
    main = body.select_one("main, [role=main]")
    if main is None or not any(main.stripped_strings):
        main = body
    parts = side_parts(main, f"{FURNITURE}, {ADVERTS}")
    for part in parts:
        part.extract()
    for element in list(main.iter_elements(_LAID_OUT)):
        element.tag = "div"
    return main.to_text().strip() or " ".join(text for part in parts for text in part.stripped_strings)
