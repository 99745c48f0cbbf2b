import pytest

from softstep.parse.html import MAX_TREE_BYTES, Markup


@pytest.fixture(params=["tree", "tokens"])
def read(request):
    def markup(body, charset=None, **options):
        found = Markup(body + b" " * MAX_TREE_BYTES * (request.param == "tokens"), charset, "softstep", **options)
        assert (found.tree is None) == (request.param == "tokens")
        return found

    return markup


def test_links(read):
    page = b"""<base href=/b/><link rel=next href=1><noscript><meta content="0;url=2" http-equiv=Refresh></noscript>
    <a href=3>x</a><area href=4><iframe src=5></iframe><!-- <a href=no> --><script>"<a href=no>"</script>
    <link rel=alternate type=application/rss+xml href=feed><img src=no><meta name=robots content="NoIndex">"""
    markup = read(page)
    assert sorted(markup.hrefs) == list("12345")
    assert (markup.base, markup.feeds, markup.assets, markup.directives) == ("/b/", ["feed"], [], {"noindex"})


def test_assets(read):
    page = b"""<link rel=stylesheet href=a><link rel="shortcut icon" href=b><link rel=preload href=c>
    <link rel=preconnect href=no><script src=d></script><style>@import "e";p{b:url(f)}</style>
    <img src=g srcset="h 1x, i 2x"><picture><source srcset=j></picture><video poster=k></video>
    <input type=IMAGE src=l><input src=no><p style="b:url(&quot;m&quot;)"><img src="data:,no"><img src="">
    <noscript><img src=n></noscript><style>p{b:url(o)}"""
    assert read(page, assets=True).assets == list("abcdefghijklmno")


ENCODINGS = {
    "a BOM outranks the header": ("\ufeff<title>я</title>".encode(), "windows-1251", "я"),
    "the header outranks meta": ("<meta charset=utf-8><title>я</title>".encode("koi8-r"), "koi8-r", "я"),
    "an unknown label": ("<meta charset=koi8-r><title>я</title>".encode("koi8-r"), "nonsense", "я"),
    "latin1 is windows-1252": (b"<title>\x80\x81</title>", "latin1", "€\x81"),
    "gb2312 is GBK": ("<title>镕</title>".encode("gbk"), "gb2312", "镕"),
}


@pytest.mark.parametrize(("body", "charset", "title"), ENCODINGS.values(), ids=list(ENCODINGS))
def test_encodings(read, body, charset, title):
    assert read(body, charset).title == title


def test_a_long_script_stays_a_script():
    page = b"<script>" + b"a b " * MAX_TREE_BYTES + b"<a href=no></script><a href=yes>"
    assert Markup(page, None).hrefs == ["yes"]
