"""Is every link found, and requested as the site spelled it?"""

import secrets

import pytest
from evidence import TEST_NAMES, stored_pages
from web import Answer, page, plain, redirect

RESPELLED = {"/A_&_B": "/A_%26_B", "/a~b": "/a%7Eb", "/c%7Ed": "/c~d", "/%C3%A9": "/%c3%a9", "/e?utm_source=x": "/e"}
VERBATIM = [
    "/file?sig=x%2Fy",
    "/file?sig=x%2fz%3D%3d&expires=1",
    "/index.php?/topic/7/&b=2&a=1",
    "/svc?wsdl",
    "/list?a=1&a=2&&b=",
    "/find?q=a+b",
    "/find?q=a%2Bb",
    "/find?q=100%",
    "/v/aB",
    "/v/Ab",
    "/two//slashes",
    "/two/slashes",
    "/cell;row=1",
    "/cell;row=2",
    "/topic?sid=42",
    "/topic?sid=43",
]


def test_a_redirect_to_another_spelling_is_followed_once(serve, softstep):
    moved = {old: redirect(new, 301) for old, new in RESPELLED.items()}
    arrived = {new: page(f"/behind/{n}", *RESPELLED) for n, new in enumerate(RESPELLED.values())}
    site = serve({"/": page(*RESPELLED), **moved, **arrived})
    softstep.crawl(site.url())
    assert sorted(site.targets()) == sorted(["/", *moved, *arrived, *(f"/behind/{n}" for n in range(len(moved)))])


def test_a_url_goes_on_the_wire_and_into_the_archive_as_it_was_written(serve, softstep):
    site = serve(lambda hit: page(*VERBATIM, "/a b/é?q=<é>#part", text=hit.target))
    softstep.crawl(site.url())
    expected = sorted(["/", *VERBATIM, "/a%20b/%C3%A9?q=%3C%C3%A9%3E"])
    assert sorted(site.targets()) == expected
    assert stored_pages(softstep.folder) == [site.url(target) for target in expected]


def test_tracking_parameters_and_fresh_session_tokens_make_no_new_page(serve, softstep):
    forms = ["/a?PHPSESSID={}", "/b;jsessionid={}", "/c?id=1&sid=a1{}", "/d?gclid={}", "/e?fbclid={}&id=1"]
    site = serve(lambda hit: page(*(form.format(secrets.token_hex(15)) for form in forms * 2)))
    softstep.crawl(site.url(), "--max-pages", "50")
    assert sorted(target[:2] for target in site.targets()) == ["/", "/a", "/b", "/c", "/d", "/e"]


def test_a_seed_that_redirects_to_its_www_twin_is_crawled_there(serve, softstep):
    site = serve({"a.test/": lambda hit: redirect(site.url("/", "www.a.test"), 301), "/": page("/a"), "/a": page("/b")})
    softstep.crawl(site.url(host="a.test"), TEST_NAMES)
    assert (site.targets("a.test"), site.targets("www.a.test")) == (["/"], ["/", "/a", "/b"])


def test_a_bad_link_is_skipped_alone(serve, softstep):
    bad = ["http://[your-site", "http://", "http://a b/", "http://a.test:99999/", "//%zz/", "javascript:go()", "tel:1"]
    site = serve({"/": page(*(link for n, each in enumerate(bad) for link in (each, f"/{n}")))})
    softstep.crawl(site.url())
    assert site.targets() == ["/", *(f"/{n}" for n in range(len(bad)))]


# Each page is served at /NAME/ and leads to /NAME/next.
LEADS = {
    "area": '<map name=m><area href="next"></map>',
    "frame": '<frameset><frame src="next"></frameset>',
    "iframe": '<iframe src="next"></iframe>',
    "rel-next": '<link href="next" rel="NEXT">',
    "refresh": '<meta http-equiv="refresh" content="0; url=next">',
    "refresh-reversed": "<META CONTENT=\"5;URL='next'\" HTTP-EQUIV=Refresh>",
    "refresh-bare": '<meta http-equiv=refresh content="0,next">',
    "refresh-in-noscript": '<head><noscript><meta http-equiv="refresh" content="0;url=next"></noscript></head>',
    "anchor-in-noscript": "<body><noscript><a href=next>link</a></noscript>",
    "link-header": Answer("<p>one", headers={"Link": '<font>; rel=preload, <next>; title="a, b"; rel="next"'}),
    "refresh-header": Answer("<p>two", headers={"Refresh": "3; url=next"}),
    "white-space": '<a href=" \n ne\txt ">link</a>',
    "entity": '<a href="&#110;ext">link</a>',
    "backslash": r'<a href="\backslash\next">link</a>',
    "base": '<base href="deeper/still/"><a href="../../next">link</a>',
    "bad-base": '<base href="http://["><a href="./next">link</a>',
    "after-the-end": "<html><body></body></html><a href=next>link</a>",
    "svg": '<svg><a href="next"><text>link</text></a></svg>',
    "decoys": '<!-- <a href=x> --><script>"<a href=y>"</script><textarea><a href=z></textarea><a href=next>link</a>',
    "others-nofollow": '<meta name="otherbot" content="nofollow"><a href=next>link</a>',
    "others-header": Answer(page("next"), headers={"X-Robots-Tag": "otherbot: nofollow"}),
    "noindex": '<meta name="robots" content="noindex"><a href=next>link</a>',
}


def test_links_are_followed_wherever_a_page_puts_them(serve, softstep):
    routes = {f"/{name}/": answer for name, answer in LEADS.items()}
    site = serve({"/": page(*routes), **routes})
    softstep.crawl(site.url())
    assert sorted(site.targets()) == sorted(["/", *routes, *(target + "next" for target in routes)])
    assert set(map(site.url, routes)) <= set(stored_pages(softstep.folder))


def test_nofollow_is_obeyed_and_explained(serve, softstep):
    routes = {
        "/meta": '<meta name="robots" content="noindex, nofollow"><a href=/hidden/1>link</a>',
        "/late": '<a href=/hidden/2>link</a><META CONTENT="NOFOLLOW" NAME="ROBOTS">',
        "/none": '<meta name="robots" content="none"><a href=/hidden/3>link</a>',
        "/ours": '<meta name="softstep" content="nofollow"><a href=/hidden/4>link</a>',
        "/header": Answer(page("/hidden/5"), headers={"X-Robots-Tag": "nofollow", "Link": "</hidden/6>; rel=next"}),
        "/second": Answer(
            page("/hidden/7"), headers=[("X-Robots-Tag", "noarchive"), ("X-Robots-Tag", "softstep: none")]
        ),
    }
    site = serve({"/": page(*routes), **routes})
    softstep.crawl(site.url())
    assert site.targets() == ["/", *routes]
    assert "nofollow" in softstep.json("why", site.url("/meta"))["detail"]


def test_a_location_is_read_as_a_browser_reads_it(serve, softstep):
    routes = {
        "/a/relative": redirect("../b?x=1#part"),
        "/utf-8": redirect("/é".encode().decode("latin-1")),
        "/space": redirect("/two words"),
        "/nowhere": Answer(status=302),
        "/bad": redirect("http://[your-site"),
    }
    site = serve({"/": page(*routes), **routes})
    softstep.crawl(site.url())
    assert sorted(site.targets()) == sorted(["/", *routes, "/b?x=1", "/%C3%A9", "/two%20words"])
    assert softstep.pages()[site.url("/bad")]["error"]


RULES = "User-agent: *\nDisallow: /private\n"
ODD_ROBOTS = {
    "bom": plain(b"\xef\xbb\xbf" + RULES.encode()),
    "bad-bytes": plain(b"# caf\xe9 \xff\xfe\x00\n" + RULES.encode() + b"Disallow: /\xff\n"),
    "utf-16": plain(RULES.encode("utf-16")),
    "bare-cr": plain(RULES.replace("\n", "\r")),
    "in-html": Answer(f"<html><body><pre>\n{RULES}</pre></body></html>"),
    "untyped": Answer(RULES, headers={"Content-Type": None}),
    "large": plain("User-agent: *\n" + f"Disallow: /{'x' * 88}\n" * 5120 + "Disallow: /private\n"),
}


def test_an_odd_robots_txt_is_obeyed_for_whatever_rules_it_holds(serve, softstep):
    files = {f"{name}.test/robots.txt": answer for name, answer in ODD_ROBOTS.items()}
    site = serve({**files, "/robots.txt": page("/decoy", title="Welcome"), "/": page("/private", "/open")})
    softstep.crawl(*(site.url(host=f"{name}.test") for name in [*ODD_ROBOTS, "no-rules"]), TEST_NAMES)
    assert {name: site.targets(f"{name}.test") for name in ODD_ROBOTS} == {name: ["/", "/open"] for name in ODD_ROBOTS}
    assert site.targets("no-rules.test") == ["/", "/private", "/open"]


def test_a_crawl_delay_of_minutes_is_kept_and_explained(serve, softstep):
    site = serve({"slow.test/robots.txt": plain("User-agent: *\nCrawl-delay: 301\n"), "/": page("/a")})
    softstep.crawl(site.url(host="slow.test"), site.url(host="quick.test"), TEST_NAMES, "--max-time", "3")
    assert (site.targets("slow.test"), site.targets("quick.test")) == ([], ["/", "/a"])
    assert "Crawl-delay" in softstep.json("why", site.url(host="slow.test"))["detail"]


def test_a_short_crawl_delay_does_not_shorten_ours(serve, softstep):
    site = serve({"/robots.txt": plain("User-agent: *\nCrawl-delay: 0.02\n"), "/": page("/a")})
    softstep.crawl(site.url(), "--delay", "0.2")
    assert site.targets() == ["/", "/a"]
    assert min(site.host_gaps()) >= 0.2


@pytest.mark.slow
def test_a_host_that_never_recovers_is_given_up_and_keeps_its_urls(serve, softstep):
    links = [f"/{n}" for n in range(4)]
    site = serve({"/": page(*links), **dict.fromkeys(links, Answer(status=429, headers={"Retry-After": "0"}))})
    softstep.crawl(site.url())
    assert softstep.json("status")["queued"] == len(links)
    assert len(site.targets()) < 30
