"""What is fetched beside pages? `--types`, `--check-links` and `--assets`."""

from itertools import repeat

import pytest
from evidence import TEST_NAMES, assert_sound, stored_pages
from web import Answer, page, plain, redirect


def file(media, body=None):
    """Too large to be finished by a crawl that does not want it."""
    return lambda hit: Answer(body or hit.target.encode().ljust(400_000, b"\0"), headers={"Content-Type": media})


def css(text):
    return file("text/css", text)


FILES = {
    "/a.pdf": file("application/pdf"),
    "/b.png": file("image/png"),
    "/c.mp4": file("video/mp4"),
    "/d.csv": file("text/csv"),
    "/print?id=1": file("application/pdf"),
}
TYPES = {
    "pdf": ["/a.pdf", "/print?id=1"],
    "html,image,text/csv": ["/b.png", "/d.csv"],
    "document": ["/a.pdf", "/d.csv", "/print?id=1"],
    "all": list(FILES),
}


@pytest.mark.parametrize(("types", "wanted"), TYPES.items(), ids=list(TYPES))
def test_the_named_types_are_downloaded_whole_and_pages_still_lead_to_them(serve, softstep, types, wanted):
    site = serve({"/": page("/list"), "/list": page(*FILES), **FILES})
    softstep.crawl(site.url(), "--types", types)
    assert set(site.targets()) == {"/", "/list", "/print?id=1", *wanted}
    assert {row["url"] for row in softstep.export() if row["bytes"] == 400_000 and not row["truncated"]} == set(
        map(site.url, wanted)
    )


def test_more_types_bring_back_the_links_that_were_left_alone(serve, softstep):
    site = serve({"/": page("/a.pdf", "/b.png"), **FILES})
    assert "pdf" in softstep.crawl(site.url()).stderr
    softstep.crawl("--types", "pdf")
    assert site.targets() == ["/", "/a.pdf"]


def test_check_links_asks_politely_confirms_bad_news_and_goes_no_further(serve, softstep):
    site = serve({})
    outer = [site.url(target, "b.test") for target in ("/fine", "/gone", "/moved", "/private", "/no-head", "/huge")]
    site.routes = {
        "a.test/": page(*outer, "/lost.pdf", "/again"),
        "a.test/again": page(*outer),
        "b.test/robots.txt": plain("User-agent: *\nDisallow: /private\n"),
        "b.test/fine": page("/beyond", site.url("/only-from-outside", "a.test")),
        "b.test/moved": redirect("/moved-and-gone"),
        "b.test/no-head": lambda hit: Answer(status=405) if hit.method == "HEAD" else page(),
        "b.test/huge": lambda hit: Answer(repeat(b"<p>words" * 8192, 3000)),
    }
    softstep.crawl(site.url(host="a.test"), TEST_NAMES, "--check-links", "--delay", "0.05", "--max-size", "none")
    assert set(site.targets("a.test")) == {"/", "/again", "/lost.pdf"}
    assert set(site.targets("b.test")) == {"/fine", "/gone", "/moved", "/moved-and-gone", "/no-head", "/huge"}
    confirmed = {"/gone", "/moved", "/moved-and-gone", "/no-head", "/lost.pdf"}
    assert {target: n for (_, target), n in site.repeats().items()} == dict.fromkeys(confirmed, 2)
    assert min(site.host_gaps()) >= 0.05
    assert max(hit.sent_bytes for hit in site.log) < 50_000_000  # of 196 MB; the kernel's buffers take some
    answers = {("/gone", "b.test"): 404, ("/lost.pdf", "a.test"): 404, ("/no-head", "b.test"): 200}
    for place, status in answers.items():
        assert f"answered {status}" in softstep.json("why", site.url(*place))["detail"]


def test_a_checked_page_is_fetched_in_full_once_it_is_in_scope(serve, softstep):
    site = serve({"/docs/": page("/blog"), "/blog": page("/post")})
    softstep.crawl(site.url("/docs/"), "--check-links")
    assert site.targets() == ["/docs/", "/blog"]
    softstep.crawl("--scope", "host")
    assert "/post" in site.targets()


DRESSED = """<!doctype html><link rel=stylesheet href=/css/main.css><link rel="shortcut icon" href=/icon.ico>
<link rel=preload as=font href=/preloaded.woff2><script src=/app.js></script>
<style>@import "/css/inline.css"; p { background: url(/in-style.png) }</style>
<p style="background: url('/in-attribute.png')"><img src=/plain.png srcset="/1x.png 1x,/w_2,h_2.png 2x">
<picture><source srcset="/wide.webp 800w"><img src="data:image/gif;base64,R0lG"></picture>
<img src="/thumb?id=1"><img src=/moved.png><video poster=/poster.jpg></video><a href=/linked.png>link</a>"""
IMAGES = "/icon.ico /in-style.png /in-attribute.png /plain.png /1x.png /w_2,h_2.png /wide.webp /thumb?id=1 /poster.jpg"
ASSETS = {
    "/css/main.css": css(
        """@import url("parts/more.css") screen; /* url(comment.png) */
        @font-face { src: url(../font.woff2) format("woff2"), URL( 'old.ttf#x' ) }
        a { background: url(data:image/png;base64,AAAA); content: "url(string.png)" }"""
    ),
    "/css/parts/more.css": css("@import '../main.css'; b { background: url(deep.png) }"),
    "/css/inline.css": css("i { color: red }"),
    "/app.js": file("text/javascript"),
    "/moved.png": redirect("/arrived.png"),
    **dict.fromkeys(["/font.woff2", "/css/old.ttf", "/preloaded.woff2"], file("font/woff2")),
    **dict.fromkeys([*IMAGES.split(), "/css/parts/deep.png", "/arrived.png"], file("image/png")),
}


def test_assets_are_left_alone_by_default(serve, softstep):
    site = serve({"/": DRESSED, **ASSETS})
    softstep.crawl(site.url())
    assert site.targets() == ["/"]


@pytest.mark.parametrize("padding", ["", "<br>" * 45_000], ids=["a small page", "a large page"])
def test_all_that_a_page_needs_is_archived_whatever_the_scope_and_depth(serve, softstep, padding):
    site = serve({"/docs/": DRESSED + padding, **ASSETS})
    softstep.crawl(site.url("/docs/"), "--assets", "--max-depth", "0")
    assert sorted(site.targets()) == sorted(["/docs/", *ASSETS])
    assert stored_pages(softstep.folder) == sorted(map(site.url, site.routes))
    assert [row["url"] for row in softstep.export() if row["truncated"]] == []
    assert_sound(softstep)


def test_assets_on_other_hosts_pass_their_robots_txt_and_the_gate(serve, softstep):
    site = serve({})
    images = "".join(f'<img src="{site.url(path, "cdn.test")}">' for path in ("/a.png", "/private/b.png", "/error"))
    site.routes = {
        "a.test/": f'<link rel=stylesheet href="{site.url("/s.css", "cdn.test")}">{images}',
        "cdn.test/robots.txt": plain("User-agent: *\nDisallow: /private\nCrawl-delay: 0.1\nSitemap: /map.xml\n"),
        "cdn.test/s.css": css(f"@font-face {{ src: url({site.url('/f.woff2', 'fonts.test')}) }}"),
        "cdn.test/error": page("/beyond", site.url("/only-from-outside", "a.test")),
    }
    softstep.crawl(site.url(host="a.test"), TEST_NAMES, "--assets", "--delay", "0.05", "--header", "X-Key: ours")
    assert site.targets("a.test") == ["/"]
    assert sorted(site.targets("cdn.test")) == ["/a.png", "/error", "/s.css"]
    assert [hit.target for hit in site.log if hit.host == "fonts.test"] == ["/robots.txt", "/f.woff2"]
    starts = [hit.began for hit in site.log if hit.host == "cdn.test"]
    assert starts[-1] - starts[0] >= 0.3
    assert min(site.host_gaps()) >= 0.05
    assert {hit.host for hit in site.log if "x-key" in hit.headers} == {"a.test"}


def test_a_page_that_is_first_named_as_an_asset_is_still_read_for_links(serve, softstep):
    site = serve({"/": '<img src=""><img src=/b><a href=/a>link</a>', "/a": page("/b"), "/b": page("/c")})
    softstep.crawl(site.url(), "--assets")
    assert "/c" in site.targets()
