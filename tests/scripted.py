"""Pages that scripts draw, for `web.Site`. `make test ALL=1` builds the applications in .apps."""

import contextlib
import json
import mimetypes
import os
import shutil
import subprocess
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from evidence import wait_until
from web import Answer, plain

APPS = Path(os.environ.get("APPS", Path(__file__).parents[1] / ".apps"))
NEEDS_BROWSER = [
    pytest.mark.isolated,
    pytest.mark.skipif(not shutil.which("chromium-headless-shell"), reason="chromium-headless-shell is not on PATH"),
]
NEEDS_APPS = pytest.mark.skipif(not (APPS / ".built").exists(), reason="`make .apps/.built` builds the applications")
ROBOTS = plain("User-agent: *\nDisallow: /private/\n")
AUTO = ("--render", "auto")
_HELPERS = (
    "const put = text => document.body.append(Object.assign(document.createElement('p'), {textContent: text})),"
    "link = href => document.body.append(Object.assign(document.createElement('a'), {href, textContent: 'on'})),"
    "get = (...words) => fetch(...words).then(got => got.json());"
)


def scripted(script, body="", title="App"):
    """Its script may call `put(text)`, `link(href)` and `get(url)`."""
    return f"<!doctype html><title>{title}</title><body>{body}<script>{_HELPERS}{script}</script>"


def data(value, **headers):
    return Answer(json.dumps(value), headers={"Content-Type": "application/json", **headers})


def code(script):
    return Answer(script, headers={"Content-Type": "text/javascript"})


def feed(hit):
    """/feed?page=N&last=M has ten posts on each page before the last."""
    query = {name: int(value) for name, (value,) in parse_qs(urlsplit(hit.target).query).items()}
    return data([f"post{query['page']}-{n}x" for n in range(10)] if query["page"] < query["last"] else [])


def folder(root):
    """As hosts of such applications do, it answers an unknown route with index.html."""

    def answer(hit):
        path = root / urlsplit(hit.target).path.lstrip("/")
        path = path if "." in path.name else root / "index.html"
        if hit.target == "/robots.txt":
            return ROBOTS
        kind = mimetypes.guess_type(path.name)[0] or "text/plain"
        return Answer(path.read_bytes(), headers={"Content-Type": kind}) if path.is_file() else None

    return answer


@contextlib.contextmanager
def next_js(port=8100):
    """Gives routes that pass each request on to Next.js's own server."""

    def answer(hit):
        with contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request(hit.method, hit.target, headers=hit.headers)
            got = connection.getresponse()
            own = ("transfer-encoding", "content-length", "connection", "keep-alive")
            return Answer(got.read(), got.status, [pair for pair in got.getheaders() if pair[0].lower() not in own])

    words = ["node", APPS / "node_modules/.bin/next", "start", "-H", "127.0.0.1", "-p", str(port)]
    environment = {**os.environ, "NEXT_TELEMETRY_DISABLED": "1"}
    with subprocess.Popen(words, cwd=APPS / "next", env=environment, stdout=subprocess.PIPE) as server:
        try:
            assert any(b"Ready" in line for line in server.stdout)
            yield answer
        finally:
            server.kill()


def texts(softstep, site, *words):
    """Of each page, by what follows the site's address."""
    rows = softstep.export("--fields", "url,text", *words)
    return {row["url"].removeprefix(site.url("")): row["text"] or "" for row in rows}


def warnings(softstep):
    return {each["kind"]: each for each in softstep.json("status")["warnings"]}


def browsers():
    """The ids of the processes that run one. An isolated test sees only its own."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if b"chromium" in path.read_bytes().partition(b" --")[0].partition(b"\0")[0]:
                found.append(int(path.parent.name))
    return found


def assert_no_browser_is_left():
    wait_until(lambda: not browsers(), timeout_s=20)
