"""Does pywb, an independent reader, replay our archive? The site is always gone by the time that it is asked."""

import gzip
import os
import re
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from random import Random
from urllib.parse import urljoin, urlsplit

import pytest
from evidence import TEST_NAMES, records, warc_files
from nginx import Nginx
from web import Answer, redirect

TESTS = Path(__file__).parents[1]
VENV = Path(os.environ.get("REPLAY_VENV", TESTS.parent / ".venv-replay"))
pytestmark = pytest.mark.skipif(
    not (VENV / "bin/wayback").exists(), reason="pywb is not installed; `make test` puts it in .venv-replay"
)

PHOTO, PAPER = (b"\x89PNG\r\n\x1a\n" + Random(seed).randbytes(100_000) for seed in (1, 2))
STYLE = "body { background: url(/paper.png) }"
HOME = """<!doctype html><html><head><meta charset="utf-8"><title>Café</title>
<link rel="stylesheet" href="/style.css"></head><body><img src="/photo.png"><a href="/old">more</a></body></html>"""


class Pywb:
    def __init__(self, port):
        self.port = port

    def get(self, target):
        """The status, type and decoded body at one of pywb's own paths."""
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET", target, headers={"Accept-Encoding": "gzip"})
            answer = connection.getresponse()
            body = answer.read()
        if location := answer.getheader("Location"):
            return self.follow(target, location)
        body = gzip.decompress(body) if answer.getheader("Content-Encoding") == "gzip" else body
        return answer.status, answer.headers.get_content_type(), body

    def follow(self, base, reference):
        """What a browser would load next, which must be in the archive too."""
        url = urlsplit(urljoin(f"http://127.0.0.1:{self.port}{base}", reference))
        assert url.netloc == f"127.0.0.1:{self.port}" and url.path.startswith("/crawl/"), reference
        return self.get(url.path)


@contextmanager
def replay(softstep):
    (home := softstep.cwd / "pywb").mkdir()
    words = [VENV / "bin/python", "-I", TESTS / "replayer.py", *warc_files(softstep.folder)]
    with (home / "stderr").open("w") as log:
        process = subprocess.Popen(words, cwd=home, stdout=subprocess.PIPE, stderr=log)
    with process:
        try:
            port = process.stdout.readline()
            assert port, (home / "stderr").read_text()
            yield Pywb(int(port))
        finally:
            process.kill()
    assert not (outside := home / "outside.log").exists(), outside.read_text()


def assert_replays(pywb, url):
    """As it was captured, and as a browser gets it: by following pywb's rewritten references."""
    assert pywb.get(f"/crawl/id_/{url}") == (200, "text/html", HOME.encode())
    status, _, body = pywb.get(base := f"/crawl/mp_/{url}")
    html = body.decode()
    assert status == 200 and "<title>Café</title>" in html
    assert pywb.follow(base, re.search(r'<img src="([^"]+)"', html)[1]) == (200, "image/png", PHOTO)
    status, media_type, style = pywb.follow(base, re.search(r'href="([^"]+/style\.css)"', html)[1])
    assert (status, media_type) == (200, "text/css")
    assert pywb.follow(base, re.search(r"url\((.+)\)", style.decode())[1]) == (200, "image/png", PAPER)
    assert b"the new page" in pywb.follow(base, re.search(r'<a href="([^"]+)"', html)[1])[2]
    assert pywb.get(f"/crawl/id_/{url}never-captured")[0] == 404


@pytest.mark.parametrize("protocol", ["HTTP/1.1", "HTTP/2.0"])
def test_a_page_from_nginx_replays_with_its_stylesheet_and_images(tmp_path, softstep, protocol):
    files = {"index.html": HOME, "style.css": STYLE, "photo.png": PHOTO, "paper.png": PAPER, "new.html": "the new page"}
    moved = "location = /old { return 301 /new.html; }"
    with Nginx(tmp_path, files, http2=protocol == "HTTP/2.0", directives=moved) as site:
        softstep.crawl(site.url(), *site.flags, "--assets")
    assert {line.protocol for line in site.log} == {protocol}
    assert {line.target for line in site.log if line.gzip_ratio} >= {"/", "/style.css"}
    with replay(softstep) as pywb:
        assert_replays(pywb, site.url())


def chunked_gzip(text, media_type):
    data = gzip.compress(text.encode(), mtime=0)
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n"
    chunks = [data[at : at + 20] for at in range(0, len(data), 20)] + [b""]
    body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)
    return Answer(raw=f"{head}Connection: close\r\n\r\n".encode() + body)


def test_chunked_gzip_answers_and_a_revisit_in_another_file_replay(serve, softstep):
    site = serve(
        {
            "/": chunked_gzip(HOME, "text/html"),
            "/copy/": chunked_gzip(HOME, "text/html"),
            "/style.css": chunked_gzip(STYLE, "text/css"),
            "/photo.png": Answer(PHOTO, headers={"Content-Type": "image/png"}),
            "/paper.png": Answer(PAPER, headers={"Content-Type": "image/png"}),
            "/old": redirect("/new", 301),
            "/new": "the new page",
        }
    )
    home, copy = site.url("/", "site.test"), site.url("/copy/", "site.test")
    softstep.crawl(home, TEST_NAMES, "--assets", "--warc-size", "50KB")
    softstep.crawl(copy)
    site.close()
    stored = {record.url: record for record in records(softstep.folder) if record.type != "request"}
    assert (stored[home].type, stored[copy].type) == ("response", "revisit") and stored[home].file != stored[copy].file
    with replay(softstep) as pywb:
        assert_replays(pywb, home)
        assert_replays(pywb, copy)
