"""A page's references are replaced, and nothing else about it changes."""

import pytest
import turbohtml

from softstep.model.url import stored_url
from softstep.parse import rewriting
from softstep.parse.rewriting import Mode, rewrite_drawing, rewrite_page, rewrite_sheet
from softstep.parse.sprites import read_sprite

URL = stored_url("http://a.test/d/page")


def place(url, fragment, use):
    return f"{use.name}{url.document.target}{fragment}"


def rewritten(markup, mode=Mode.ACTIVE):
    text = rewrite_page(markup.encode(), "utf-8", URL, place, mode).decode()
    return text.replace('<meta charset="utf-8">', "").replace("<!---->", "")


ACTIVE = {
    "a link keeps its fragment": ("<a href='x#top'>", '<a href="LINK/d/x#top">'),
    "a link within the page stays": ("<a href='#top'>", "<a href='#top'>"),
    "a route is a link": ("<a href='#/guide'>", '<a href="LINK/d/page#/guide">'),
    "base holds for earlier links too": ("<a href=x></a><base href=/b/>", '<a href="LINK/b/x"></a>'),
    "under a base a fragment leaves": ("<base href=/b/><a href=#t>", '<a href="LINK/b/#t">'),
    "base keeps its target": ("<base href=/b/ target=main>", '<base target="main">'),
    "srcset": (
        "<img srcset='a,b.png 1x,c.png, d.png 2x'>",
        '<img srcset="FILE/d/a,b.png 1x, FILE/d/c.png, FILE/d/d.png 2x">',
    ),
    "a style attribute": ("<p style='top:0;b:url(a)'>", '<p style="top:0;b:url(&quot;FILE/d/a&quot;)">'),
    "a style element": ("<style>@import 'a';/*url(b)*/</style>", '<style>@import "FILE/d/a";/*url(b)*/</style>'),
    "text after a style is text": ("<style></style>url(a)", "<style></style>url(a)"),
    "no reference ends its style": (
        r"<style>a{b:url(a#\3c/style>)}</style>",
        r'<style>a{b:url("FILE/d/a#\3c /style>")}</style>',
    ),
    "refresh": ("<meta http-equiv=Refresh content='2;URL=x'>", '<meta http-equiv="Refresh" content="2; url=LINK/d/x">'),
    "integrity": ("<script src=a integrity=x crossorigin></script>", '<script src="SCRIPT/d/a"></script>'),
    "noscript": ("<noscript><img src=a></noscript>", '<noscript><img src="FILE/d/a"></noscript>'),
    "srcdoc": (
        "<iframe srcdoc='<img src=a>'>",
        '<iframe srcdoc="&lt;meta charset=&quot;utf-8&quot;&gt;&lt;img src=&quot;FILE/d/a&quot;&gt;">',
    ),
    "other schemes stay": ("<a href=mailto:a@b><img src=data:,x>", "<a href=mailto:a@b><img src=data:,x>"),
    "but not the reader's files": ("<iframe src=' fi\nle:///etc/passwd'>", "<iframe>"),
    "the site's policy": ("<meta http-equiv=Content-Security-Policy content=x>", ""),
    "modules and hints": ("<script type=module src=a></script><link rel=preload as=font href=a>", ""),
    "the doctype decides the layout": ('<!DOCTYPE html PUBLIC "-//W3C//DTD HTML 3.2//EN"><p>',) * 2,
}


@pytest.mark.parametrize(("before", "after"), ACTIVE.values(), ids=list(ACTIVE))
def test_a_page(before, after):
    assert rewritten(before) == after


def test_a_still_page_has_no_script_and_shows_its_lazy_pictures():
    markup = "<script>a()</script><a href=javascript:a() onclick=a()><img src=dot data-src=real onload=a()>"
    assert rewritten(markup, Mode.STILL) == '<a><img src="FILE/d/real">'


HINT = "link rel=preconnect href=//evil.test>"
SMUGGLED = [
    f"<{HINT}",
    f"<<script></script>{HINT}",
    f"<noscript><{HINT}</noscript>",
    f"<noscript><style></noscript></style><{HINT}",
    f"<svg><meta><style><p><{HINT}</style>",
    f"<svg><script><p></script><style><{HINT}</style>",
    f"<template shadowrootmode=open><{HINT}</template>",
    f"<iframe srcdoc='<{HINT}'></iframe>",
    "<link rel='stylesheet preconnect' href=//evil.test>",
    "<meta name=viewport http-equiv=refresh content='0;url=//evil.test'>",
    "<svg><a xlink:href=//evil.test><set attributeName=href to=//evil.test /></a>",
    "<a href=ftp://evil.test ping=//evil.test>",
    "<form action=//evil.test><button formaction=//evil.test>",
]


@pytest.mark.parametrize("markup", SMUGGLED)
def test_a_sealed_page_has_nothing_that_reaches_out(markup):
    tree = turbohtml.parse(
        rewrite_page(markup.encode(), None, URL, place, Mode.SEALED), allow_declarative_shadow_roots=False
    )
    values = [element.attr(name) for element in tree.iter_elements() for name in element.attrs]
    assert not [value for value in values if "evil" in value or "preconnect" in value]


@pytest.mark.parametrize("head", ["", "<meta charset=utf-16>", f"<!--{' ' * 2000}--><head>"])
def test_a_page_says_its_own_encoding(head):
    data = rewrite_page(f"{head}<a href='?q=ж'>цапля".encode("koi8-r"), "koi8-r", URL, place, Mode.ACTIVE)
    tree = turbohtml.parse(data)
    assert (tree.encoding.lower(), tree.text, tree.select_one("a").attr("href")) == (
        "utf-8",
        "цапля",
        "LINK/d/page?q=%D6",
    )


def test_a_long_base_cannot_inflate_a_page_without_bound(monkeypatch):
    monkeypatch.setattr(rewriting, "MAX_PLACED_CHARS", 10_000)
    assert rewritten(f"<base href=/{'b' * 993}/>" + "<a href=x>" * 100).count("href") == 10


def test_a_stylesheet():
    sheet = '@charset "koi8-r";@namespace url(n);a{content:"ж";b:url( a.eot?#x );c:image-set("b" 1x);d:url(#e)}'
    assert rewrite_sheet(sheet.encode("koi8-r"), None, URL, place).decode() == (
        '@charset "utf-8";@namespace url(n);'
        'a{content:"ж";b:url("FILE/d/a.eot?#x");c:image-set("FILE/d/b" 1x);d:url(#e)}'
    )


def test_a_drawing():
    svg = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1 1">{}</svg>'.format
    before = svg('<style><![CDATA[a{b:url(c)}]]></style><a href="x"><use href="#y"/></a>')
    after = svg('<style><![CDATA[a{b:url("FILE/d/c")}]]></style><a href="LINK/d/x"><use href="#y"/></a>')
    assert rewrite_drawing(before.encode(), None, URL, place).decode() == after
    for same in (svg("<g  id='a' />").encode(), b"<svg><a href=x>"):
        assert rewrite_drawing(same, None, URL, place) == same


def test_an_icon_that_uses_itself_is_copied_once_and_one_that_is_missing_keeps_its_reference():
    sprite = read_sprite(b'<svg><g id="loop"><use href="#loop"/><image href="http://else.test/"/></g></svg>', None)
    markup = b"<svg><use href=i.svg#loop /><use href=i.svg#loop /><use href=i.svg#none /></svg>"
    tree = turbohtml.parse(rewrite_page(markup, "utf-8", URL, place, Mode.SEALED, sprites=lambda _: sprite))
    (icon,) = tree.select("g")
    assert [use.attr("href") for use in tree.select("use")] == [f"#{icon.attr('id')}"] * 3 + ["FILE/d/i.svg#none"]
    assert not tree.select("image")
