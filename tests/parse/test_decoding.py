"""The crawl, a page's tree and its text have one encoding, whatever the page's size."""

import pytest
from web import Answer

from softstep.parse.html import MAX_TREE_BYTES, MAX_TREE_TAGS, Markup, decode, parse_tree

RUSSIAN = "Цапля стоит в пруду и ждёт, когда мимо проплывёт рыба."
PADDINGS = {
    "small": "",
    "long": "<p>words and words</p>" * 8000,
    "too many tags": "<br>" * (MAX_TREE_TAGS + 1),
    "too many bytes": " " * MAX_TREE_BYTES,
}
PAGES = {
    "undeclared UTF-8": ("<script charset=UTF-8></script>", "café", "utf-8", None),
    "undeclared windows-1251": ("<script charset=UTF-8></script>", RUSSIAN, "cp1251", None),
    "undeclared, and longer than an excerpt": ("", "я池 " * 30_000, "utf-8", None),
    "a meta that comes late": (f"<!--{' ' * 2000}--><meta charset=koi8-r>", "я", "koi8-r", None),
    "the header": ("<meta charset=utf-8>", "я", "koi8-r", "koi8-r"),
    "an unknown label": ("", "café", "utf-8", "nonsense"),
    "a BOM": ("\ufeff", "café", "utf-16-le", "koi8-r"),
}


@pytest.mark.parametrize("padding", PADDINGS.values(), ids=list(PADDINGS))
@pytest.mark.parametrize(("start", "words", "codec", "charset"), PAGES.values(), ids=list(PAGES))
def test_all_read_the_same_words(padding, start, words, codec, charset):
    html = f'{start}{padding}<a href="{words}">{words}</a>'
    body = html.encode(codec)
    assert decode(body, charset)[0] == html.removeprefix("\ufeff")
    assert parse_tree(body, charset).select_one("a").text == words
    assert Markup(body, charset).hrefs == [words]


@pytest.mark.parametrize("padding", PADDINGS.values(), ids=list(PADDINGS))
def test_they_agree_on_a_meta_at_the_very_end(padding):
    body = f"{padding}<meta charset=koi8-r><a href=я>я</a>".encode("koi8-r")
    word = parse_tree(body, None).select_one("a").text
    assert decode(body, None)[0].endswith(f">{word}</a>")
    assert Markup(body, None).hrefs == [word]


def test_even_a_charset_that_hides_all_text_is_read_alike():
    body = b" " * MAX_TREE_BYTES + b"<p>words"
    assert parse_tree(body, "iso-2022-kr").text == decode(body, "iso-2022-kr")[0] == "\ufffd"


def test_an_export_has_the_words_that_the_crawl_read(serve, softstep):
    html = f"<script charset=UTF-8></script><!--{' ' * 130_000}--><title>café</title><h1>café</h1>"
    softstep.crawl(serve({"/": Answer(html.encode(), headers={"Content-Type": "text/html"})}).url())
    assert softstep.export("pages", "--fields", "title,h1,text") == [dict.fromkeys(["title", "h1", "text"], "café")]
