"""Sitemaps, assets and downloads that turn out to be something else, or come to be wanted later."""

from web import Answer, page, plain, redirect

RESOLVE = ("--resolve", "*.test=127.0.0.1")


def xml(root, item, *urls):
    entries = "".join(f"<{item}><loc>{url}</loc></{item}>" for url in urls)
    return Answer(f"<{root}>{entries}</{root}>", headers={"Content-Type": "application/xml"})


def test_assets_do_not_breed_on_a_site_that_answers_any_path(serve, softstep):
    site = serve(lambda hit: '<img src="img/logo.php"><script src="js/app"></script>')
    softstep.crawl(site.url(), "--assets", "--max-pages", 100)
    assert sorted(site.targets()) == ["/", "/img/logo.php", "/js/app"]


def test_a_page_that_a_sitemap_redirects_to_is_still_a_page(serve, softstep):
    site = serve({"/": page("/a"), "/a": page("/b"), "/b": page("/home"), "/home": page(), "/s.xml": redirect("/home")})
    site.routes["/robots.txt"] = plain(f"Sitemap: {site.url('/s.xml')}")
    softstep.crawl(site.url())
    assert site.url("/home") in softstep.pages()
    assert not site.repeats()


def test_a_download_stopped_for_its_type_is_fetched_once_that_type_is_wanted(serve, softstep):
    pdf = Answer(b"%PDF-" + bytes(300_000), headers={"Content-Type": "application/pdf"})
    site = serve({"/": page("/print?id=1"), "/print?id=1": pdf})
    softstep.crawl(site.url())
    softstep.crawl("--types", "pdf")
    assert softstep("cat", softstep.folder, site.url("/print?id=1")).raw == pdf.body


def test_a_sitemap_seed_that_lives_on_another_host_opens_its_own_host_only(serve, softstep):
    site = serve({"/post": page()})
    site.routes["a.test/feeds/all"] = redirect(site.url("/f", "b.test"))
    site.routes["b.test/f"] = xml("urlset", "url", site.url("/post", "a.test"), site.url("/post", "b.test"))
    softstep.crawl(site.url("/feeds/all", "a.test"), *RESOLVE)
    assert (site.targets("a.test"), site.targets("b.test")) == (["/feeds/all", "/post"], ["/f"])


def test_a_seeds_feed_is_read_unless_the_seed_led_out_of_scope(serve, softstep):
    site = serve({"/": '<link rel="alternate" type="application/rss+xml" href="/feed">', "/post": page()})
    site.routes["a.test/"] = redirect(site.url(host="b.test"))
    site.routes["/feed"] = Answer(
        f"<rss><channel><item><link>{site.url('/post', 'c.test')}</link></item></channel></rss>"
    )
    softstep.crawl(site.url(host="a.test"), site.url(host="c.test"), *RESOLVE)
    assert (site.targets("b.test"), site.targets("c.test")) == (["/"], ["/", "/feed", "/post"])


def test_a_wider_scope_brings_in_the_sitemaps_and_a_linked_index_is_followed(serve, softstep):
    site = serve({"/": page(), "/p": page("/index"), "/q": page()})
    site.routes["/robots.txt"] = plain(f"Sitemap: {site.url('/s.xml')}")
    site.routes["/s.xml"] = xml("urlset", "url", site.url("/p"))
    site.routes["/index"] = xml("sitemapindex", "sitemap", site.url("/t.xml"))
    site.routes["/t.xml"] = xml("urlset", "url", site.url("/q"))
    softstep.crawl(site.url(), "--scope", "seeds")
    assert site.targets() == ["/"]
    softstep.crawl("--scope", "host")
    assert site.targets() == ["/", "/s.xml", "/p", "/index", "/t.xml", "/q"]
