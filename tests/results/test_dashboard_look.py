"""A stored page as it looked: of its time, from the archive alone, and with no way out."""

import html
import re
import socket
from contextlib import closing, suppress
from urllib.parse import quote

import browser
import pytest
import scripted
from viewer import dashboard
from web import Answer, Site, page, redirect

from softstep import Crawler, open_crawl

SVG = '<svg xmlns="http://www.w3.org/2000/svg" xmlns:h="http://www.w3.org/1999/xhtml" width="{}" height="9">{}</svg>'


def typed(body, kind):
    return Answer(body, headers={"Content-Type": kind})


def test_every_stored_answer_has_its_sandbox_and_only_the_secret_opens_the_files(serve, tmp_path):
    kinds = ("image/svg+xml", "application/xml", "application/pdf", "text/html", "text/css", "text/plain")
    routes = {f"/f{n}": typed(SVG.format(n, "<script>a()</script>"), kind) for n, kind in enumerate(kinds)}
    site = serve(routes | {"/": "".join(f"<img src={name}>" for name in [*routes, "/missing"])})
    Crawler(tmp_path, delay=0, assets=True).run(site.url())
    sandboxed = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image", "Origin": "null"}
    with dashboard(tmp_path) as get:
        *files, missing = map(html.unescape, re.findall('src="(.*?)"', get(f"/view?url={quote(site.url())}")))
        for name, file in zip(routes, files, strict=True):
            get(file, **sandboxed)
            assert get.headers["Content-Security-Policy"].startswith("sandbox ")
            assert get.headers["Content-Disposition"] == "attachment"
            shown = get(f"/view?url={quote(site.url(name))}")
            assert get.headers["Content-Security-Policy"].startswith("sandbox ")
            assert "<script" not in shown or get.headers["Content-Type"].startswith("text/plain")
        assert "not in the archive" in get(missing, code=404, **sandboxed)
        get(re.sub("/stored/.", "/stored/~", files[0]), code=403, **sandboxed)
        get(f"/view?url={quote(site.url())}", code=403, **sandboxed)
        get(files[0], code=403, Host="evil.test")
        get(files[0].partition("/file")[0] + "/../../api/status", code=404, **sandboxed)


def look_back(tab, folder):
    def home(bird):
        return f"<link rel=stylesheet href=s.css><img src=p.svg><h1>{bird}</h1><a href=/moved#end>on</a>"

    routes = {
        "/": [home("heron"), home("egret")],
        "/s.css": typed("@import 'colour.css';", "text/css"),
        "/colour.css": [typed(f"h1{{color:{each}}}", "text/css") for each in ("rgb(1, 2, 3)", "rgb(4, 5, 6)")],
        "/p.svg": [typed(SVG.format(width, ""), "image/svg+xml") for width in (11, 22)],
        "/moved": redirect("/next"),
        "/next": [page(title="Next", text=f"<h1 id=end>{each}</h1>") for each in ("then", "now")],
    }
    with closing(Site(routes)) as site:
        Crawler(folder, delay=0, assets=True).run(site.url())
        Crawler(folder, delay=0).recrawl(all=True)
    frame, failed = tab.frame_locator("iframe"), []
    tab.on("requestfailed", lambda request: failed.append(request.url))

    def seen():
        tab.wait_for_load_state()
        colour = frame.locator("h1").evaluate("h1 => getComputedStyle(h1).color")
        return frame.locator("h1").inner_text(), colour, frame.locator("img").evaluate("img => img.naturalWidth")

    with dashboard(folder) as get:
        tab.goto(f"{get.origin}/page?url={quote(site.url())}")
        tab.click("text=As it looked")
        assert seen() == ("egret", "rgb(4, 5, 6)", 22)
        tab.click(".fetches div > a")
        assert seen() == ("heron", "rgb(1, 2, 3)", 11)
        frame.locator("a").click()
        tab.wait_for_selector("h2:has-text('Next')")
        assert frame.locator("h1:target").inner_text() == "then"
        tab.go_back()
        tab.click("text=Open it alone")
        tab.click("a:text-is('on')")
        assert tab.inner_text("h1:target") == "then"
    return [url for url in [*failed, *(x for x in tab.asked if site.url() in x)] if not url.endswith("/favicon.ico")]


@pytest.mark.slow
def test_each_version_has_the_styles_pictures_and_links_of_its_time(tmp_path):
    assert browser.run(look_back, tmp_path) == []


@pytest.mark.slow
@scripted.NEEDS_BROWSER[0]
@scripted.NEEDS_BROWSER[1]
def test_a_rendered_page_is_shown_as_it_was_drawn(serve, softstep):
    app = scripted.scripted("get('/bird').then(bird => put(`The ${bird} is at ${location.hash}`)); link('#/pond')")
    birds = ["heron"]
    site = serve({"/": app, "/bird": lambda _: scripted.data(birds[-1])})
    softstep.crawl(site.url(), "--render", "always")
    birds.append("egret")
    softstep("recrawl", softstep.folder, "--all")
    with dashboard(softstep.folder) as get:
        home = get(f"/view?url={quote(site.url())}")
        assert "The egret is at" in home and "<script" not in home
        assert "The egret is at #/pond" in get(html.unescape(re.search('<a href="(.*?)[#"]', home)[1]))
        versions = get(f"/page?url={quote(site.url())}")
        assert versions.count("· rendered") == versions.count("<li>") == 2
        assert "<del>heron</del>" in get(f"/diff?url={quote(site.url())}")


def measure_icons(tab, folder):
    """The width of each, live, in the dashboard and in a mirror."""
    sprite = """<svg xmlns="http://www.w3.org/2000/svg" xmlns:x="http://www.w3.org/1999/xlink">
        <rect id="bar" width="7" height="2" onclick="a()" fill="url(#sky)"/><linearGradient id="sky"/>
        <symbol id="two"><script>a()</script><use x:href="#bar"/><use href="#bar" x="10"/></symbol></svg>"""
    uses = ("href=i.svg#bar", "xlink:href=i.svg#two", "href=i.svg#bar", "href=#bar")
    home = "<svg><rect id=bar width=3 height=3 /></svg>" + "".join(f"<svg><use class=i {x} /></svg>" for x in uses)
    with closing(Site({"/": home, "/i.svg": typed(sprite, "image/svg+xml")})) as site:
        Crawler(folder / "crawl", delay=0, assets=True).run(site.url())
        open_crawl(folder / "crawl").export(folder / "mirror", format="mirror")
        with dashboard(folder / "crawl") as get:
            (file,), widths = (folder / "mirror").glob("*/index.html"), []
            for address in (site.url(), f"{get.origin}/view?url={quote(site.url())}", file.as_uri()):
                tab.goto(address, wait_until="networkidle")
                widths.append(tab.locator(".i").evaluate_all("all => all.map(each => each.getBBox().width)"))
    assert "a()" not in file.read_text() and "linearGradient" in file.read_text()
    return widths


@pytest.mark.slow
def test_icons_from_a_sprite_show_in_the_dashboard_and_from_disk(tmp_path):
    assert browser.run(measure_icons, tmp_path) == [[7, 17, 7, 3]] * 3


WAYS_OUT = """<base href="OUT/base/" target=_blank><meta http-equiv=refresh content="0;url=OUT/refresh">
<link rel=preconnect href=OUT><link rel=dns-prefetch href=OUT><link rel=prefetch href=OUT/prefetch>
<link rel=prerender href=OUT/prerender><link rel=preload as=image href=OUT/preload><link rel=icon href=OUT/icon>
<link rel="stylesheet preconnect" href=OUT/sheet><link rel=stylesheet href=HOME/s.css>
<<script></script>link rel=preconnect href=OUT><noscript><link rel=preconnect href=OUT><img src=OUT/noscript></noscript>
<script type=speculationrules>{"prefetch": [{"urls": ["OUT/rules"]}]}</script><script src=OUT/script></script>
<script>document.title = "ran"; fetch("OUT/fetch"); fetch("/api/status")</script>
<style>@import "OUT/import"; @font-face {font-family: f; src: url(OUT/font)}
h1 {font-family: f; background: u\\72l(OUT/e)}
</style><h1 style="border-image: url(OUT/style)">Hostile</h1><img src=OUT/img srcset="OUT/set 2x" onerror="alert(1)">
<video src=OUT/video poster=OUT/poster autoplay></video><object data=OUT/object></object><embed src=OUT/embed>
<iframe src=OUT/frame></iframe><iframe src=HOME/d.svg></iframe><iframe src=HOME/d.xml></iframe>
<iframe src=HOME/in></iframe>
<iframe src="data:text/html,<link rel=preconnect href=OUT>"></iframe><object data=HOME/d.svg></object>
<iframe srcdoc="<link rel=preconnect href=OUT><meta http-equiv=refresh content='0;url=OUT/inner'>"></iframe>
<img src=HOME/d.svg><p><a class=way href=OUT/link ping=OUT/ping>link</a> <a class=way href="javascript:alert(2)">js</a>
<form action=OUT/form><button class=way>send</button>
<button class=way formaction=OUT/other formmethod=post>go</button></form>
<svg><a href=OUT/drawn><set attributeName=href to=OUT/set /><text class=way y=20>drawn</text></a></svg>"""
DRAWING = SVG.format(
    99,
    '<script>fetch("OUT/svg")</script><image href="OUT/image"/><h:link rel="preconnect" href="OUT"/>'
    '<h:meta http-equiv="refresh" content="0;url=OUT/svg-refresh"/>',
)


def try_every_way_out(tab, folder):
    """Gives what the live site saw. Every connection counts, also one that brings no request."""
    # A private window, which Playwright's usual one is, takes no hint to connect ahead.
    launch = tab.context.browser.browser_type.launch_persistent_context
    tab, dialogs = launch(folder / "profile", executable_path=browser._chromium()).new_page(), []
    tab.set_default_timeout(60_000)
    tab.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
    folder /= "crawl"
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]

    def route(hit):
        bodies = {
            "/": (WAYS_OUT, "text/html"),
            "/in": ("<link rel=preconnect href=OUT><h2>Inner</h2><img src=OUT/in>", "text/html"),
            "/hint": ("<link rel=preconnect href=OUT>", "text/html"),
            "/s.css": ("body {background: url(OUT/css)}", "text/css"),
            "/d.svg": (DRAWING, "image/svg+xml"),
            "/d.xml": (DRAWING, "application/xml"),
        }
        body, kind = bodies.get(hit.target, ("", None))
        body = body.replace("OUT", f"http://127.0.0.1:{port}").replace("HOME", site.url(""))
        headers = {"Content-Type": kind, "Link": f"<http://127.0.0.1:{port}>; rel=preconnect"}
        return Answer(body, headers=headers) if kind else None

    site = Site(route)
    Crawler(folder, delay=0, assets=True, types=["all"], exclude=[f"*:{port}*"]).run(site.url())
    before = len(site.log), len(site._connections)
    with socket.create_server(("127.0.0.1", port), backlog=200) as outside, dashboard(folder) as get:
        framed, alone = (f"{get.origin}{each}url={quote(site.url())}" for each in ("/page?show=look&", "/view?"))
        for address in (framed, alone):
            for way in range(WAYS_OUT.count("class=way")):
                tab.goto(address)
                frame = tab.main_frame.child_frames[0] if address == framed else tab.main_frame
                assert frame.inner_text("h1") == "Hostile"
                assert frame.evaluate("[origin, document.title]") == ["null", ""]
                assert frame.frame_locator("iframe >> nth=3").locator("h2").inner_text() == "Inner"
                frame.locator(".way").nth(way).click()
                tab.wait_for_load_state()
                assert tab.url.startswith(get.origin)
        for name in ("/d.svg", "/d.xml", "/s.css"):
            tab.goto(f"{get.origin}/view?url={quote(site.url(name))}")
        tab.goto(alone)
        with pytest.raises(Exception, match=r"Download is starting|ERR_ABORTED"):
            tab.goto(tab.locator("img").last.evaluate("img => img.src"))
        tab.goto(get.origin)
        outside.setblocking(False)
        with pytest.raises(BlockingIOError):
            outside.accept()
        assert (len(site.log), len(site._connections)) == before
        assert dialogs == []
        # Live, a hint alone is enough to reach out. A browser may pass over a hint, and Chromium now and then does,
        # so it gets as many as it got from the dashboard.
        outside.settimeout(6)
        for _ in range(2 * WAYS_OUT.count("class=way")):
            tab.goto(site.url("/hint"))
            with suppress(TimeoutError):
                return outside.accept()[1][0]
    return None


@pytest.mark.slow
def test_a_hostile_page_has_no_way_out(tmp_path):
    assert browser.run(try_every_way_out, tmp_path, timeout=600) == "127.0.0.1"
