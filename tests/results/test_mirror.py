"""`export --format mirror`, judged by following its links on disk."""

import os
import re
import unicodedata
from datetime import UTC, datetime
from urllib.parse import quote, unquote, urlsplit

import damage
import pytest
import turbohtml
from web import Answer, page, plain, redirect

from softstep import Crawler, UsageError, open_crawl


def typed(body, kind):
    return Answer(body, headers={"Content-Type": kind})


def tree(path):
    return turbohtml.parse(path.read_bytes())


def target(path, reference):
    """The file that a relative reference leads to, or else the reference."""
    parts = urlsplit(reference)
    return reference if parts.scheme else (path.parent / unquote(parts.path)).resolve(strict=True)


def targets(path, selector="a", name="href"):
    return [target(path, each.attr(name)) for each in tree(path).select(selector)]


def mirrored(crawl, place, **options):
    """Gives the site's first page."""
    open_crawl(crawl).export(place, format="mirror", **options)
    (home,) = targets(place / "index.html")
    return home


def files(place):
    return {str(path.relative_to(place)): path.read_bytes() for path in place.rglob("*") if path.is_file()}


def test_what_is_stored_is_relative_and_the_rest_absolute(serve, softstep):
    home = """<link rel=stylesheet href="/load.php?only=styles" integrity="sha256-x" crossorigin>
        <script src="/load.php?only=scripts"></script><script src=/app.js></script><img srcset="/dot 2x">
        <a href="/old#part">1</a><a href=/missing>2</a><a href="//else.test/x#y">3</a><a href=/loop>4</a>
        <a href=/big.pdf>5</a><form action=/></form>"""
    routes = {
        "/": home,
        "/old": redirect("/d/new"),
        "/loop": redirect("/loop"),
        "/d/new": typed(page("/", text="цапля").encode("koi8-r"), "text/html; charset=koi8-r"),
        "/load.php?only=styles": typed("@import 'd/more';", "text/css"),
        "/load.php?only=scripts": typed('more("/load.php")', "text/javascript"),
        "/app.js": typed("say('ж')".encode("koi8-r"), "text/javascript; charset=koi8-r"),
        "/d/more": typed("p{background:url(../dot)}", "text/css"),
        "/dot": typed(b"RIFF....WEBP", "image/webp"),
    }
    site = serve(routes)
    softstep.crawl(site.url(), "--assets")
    asked = len(site.log)
    assert softstep("export", softstep.folder, "--format", "mirror", "-o", "out").stderr == ""
    (home,) = targets(softstep.cwd / "out/index.html")
    new, *others = targets(home)
    assert others == [site.url("/missing"), "http://else.test/x#y", site.url("/loop"), site.url("/big.pdf")]
    assert 'href="d/new.html#part"' in home.read_text() and targets(home, "form", "action") == [site.url()]
    assert "цапля" in tree(new).text and targets(new) == [home]
    (sheet,), (script,) = targets(home, "link"), targets(home, "script[src]", "src")
    more = target(sheet, re.search('"(.*)"', sheet.read_text())[1])
    dot = target(more, re.search('"(.*)"', more.read_text())[1])
    assert [path.suffix for path in (sheet, more, dot)] == [".css", ".css", ".webp"]
    assert dot.read_bytes() == b"RIFF....WEBP" and 'srcset="dot.webp 2x"' in home.read_text()
    assert script.read_bytes() == "say('ж')".encode("utf-8-sig")
    assert "integrity" not in home.read_text() and len(site.log) == asked


def test_an_alias_leads_to_the_page_that_was_fetched_in_its_place(serve, tmp_path):
    def route(hit):
        if hit.host == "old.test":
            return redirect(site.url(hit.target, "new.test"), 301)
        links = [site.url(f"/p{n}", "old.test") for n in range(20)] if hit.target == "/" else []
        return page(*links, title=hit.target) if hit.target != "/robots.txt" else None

    site = serve(route)
    Crawler(tmp_path / "c", delay=0, scope="web", resolve=["*.test=127.0.0.1"]).run(site.url(host="new.test"))
    assert "alias" in open_crawl(tmp_path / "c").status().skipped
    titles = [tree(each).select_one("title").text for each in targets(mirrored(tmp_path / "c", tmp_path / "out"))]
    assert titles == [f"/p{n}" for n in range(20)]


AWKWARD = [
    *("/a", "/a/", "/a/b", "/a.html", "/a.html/b", "/A", "/A/b", "/a?x=1", "/a?x=2", "/a?X=1", "/index.html", "/index"),
    *(
        "/con",
        "/NUL.html",
        "/com1/x",
        "/dot./x",
        "/sp%20/x",
        "/a:b",
        "/a%3Fb",
        "/a*b",
        "/a%00b",
        "/a%FF",
        "/a%FE",
        "//x",
    ),
    *(
        "/..%2F..%2Fout",
        "/%2E%2E%2Fx/y",
        "/..%5C..%5Cx",
        "/.git/config",
        "/%25",
        "/a%23b",
        "/-rf",
        "/page.php",
        "/x.png",
    ),
    *(quote(each) for each in ("/é", "/e\u0301", "/É", "/ß", "/ss", "/ı", "/i", "/" + "語" * 150, "/" + "語" * 151)),
    *("/" + "x" * 300, "/" + "x" * 301, "/" + "/".join(letter * 100 for letter in "abcdef")),
]


def test_no_name_collides_or_leaves_the_folder(serve, tmp_path):
    site = serve(lambda hit: page(*map(site.url, AWKWARD), title=hit.target) if hit.target != "/robots.txt" else None)
    Crawler(tmp_path / "c", delay=0, traps="off", types=["all"]).run(site.url())
    out = tmp_path / "deep/out"
    found = targets(mirrored(tmp_path / "c", out))
    assert [tree(each).select_one("title").text for each in found] == AWKWARD
    assert all(each.is_relative_to(out) and each.suffix == ".html" for each in found)
    names = [str(path.relative_to(out)) for path in out.rglob("*")]
    assert len({unicodedata.normalize("NFD", name).upper().casefold() for name in names}) == len(names)
    assert max(len(name.encode()) for name in names) <= 200
    refused = r'[<>:"\\|?*\x00-\x1f]|[. ](/|$)|(^|/)(\.|(con|nul|com1)(\.|/|$))'
    assert not [name for name in names if re.search(refused, name, re.IGNORECASE)]
    assert os.listdir(out.parent) == ["out"]
    first = files(out)
    mirrored(tmp_path / "c", out)
    assert files(out) == first


ENDINGS = {
    "/photo.JPEG": ("image/jpeg", "photo.JPEG"),
    "/photo.png": ("image/jpeg", "photo.png.jpg"),
    "/font": ("font/woff2", "font.woff2"),
    "/font.ttf": ("application/x-font-ttf", "font.ttf"),
    "/code.py": ("text/plain", "code.py.txt"),
    "/upload.html": ("application/x-unknown", "upload.html.bin"),
}


def test_an_ending_suits_the_type(serve, tmp_path):
    site = serve({"/": page(*ENDINGS)} | {name: typed(name, kind) for name, (kind, _) in ENDINGS.items()})
    Crawler(tmp_path / "c", delay=0, types=["all"]).run(site.url())
    found = targets(mirrored(tmp_path / "c", tmp_path / "out"))
    assert {each.read_text(): each.name for each in found} == {path: name for path, (_, name) in ENDINGS.items()}


def test_a_symbolic_link_in_the_folder_is_not_followed(serve, tmp_path):
    Crawler(tmp_path / "c", delay=0).run(serve({"/": page("/d/a"), "/d/a": page()}).url())
    home, outside = mirrored(tmp_path / "c", tmp_path / "out"), tmp_path / "outside"
    first = files(tmp_path / "out")
    (home.parent / "d").rename(outside)
    (outside / "a.html").write_text("mine")
    (home.parent / "d").symlink_to(outside)
    home.unlink()
    home.symlink_to(outside / "a.html")
    mirrored(tmp_path / "c", tmp_path / "out")
    assert (files(outside), files(tmp_path / "out")) == ({"a.html": b"mine"}, first)


def test_a_crawl_that_is_named_after_its_site_is_not_written_into(serve, tmp_path):
    site = serve({"/": page()})
    Crawler(crawl := tmp_path / f"127.0.0.1_{site.port}", delay=0).run(site.url())
    with pytest.raises(UsageError, match="among the crawl's own files"):
        mirrored(crawl, tmp_path)


def test_a_past_date_has_the_pages_and_styles_of_that_date(serve, softstep, tmp_path):
    def home(text):
        return "<link rel=stylesheet href=s.css>" + page("/gone", "/new", "/down", text=text)

    routes = {
        "/": [home("heron"), home("egret")],
        "/s.css": [typed("p{color:red}", "text/css"), typed("p{color:blue}", "text/css")],
        "/gone": [page(text="once"), Answer(status=404)],
        "/new": [Answer(status=404), page(text="now")],
        "/down": [page(text="kept"), Answer(status=403)],
    }
    site = serve(routes)
    softstep.crawl(site.url(), "--assets")
    between, first = datetime.now(UTC), softstep.pages()[site.url()]["fetched_at"]
    softstep("recrawl", softstep.folder, "--all")

    def seen(**options):
        start = mirrored(softstep.folder, tmp_path / "out", **options)
        links = [each if isinstance(each, str) else tree(each).text for each in targets(start)]
        return tree(start).select_one("p").text, targets(start, "link")[0].read_text(), links

    assert seen() == ("egret", "p{color:blue}", [site.url("/gone"), "now", "kept"])
    assert seen(at=between) == ("heron", "p{color:red}", ["once", site.url("/new"), "kept"])
    assert seen(at=first)[:2] == ("heron", "p{color:red}")
    said = softstep("export", softstep.folder, "--format", "mirror", "-o", "no", "--at", "2001-01-01", code=2).stderr
    assert "no page as of 2001-01-01" in said and not (tmp_path / "no").exists()


def test_a_crawl_without_assets_is_told_how_to_get_them(serve, softstep):
    site = serve({"/": "<img src=a.png>", "/a.png": typed(b"png", "image/png")})
    softstep.crawl(site.url())
    said = softstep("export", softstep.folder, "--format", "mirror", "-o", "out").stderr
    assert targets(*targets(softstep.cwd / "out/index.html"), "img", "src") == [site.url("/a.png")]
    softstep(*re.search("run softstep (.*) and export again", said)[1].split())
    assert softstep("export", softstep.folder, "--format", "mirror", "-o", "out").stderr == ""
    assert targets(*targets(softstep.cwd / "out/index.html"), "img", "src")[0].read_bytes() == b"png"


def test_several_seeds_are_listed(serve, tmp_path):
    site = serve({"/a/": redirect("/a/x"), "/a/x": page(text="one"), "/b/": plain("two")})
    Crawler(tmp_path / "c", delay=0, types=["all"]).run(site.url("/a/"), site.url("/b/"))
    steps = []
    assert (
        open_crawl(tmp_path / "c").export(tmp_path / "out", format="mirror", progress=lambda *x: steps.append(x)) == 2
    )
    assert sorted(tree(each).text for each in targets(tmp_path / "out/index.html")) == ["one", "two"]
    assert "refresh" not in (tmp_path / "out/index.html").read_text() and steps[-1][0] == steps[-1][1]


def test_a_lost_page_is_reported_and_its_link_is_absolute(serve, softstep):
    site = serve({"/": page("/a"), "/a": page(text=damage.words(1, 3000))})
    softstep.crawl(site.url(), "--no-sitemaps")
    (warc,) = (softstep.folder / "warc").iterdir()
    os.truncate(warc, warc.stat().st_size - 3000)
    said = softstep("export", softstep.folder, "--format", "mirror", "-o", "out").stderr
    assert "The archive is damaged, so the export leaves out 1 page" in said and "softstep repair" in said
    assert targets(*targets(softstep.cwd / "out/index.html")) == [site.url("/a")]


WRONG = {
    "name their folder": "--format mirror",
    "whole site": "--format mirror -o out --clean",
    "is for pages": "links --format mirror -o out",
    "--sync is for": "--format mirror -o out --sync",
    "--at is for a mirror": "--at 2030-01-01",
    "expected a date": "--format mirror -o out --at noon",
}


def test_wrong_usage_writes_nothing(serve, softstep):
    softstep.crawl(serve({"/": page()}).url())
    for message, words in WRONG.items():
        assert message in softstep("export", softstep.folder, *words.split(), code=2).stderr
    assert not (softstep.cwd / "out").exists()
