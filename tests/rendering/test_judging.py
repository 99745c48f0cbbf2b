"""Which pages get a browser, and is the rendering then the page for hooks, copies and traps?"""

import random
import shutil
import string
from pathlib import Path

import pytest
from scripted import AUTO, NEEDS_BROWSER, code, data, folder, scripted, texts
from web import page

from softstep import Crawler, open_crawl

pytestmark = [*NEEDS_BROWSER, pytest.mark.slow]

PLUGIN = """
def setup(crawler):
    @crawler.on_page()
    def seen(page):
        with open("seen.txt", "a") as file:
            print(page.url, page.rendered, page.text.split()[-1], file=file)
"""


def prose(key, words=150):
    dice = random.Random(key)
    return " ".join("".join(dice.choices(string.ascii_lowercase, k=6)) for _ in range(words))


def counted(tmp_path):
    """A browser that notes each start."""
    path = tmp_path / "browser"
    path.write_text(f'#!/bin/sh\necho >> {tmp_path}/starts\nexec {shutil.which("chromium-headless-shell")} "$@"\n')
    path.chmod(0o755)
    return path


def rendered(softstep, site):
    rows = softstep.export("--fields", "url,rendered")
    return {row["url"].removeprefix(site.url("")) for row in rows if row["rendered"]}


def test_a_site_without_scripts_starts_no_browser_unless_told_always(serve, softstep, tmp_path):
    site = serve({"/": page("/a", text="heron"), "/a": page(text="newt")})
    softstep.crawl(site.url(), *AUTO, "--browser", counted(tmp_path))
    assert not (tmp_path / "starts").exists() and not rendered(softstep, site)
    assert "was not rendered" in softstep("cat", softstep.folder, site.url(), "--rendered", code=2).stderr
    softstep.crawl("--render", "always")
    assert rendered(softstep, site) == {"/", "/a"} and site.repeats() == {}


def test_samples_tell_the_scripted_section_from_the_articles(serve, softstep, tmp_path):
    menu = "<nav>" + "".join(f"<a href=/#c{n}>Category {n}</a> " for n in range(30)) + "</nav>"
    banner = "fetch('/drawn' + location.pathname); put('We use cookies on this site and hope that you do not mind')"
    pages = {f"/{part}/{n}": scripted(banner, f"<p>{prose(part + str(n))}") for part in "abcdefgh" for n in range(5)}
    shop = {f"/shop/{n}": scripted(f"get('/item{n}').then(put)", menu + "<h1>Our shop</h1>") for n in range(20)}
    routes = {"/": page(*pages, *shop), **pages, **shop, **{f"/item{n}": data(f"mark{n}x") for n in range(20)}}
    (tmp_path / "seen.py").write_text(PLUGIN)
    site = serve(routes)
    softstep.crawl(site.url(), *AUTO, "--plugin", "seen.py", timeout=200)
    found = texts(softstep, site)
    assert [n for n in range(20) if f"mark{n}x" not in found[f"/shop/{n}"]] == []
    assert len([target for target in site.targets() if target.startswith("/drawn")]) <= 6
    seen = [line.split() for line in (tmp_path / "seen.txt").read_text().splitlines()]
    assert sorted(url for url, *_ in seen) == sorted(map(site.url, ["/", *pages, *shop]))
    assert [site.url("/shop/3"), "True", "mark3x"] in seen and site.repeats() == {}


def test_pythons_manual_needs_a_few_samples_and_keeps_every_page(serve, softstep, tmp_path):
    manual = Path("/usr/share/doc/python3.11/html")
    if not manual.exists():
        pytest.skip("python3.11-doc is not installed")
    site = serve(folder(manual))
    softstep.crawl(site.url("/index.html"), *AUTO, timeout=300)
    assert len(rendered(softstep, site)) <= 3 and site.repeats() == {}
    assert len([target for target in site.targets() if not target.endswith(".html")]) < 30
    Crawler(tmp_path / "plain", delay=0).run(site.url("/index.html"))
    assert softstep.pages().keys() == {row["url"] for row in open_crawl(tmp_path / "plain").pages()}


def test_copies_and_empty_routes_are_told_by_what_is_drawn(serve, softstep):
    shown = {"/a": prose("a"), "/b": prose("b"), "/again": prose("a"), "/nowhere": ""}
    script = f"const shown = {shown}, at = location.pathname; at == '/' ? Object.keys(shown).map(link) : put(shown[at])"
    site = serve(
        lambda hit: code(script) if hit.target == "/a.js" else scripted("", "<script defer src=/a.js></script>")
    )
    softstep.crawl(site.url(), *AUTO)
    rows = {url.removeprefix(site.url("")): row for url, row in softstep.pages().items()}
    assert {path: row["duplicate_of"] for path, row in rows.items() if row["duplicate_of"]} == {
        "/again": site.url("/a")
    }
    assert {path: row["noise"] for path, row in rows.items() if row["noise"]} == {"/nowhere": "empty"}
    assert softstep.json("status")["duplicates"] == 1


@pytest.mark.parametrize("start", ["/", "/#/"])
def test_a_drawn_calendar_is_parked_and_a_drawn_book_is_not(serve, softstep, start):
    script = f"""const [, part, n] = location.href.match(/(calendar|book)\\/(\\d+)/) ?? [];
    if (!part) ['calendar/1', 'book/1'].forEach(path => link('{start}' + path));
    if (part == 'calendar') put('No events in the month of ' + new Date(2020, n).toDateString());
    if (part == 'book') get('/chapter' + n).then(put);
    if (part == 'calendar' || n < 60) link(`{start}${{part}}/${{+n + 1}}`)"""
    site = serve(lambda hit: data(prose(hit.target)) if "chapter" in hit.target else scripted(script))
    softstep.crawl(site.url(), *AUTO, "--max-pages", 500, timeout=600)
    found, status = texts(softstep, site), softstep.json("status")
    assert prose("/chapter60") in found[f"{start}book/60"]
    assert (status["state"], bool(status["parked"])) == ("finished", True) and status["fetched"] < 300
