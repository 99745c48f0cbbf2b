"""Which links are followed: all that a browser shows or loads, those behind nofollow, or only what hooks yield."""

import gzip

import pytest
from web import Answer, page, plain

import softstep as api

XHTML = {"Content-Type": "application/xhtml+xml"}
LOADED = {
    "<img data-src=/lazy.jpg data-srcset='/lazy-2.jpg 2x' src='data:,'>": ["/lazy.jpg", "/lazy-2.jpg"],
    "<picture><source data-srcset=/lazy.webp></picture>": ["/lazy.webp"],
    "<div data-bg=/back/ground.png></div><div data-bg=red></div>": ["/back/ground.png"],
    "<video src=/film.mp4 poster=/still.jpg><track src=/film.vtt></video>": ["/film.mp4", "/still.jpg", "/film.vtt"],
    "<audio src=/song.mp3></audio><audio><source src=/song.ogg></audio>": ["/song.mp3", "/song.ogg"],
    "<object data=/plan.pdf></object><embed src=/game.swf>": ["/plan.pdf", "/game.swf"],
    "<svg><use href='/icons.svg#a'/><use href='#b'/><image xlink:href='/in.png'/></svg>": ["/icons.svg", "/in.png"],
    "<iframe srcdoc='<img src=/framed.png>'></iframe>": ["/framed.png"],
    "<link rel=manifest href=/site.webmanifest>": ["/site.webmanifest"],
}
SHOWN = {
    "after a script that closes itself": Answer(
        '<html xmlns="http://www.w3.org/1999/xhtml"><head><script src="a.js"/><title/></head>'
        '<body><a href="/found">on</a></body></html>',
        headers=XHTML,
    ),
    "in XHTML after a long licence": Answer(
        f'<?xml version="1.0"?><!--{"licence " * 300}--><html xmlns="http://www.w3.org/1999/xhtml">'
        '<body><textarea/><a href="/found">on</a></body></html>',
        headers=XHTML,
    ),
    "in a drawing": "<svg><a xlink:href=/found><text>on</text></a></svg>",
    "in a shadow root": "<div><template shadowrootmode=open><a href=/found>on</a></template></div>",
    "in a frame's own document": "<iframe srcdoc='<a href=/found>on</a>'></iframe>",
    "in noscript": "<body><noscript><a href=/found>on</a></noscript>",
}


def test_assets_are_whatever_a_browser_would_load(serve, softstep):
    drawing = Answer("<svg><image href='/drawn.png'/></svg>", headers={"Content-Type": "image/svg+xml"})
    site = serve({"/": "".join(LOADED), "/icons.svg": drawing})
    softstep.crawl(site.url(), "--assets", "--types", "all")
    assert set(site.targets()) == {"/", "/drawn.png", *(each for targets in LOADED.values() for each in targets)}


def test_every_link_that_a_browser_shows_is_found(serve, softstep):
    def answer(n, shown):
        shown = shown if isinstance(shown, Answer) else Answer(shown)
        return Answer(shown.body.replace("/found", f"/found/{n}"), headers=shown.headers)

    routes = {f"/{n}": answer(n, shown) for n, shown in enumerate(SHOWN.values())}
    site = serve({"/": page(*routes), **routes})
    softstep.crawl(site.url())
    assert [name for n, name in enumerate(SHOWN) if f"/found/{n}" not in site.targets()] == []


def test_what_a_sitemap_names_is_read_for_what_it_is(serve, softstep):
    def urlset(*entries):
        spaces = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:xhtml="http://www.w3.org/1999/xhtml"'
        return f"<urlset {spaces}>{''.join(f'<url>{each}</url>' for each in entries)}</urlset>"

    def xml(text):
        return Answer(text, headers={"Content-Type": "application/xml"})

    site = serve({})
    index = "".join(f"<sitemap><loc>{site.url(each)}</loc></sitemap>" for each in ("/pages.xml", "/plain-page"))
    site.routes |= {
        "/robots.txt": plain(f"Sitemap: {site.url('/index.xml')}"),
        "/index.xml": xml(f"<sitemapindex>{index}</sitemapindex>"),
        "/pages.xml": xml(
            urlset(
                f'<loc>{site.url("/en")}</loc><xhtml:link rel="alternate" hreflang="de" href="{site.url("/de")}"/>',
                f"<loc>{site.url('/more.xml.gz')}</loc>",
            )
        ),
        "/more.xml.gz": Answer(
            gzip.compress(urlset(f"<loc>{site.url('/nested')}</loc>").encode()),
            headers={"Content-Type": "application/gzip"},
        ),
        "/plain-page": page("/beyond"),
        **dict.fromkeys(("/", "/en", "/de", "/nested", "/beyond"), page()),
    }
    softstep.crawl(site.url())
    assert {site.url(each) for each in ("/en", "/de", "/nested", "/plain-page", "/beyond")} <= set(softstep.pages())


def test_a_stylesheet_that_is_excluded_is_warned_of(serve, softstep):
    site = serve({"/": "<link rel=stylesheet href='/load.php?modules=site'><p>An article"})
    softstep.crawl(site.url(), "--assets", "--exclude", "*?*")
    (warning,) = softstep.json("status")["warnings"]
    assert "stylesheet" in warning["message"]
    assert "/load.php?modules=site" in warning["message"]


@pytest.mark.parametrize("later", [False, True], ids=["from the start", "on a later run"])
def test_nofollow_is_ignored_on_the_seeds_host_alone_and_under_robots_txt(serve, softstep, later):
    nofollow = "<meta name=robots content=nofollow>"
    other = serve({"/": nofollow + page("/hidden")}, addresses=["127.0.0.2"])
    site = serve(
        {
            "/robots.txt": plain("User-agent: *\nDisallow: /private"),
            "/": nofollow + page("/a", "/private", other.url()),
            "/a": Answer(page("/b"), headers={"X-Robots-Tag": "nofollow"}),
            "/b": page(),
        }
    )
    if later:
        softstep.crawl(site.url(), "--scope", "web", "--allow-private")
        assert site.targets() == ["/"]
        assert "--ignore-nofollow" in softstep.json("status")["warnings"][0]["message"]
    softstep.crawl(site.url(), "--scope", "web", "--allow-private", "--ignore-nofollow")
    assert (site.targets(), other.targets()) == (["/", "/a", "/b"], ["/"])
    assert site.url() not in [each["example"] for each in softstep.json("status")["warnings"]]


def following_next(softstep, **settings):
    crawler = api.Crawler(softstep.folder, delay=0, **settings)

    @crawler.on_page(type="all")
    def follow(page):
        if page.content_type == "application/json":
            yield {"price": page.json()["price"]}
        elif page.url.endswith("/"):
            yield page.follow("/item")

    return crawler


SHOP = {
    "/robots.txt": plain("Sitemap: /sitemap.xml"),
    "/": page("/about", "/item"),
    "/about": page(),
    "/item": Answer('{"price": 7}', headers={"Content-Type": "application/json"}),
}


def test_with_follow_hooks_only_what_they_yield_is_fetched(serve, softstep):
    site = serve(SHOP)
    summary = following_next(softstep, follow="hooks").run(site.url())
    assert site.targets() == ["/", "/item"]
    assert not summary.warnings
    assert [row["price"] for row in softstep.export("rows")] == [7]
    assert "--follow" in softstep.read("why", softstep.folder, site.url("/about"))
    softstep.crawl("--follow", "links")
    assert "/about" in site.targets()


def test_a_hook_that_yields_a_link_out_of_scope_is_warned_of(serve, softstep):
    site = serve(SHOP)
    (warning,) = following_next(softstep, scope="seeds").run(site.url()).warnings
    assert site.targets() == ["/"]
    assert "--follow hooks" in warning.message
