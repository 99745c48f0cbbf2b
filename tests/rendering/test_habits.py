"""Pages with one habit each that troubles a renderer, and the limits that end the worst of them."""

import gzip
import re
from datetime import datetime

import pytest
from evidence import warc_files
from scripted import (
    APPS,
    AUTO,
    NEEDS_APPS,
    NEEDS_BROWSER,
    ROBOTS,
    assert_no_browser_is_left,
    code,
    data,
    feed,
    scripted,
    texts,
    warnings,
)
from web import page, redirect

pytestmark = [*NEEDS_BROWSER, pytest.mark.slow]

LIST = "<div id=list></div><div id=end>end</div>"
FEED = """let n = 0, busy;
const more = async () => {
  if (busy) return;
  busy = true;
  const posts = await get('/feed?page=' + n++ + '&last=%d');
  for (const post of posts) list.insertAdjacentHTML('beforeend', '<div style=height:200px>' + post + '</div>');
  busy = !posts.length;
};
more();"""
ON_SCROLL = "onscroll = () => innerHeight + scrollY > document.body.offsetHeight - 300 && more()"
MENU = "<nav>" + "".join(f"<a href=/#c{n}>Category number {n}</a> " for n in range(30)) + "</nav>"
HABITS = {
    "jquery": (
        "<script src=/jquery.js></script>",
        "$.ajax({url: '/a.json', cache: false, timeout: 50}).done(put).fail(() => put('failed'))",
        "markdata",
    ),
    "debounce": ("<script src=/lodash.js></script>", "_.debounce(() => put('markdebounce'), 300)()", "markdebounce"),
    "menu": (MENU, "get('/a.json').then(put)", "markdata"),
    "late": ("", "setTimeout(() => get('/a.json').then(put), 2500)", "markdata"),
    "frames": (
        "",
        "let k = 0; (function f() { ++k < 30 ? requestAnimationFrame(f) : put('markframes') })()",
        "markframes",
    ),
    "idle": ("", "requestIdleCallback(() => put('markidle'))", "markidle"),
    "worker": ("", "new Worker('/w.js').onmessage = event => put(event.data)", "markdata"),
    "database": ("", "indexedDB.open('x').onsuccess = () => put('markdb')", "markdb"),
    "poll": ("", "setInterval(() => get('/a.json?poll=' + Date.now()).then(put), 1000)", "markdata"),
    "clock": ("<p id=t></p>", "put('markclock'); setInterval(() => t.textContent = Date.now(), 100)", "markclock"),
    "alert": ("", "alert(1); confirm(2); put('markalert')", "markalert"),
    "goes": ("", "location.replace('/alert')", "markalert"),
    "leaves": ("", "put('markstays'); location.replace('http://elsewhere.test/')", "markstays"),
    "reloads": ("", "put('markonce'); location.reload()", "markonce"),
    "redirected": ("", "get('/old.json').then(put)", "markdata"),
    "scroll": (LIST, FEED % 5 + ON_SCROLL, "post0-0x post4-9x"),
    "observer": (
        LIST,
        FEED % 5 + "new IntersectionObserver(all => all[0].isIntersecting && more()).observe(end)",
        "post4-9x",
    ),
    "button": (LIST + "<button id=b>Load more</button>", FEED % 5 + "b.onclick = more", "post4-9x"),
    "button-away": (
        "<button id=b>View more</button>",
        "put('markhere'); b.onclick = () => { history.pushState(0, '', '/alert'); document.body.innerHTML = 'gone' }",
        "markhere",
    ),
    "shadow": (
        "<div id=a>slotted</div><div id=c></div>",
        "a.attachShadow({mode: 'open'}).innerHTML = '<p>markopen <slot></slot></p>';"
        "c.attachShadow({mode: 'closed'}).innerHTML = '<p>markclosed</p>'",
        "markopen slotted markclosed",
    ),
    "messages": (
        "",
        "put('markmessages'); const {port1, port2} = new MessageChannel;"
        "port1.onmessage = () => port2.postMessage(0); port2.postMessage(0)",
        "markmessages",
    ),
    "text": ("", r"put('h\u00e9ron \u9dfa \ud800')", "héron 鷺"),
}


def site_of(pages, **more):
    routes = {"/": page(*pages), "/robots.txt": ROBOTS, "/a.json": data("markdata"), **pages, **more}
    return lambda hit: feed(hit) if hit.target.startswith("/feed") else routes.get(hit.target.partition("?")[0])


@NEEDS_APPS
def test_each_habit_gives_its_words(serve, softstep):
    files = {
        "/jquery.js": code((APPS / "node_modules/jquery/dist/jquery.min.js").read_text()),
        "/lodash.js": code((APPS / "node_modules/lodash/lodash.min.js").read_text()),
        "/w.js": code("fetch('/a.json').then(got => got.json()).then(postMessage)"),
        "/old.json": redirect("/a.json"),
    }
    site = serve(site_of({f"/{name}": scripted(js, body, name) for name, (body, js, _) in HABITS.items()}, **files))
    softstep.crawl(site.url(), *AUTO, "--delay", "0.1", timeout=300)
    found = texts(softstep, site)
    lacking = {
        name: found[f"/{name}"]
        for name, (*_, words) in HABITS.items()
        if set(words.split()) - set(found[f"/{name}"].split())
    }
    assert lacking == {} and found.keys() == {"/", *(f"/{name}" for name in HABITS)}
    assert site.repeats() == {} and min(site.host_gaps()) >= 0.1 and warnings(softstep) == {}
    assert len([target for target in site.targets() if "poll" in target]) < 12


def test_a_loop_a_hog_and_an_endless_feed_each_end_and_keep_what_they_had(serve, softstep):
    bad = {
        "/loop": (scripted("put('markkept'); setInterval(() => { for (;;); }); for (;;);"), "time limit"),
        "/heap": (
            scripted("put('markkept'); for (window.a = []; ; ) a.push(new Array(1e6).fill(1.5))"),
            "memory limit",
        ),
        "/buffers": (
            scripted("put('markkept'); for (window.a = []; ; ) a.push(new Uint8Array(5e7).fill(1))"),
            "memory limit",
        ),
        "/endless": (scripted("put('markkept');" + FEED % 10**6 + ON_SCROLL, LIST), "scrolls"),
        "/greedy": (
            scripted("put('markkept'); (function f(n) { get('/a.json?' + n).then(() => f(n + 1)) })(0)"),
            "500 requests",
        ),
    }
    good = {f"/good{n}": scripted(f"get('/a.json').then(text => put(text + ' good{n}x'))") for n in range(6)}
    site = serve(site_of({"/good0": good["/good0"], **{path: html for path, (html, _) in bad.items()}, **good}))
    softstep.crawl(site.url(), *AUTO, timeout=400)
    found = texts(softstep, site)
    assert [found[f"/good{n}"] for n in range(6)] == [f"markdata good{n}x" for n in range(6)]
    for path, (_, limit) in bad.items():
        assert "markkept" in found[path] and limit in softstep.json("why", site.url(path))["detail"], path
    assert "post9-9x" in found["/endless"] and warnings(softstep)["render_cut"]["count"] == len(bad)
    assert site.repeats() == {} and len(site.log) < 600
    assert_no_browser_is_left()


def test_a_page_too_large_is_cut(serve, softstep):
    site = serve({"/": scripted("for (let n = 0; n < 9000; n++) put('word ' + n)")})
    softstep.crawl(site.url(), *AUTO, "--max-size", "20kB")
    (row,) = softstep.export("--fields", "bytes,truncated,text")
    assert (row["bytes"], row["truncated"]) == (20_000, True) and "word 100" in row["text"]
    assert "--max-size" in warnings(softstep)["render_cut"]["message"]


@pytest.mark.parametrize("name", ["chromium-headless-shell", "chromium"])
def test_a_page_finds_nothing_that_an_earlier_one_left(serve, softstep, name):
    script = """
    const found = [document.cookie, localStorage.a, sessionStorage.a, window.name, window.left, history.state];
    Promise.all([indexedDB.databases(), caches.keys(), get('/shared.json')]).then(async ([bases, kept]) => {
      put('found:' + [...found, ...bases, ...kept].join('') + ':at:' + began + ':end');
      document.cookie = 'a=cookie'; localStorage.a = 'local'; sessionStorage.a = 'session';
      window.name = 'name'; window.left = 'left'; history.replaceState('state', '');
      indexedDB.open('base'); await caches.open('cache');
      addEventListener('pagehide', () => { localStorage.a = 'late'; fetch('/left', {keepalive: true}) });
      if (location.pathname != '/5') link('/' + (+location.pathname.slice(1) + 1));
    });
    var began = Date.now()"""
    shared = data("shared", **{"Cache-Control": "max-age=600"})
    site = serve({"/shared.json": shared, **{f"/{n}": scripted(script) for n in range(6)}})
    softstep.crawl(site.url("/0"), *AUTO, "--browser", name)
    rows = softstep.export("--fields", "url,fetched_at")
    for row in rows:
        drawn = softstep.read("cat", softstep.folder, row["url"], "--rendered")
        left, at_ms = re.search(r"<p>found:(.*):at:(\d+):end", drawn).groups()
        assert left == "" and abs(int(at_ms) / 1000 - datetime.fromisoformat(row["fetched_at"]).timestamp()) < 1
    archive = b"".join(gzip.decompress(path.read_bytes()) for path in warc_files(softstep.folder))
    assert len(rows) == len(re.findall(rb"Softstep-Used: .*/shared.json", archive)) == 6
    assert "/left" not in site.targets()


def test_a_page_is_not_done_when_one_placeholder_gives_way_to_another(serve, softstep):
    script = """root.textContent = 'Loading';
    setTimeout(() => root.innerHTML = '<p>Loading</p>', 5000);
    setTimeout(() => get('/a.json').then(put), 7000)"""
    site = serve({"/": scripted(script, "<div id=root></div>"), "/a.json": data("markdrawn")})
    softstep.crawl(site.url(), *AUTO)
    assert "markdrawn" in texts(softstep, site)["/"]
