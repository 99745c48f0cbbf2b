"""A mirror opens from disk in Chromium with no failed request, and looks as the live site does."""

import io

import browser
import pytest
import scripted
from PIL import Image, ImageChops
from real_sites import serving
from web import Answer

pytestmark = [pytest.mark.slow, pytest.mark.isolated]
LONG = {"timeout": 800}


@pytest.fixture
def tabs():
    """Call it inside the test, which has the namespace with the site."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not browser._chromium():
        pytest.skip("chromium is not on PATH")
    return playwright.sync_playwright


def tour(tabs, start, links, folder):
    """Follows the links with these words. Gives a picture of each page, and the requests that failed or left."""
    folder.mkdir()
    with tabs() as playwright:
        tab = playwright.chromium.launch(executable_path=browser._chromium()).new_page(viewport=browser.DESKTOP)
        tab.set_default_timeout(120_000)
        strays, pictures = [], []
        tab.on("requestfailed", lambda request: strays.append(request.url))
        tab.on("request", lambda request: request.url.startswith((start[:4], "data:")) or strays.append(request.url))
        tab.goto(start)
        for words in links:
            link = tab.get_by_role("link", name=words, exact=True).first
            link.wait_for()
            tab.wait_for_load_state("networkidle")
            address = link.evaluate("link => link.href")
            tab.goto("about:blank")  # or a route would be photographed before it is drawn
            tab.goto(address, wait_until="networkidle")
            pictures.append(Image.open(io.BytesIO(tab.screenshot(path=folder / f"{len(pictures)}.png"))))
        return pictures, strays


def unlike(one, other):
    """The share of pixels that differ."""
    counts = ImageChops.difference(one.convert("L"), other.convert("L")).histogram()
    return sum(counts[16:]) / sum(counts)


def compare(tabs, softstep, url, links):
    live, _ = tour(tabs, url, links, softstep.cwd / "live")
    assert softstep("export", softstep.folder, "--format", "mirror", "-o", "out", **LONG).returncode == 0
    stored, strays = tour(tabs, (softstep.cwd / "out/index.html").as_uri(), links, softstep.cwd / "stored")
    assert strays == []
    assert unlike(live[0], live[-1]) > 0.02
    return max(map(unlike, live, stored))


def test_pythons_manual(softstep, tabs):
    with serving("apache") as apache:
        softstep.crawl(apache.url("/python/"), "--assets", **LONG)
        links = ["Library Reference", "pathlib — Object-oriented filesystem paths", "os.path"]
        assert compare(tabs, softstep, apache.url("/python/"), links) < 0.001


def test_mediawiki(softstep, tabs):
    with serving("mediawiki") as wiki:
        softstep.crawl(wiki.url(), "--assets", **LONG)
        assert compare(tabs, softstep, wiki.url(), ["Category:Group 0", "Abc", "Main page"]) < 0.01


APP = """<!doctype html><title>App</title><link rel=stylesheet href=/app.css><body><script>
const draw = async () => {
  document.body.textContent = '';
  const { words } = await (await fetch('/words.json')).json(), route = location.hash.slice(2) || 'home';
  document.body.innerHTML = `<h1 class=${route}>${words} ${route}</h1><a href="#/one">One</a> <a href="#/two">Two</a>`;
};
addEventListener('hashchange', draw); draw();
</script>"""


@scripted.NEEDS_BROWSER[1]
def test_a_rendered_site_with_hash_routes(softstep, serve, tabs):
    style = Answer("h1{height:300px}.one{background:teal}.two{background:gold}", headers={"Content-Type": "text/css"})
    site = serve({"/": APP, "/app.css": style, "/words.json": scripted.data({"words": "The heron stands at"})})
    softstep.crawl(site.url(), "--render", "always", **LONG)
    assert compare(tabs, softstep, site.url(), ["One", "Two"]) < 0.001
