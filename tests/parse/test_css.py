import pytest

from softstep.parse.css import MAX_LINKS, css_references, srcset_references

SHEETS = {
    "url": ("""a{b:url(a);c:URL( "b" ),url('c)');d:url( d )}""", ["a", "b", "c)", "d"]),
    "import": ("""@import "a" print;@import/**/url(b);@IMPORT'c';""", ["a", "b", "c"]),
    "image-set": ('a{b:-webkit-image-set("a" 1x type("image/avif"),url("b") 2x,"c" 3x) "no"}', ["a", "b", "c"]),
    "escapes": (r'a{b:url(a\)b);c:url("\e9 \"\0")}', ["a)b", 'é"\ufffd']),
    "comments and strings": ('/* url(no) */a{content:"url(no) /*";b:url(a/*b)}/* url(no)', ["a/*b"]),
    "fonts": ('@font-face{src:local("no"),url(a) format("woff2")}', ["a"]),
    "no files": ("@namespace x url(no);a{b:url(data:,x) url(#id) url() myurl(no)}", []),
}


@pytest.mark.parametrize(("text", "expected"), SHEETS.values(), ids=list(SHEETS))
def test_sheets(text, expected):
    assert css_references(text.encode(), None) == expected


@pytest.mark.parametrize(
    ("body", "charset"),
    [
        ("\ufeffurl(я)".encode(), "koi8-r"),
        ('@charset "utf-8";url(я)'.encode("koi8-r"), "koi8-r"),
        ('@charset "koi8-r";url(я)'.encode("koi8-r"), "unknown"),
        ("url(я)".encode(), None),
    ],
)
def test_encodings(body, charset):
    assert css_references(body, charset) == ["я"]


def test_references_are_capped():
    assert len(css_references(b"url(a)" * (MAX_LINKS + 5), None)) == MAX_LINKS


def test_srcset():
    assert list(srcset_references(" a 1x,b,c 2x , d, e (1,2) 3w,f")) == ["a", "b,c", "d", "e", "f"]
