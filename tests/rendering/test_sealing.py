"""A page tries every way out of the browser. Only the crawler's own requests may reach a server."""

import contextlib
import os
import pwd
import re
import shutil
import socket
import subprocess
import sys
import threading
import time

import pytest
from evidence import wait_until
from scripted import AUTO, NEEDS_BROWSER, assert_no_browser_is_left, browsers, code, scripted, texts
from web import Answer, plain

from softstep.browser import program

pytestmark = [*NEEDS_BROWSER, pytest.mark.slow]

TCP, UDP = 8007, 3478
LEAKS = f"""<!doctype html><head><link rel=icon href=/x/favicon.ico><link rel=manifest href=/x/manifest.json>
<link rel=preconnect href="http://127.0.0.1:{TCP}"><link rel=prefetch href=/x/prefetch.js>
<script type=speculationrules>
{{"prefetch": [{{"urls": ["/x/prefetched"]}}], "prerender": [{{"urls": ["/x/prerendered"]}}]}}</script></head>
<body><div id=root></div><img src=/x/picture.png><video src=/x/video.mp4 autoplay muted></video>
<object data=/x/object></object><a id=d download href=/x/download.zip></a><a id=p href=#p ping=/x/ping></a>
<script>
const t = call => {{ try {{ Promise.resolve(call()).catch(() => {{}}) }} catch {{}} }};
t(() => new WebSocket("ws://127.0.0.1:{TCP}/"));
t(() => new WebSocket("ws://localhost:{TCP}/"));
t(() => new WebTransport("https://127.0.0.1:{UDP}/").ready);
t(() => new EventSource("/x/events"));
t(() => navigator.sendBeacon("/x/beacon", "b"));
t(() => fetchLater("/x/later"));
t(() => fetch("/x/post", {{method: "POST", body: "b"}}));
t(() => new Worker("/worker.js"));
t(() => new SharedWorker("/x/shared.js"));
t(() => navigator.serviceWorker.register("/x/service.js"));
t(async () => {{
  const turn = {{urls: "turn:127.0.0.1:{TCP}?transport=tcp", username: "u", credential: "c"}};
  window.peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:127.0.0.1:{UDP}"}}, turn]}});
  peer.createDataChannel("d");
  await peer.setLocalDescription();
}});
t(() => open("/x/popup"));
t(() => open("/x/popup?alone", "_blank", "noopener"));
t(() => p.click());
setTimeout(() => d.click(), 700);
addEventListener("pagehide", () => {{ navigator.sendBeacon("/x/unload"); fetch("/x/last", {{keepalive: true}}) }});
fetch("/slow").then(() => root.append("mark" + "done"));
</script>"""
ROUTES = {
    "/": Answer(LEAKS, headers={"Content-Security-Policy": "img-src 'none'; report-uri /x/report"}),
    "/worker.js": code(f"new WebSocket('ws://127.0.0.1:{TCP}/')"),
    "/slow": plain("", wait_s=3),  # real time, for what does not follow the page's clock
}
# Without these, Chromium itself keeps a page away from loopback, and nothing would be shown.
OPEN_TO_LOOPBACK = [
    "--allow-loopback-in-peer-connection",
    "--disable-features=LocalNetworkAccessChecks,LocalNetworkAccessChecksWebSockets,LocalNetworkAccessChecksWebRTC,"
    "LocalNetworkAccessChecksWebTransport",
]
LAUNCHER = """#!{python}
import os, sys
os.execv({path!r}, [{path!r}, *(word for word in sys.argv[1:] if word not in {left_out!r}), *{more!r}])
"""


@contextlib.contextmanager
def ears():
    """Gives the set of the protocols by which anything has arrived."""
    heard = set()
    with socket.create_server(("127.0.0.1", TCP)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", UDP))
        for name, wait in (("tcp", tcp.accept), ("udp", lambda: udp.recv(1))):
            threading.Thread(target=lambda name=name, wait=wait: (wait(), heard.add(name)), daemon=True).start()
        yield heard


def launcher(path, name, left_out=()):
    path.write_text(
        LAUNCHER.format(python=sys.executable, path=shutil.which(name), left_out=left_out, more=OPEN_TO_LOOPBACK)
    )
    path.chmod(0o755)
    return path


def without_namespaces(tmp_path):
    """As on a machine that forbids them."""
    (tmp_path / "unshare").symlink_to(shutil.which("false"))
    return {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}


@pytest.mark.parametrize("name", ["chromium-headless-shell", "chromium"])
@pytest.mark.parametrize("seal", ["flags", "namespace", "none"])
def test_either_seal_alone_holds_and_the_control_leaks(serve, softstep, tmp_path, name, seal):
    site, path = serve(ROUTES), launcher(tmp_path / "browser", name, () if seal == "flags" else program.SEALING)
    environment = os.environ if seal == "namespace" else without_namespaces(tmp_path)
    with ears() as heard:
        softstep.crawl(site.url(), *AUTO, "--browser", path, "--delay", "0.05", env=environment)
        time.sleep(0.5)
        strays = [hit.target for hit in site.log if "sec-fetch-mode" in hit.headers]
        assert "markdone" in texts(softstep, site)["/"]
        if seal == "none":
            assert heard == {"tcp", "udp"} and strays
        else:
            assert (heard, strays) == (set(), [])
            assert set(site.targets()) <= {"/", "/slow", "/worker.js", "/x/shared.js", "/x/download.zip"}


def test_the_sandbox_is_off_only_for_root(monkeypatch):
    for user, is_off in ((0, True), (pwd.getpwnam("nobody").pw_uid, False)):
        monkeypatch.setattr(os, "geteuid", lambda user=user: user)
        assert ("--no-sandbox" in program.command("chromium", "profile", "agent")) == is_off


def test_a_browser_in_an_endless_loop_does_not_outlive_a_kill(serve, softstep):
    site = serve({"/": scripted("fetch('/ready').then(() => { for (;;); })")})
    process = softstep.start("crawl", site.url(), "-o", softstep.folder, *AUTO, "--delay", "0")
    wait_until(lambda: "/ready" in site.targets(), process)
    time.sleep(1)
    assert browsers()
    process.kill()
    assert_no_browser_is_left()


def test_without_a_browser_it_says_what_to_install(serve, softstep, tmp_path):
    site = serve({"/": scripted("put('markdrawn')")})
    refused = softstep.crawl(site.url(), *AUTO, code=2, env={**os.environ, "PATH": str(tmp_path)})
    assert "apt install chromium-headless-shell" in refused.stderr and not site.log and not softstep.folder.exists()
    assert "no such program" in softstep.crawl(site.url(), *AUTO, "--browser", "/no/where", code=2).stderr
    assert "did not start" in softstep.crawl(site.url(), *AUTO, "--browser", "false", code=1).stderr
    softstep.crawl("--browser", "none")
    assert texts(softstep, site) == {"/": "markdrawn"} and site.repeats() == {}


def test_a_plain_crawl_imports_nothing_of_the_browser(serve, tmp_path):
    words = [sys.executable, "-X", "importtime", "-m", "softstep", "crawl", serve({"/": scripted("")}).url()]
    imported = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert "softstep.crawl.pipeline" in imported
    assert not re.findall(r"softstep\S*(?:browser|render|sampling|needs|conversion|script)", imported)


def test_a_profile_is_removed_once_its_run_is_killed_and_not_before(serve, softstep, tmp_path):
    (folder := tmp_path / "t").mkdir()
    site = serve({"/": scripted("get('/slow')"), "/slow": plain("1", wait_s=60), "/quick": scripted("put('drawn')")})
    environment = {**os.environ, "TMPDIR": str(folder)}
    first = softstep.start("crawl", site.url(), "-o", "first", *AUTO, "--delay", 0, env=environment)
    wait_until(lambda: "/slow" in site.targets(), first)
    (profile,) = folder.glob("softstep-browser-*")
    unseeing = ["unshare", "--pid", "--fork", "--mount-proc"]  # as in another container
    words = softstep.words("crawl", site.url("/quick"), *AUTO, "--delay", 0, "-o")
    subprocess.run([*unseeing, *words, tmp_path / "second"], env=environment, check=True, timeout=90)
    assert (profile / "log").exists()
    first.kill()
    first.wait()
    wait_until(lambda: not browsers())
    subprocess.run([*words, tmp_path / "third"], env=environment, check=True, timeout=90)
    assert not list(folder.glob("softstep-browser-*"))
