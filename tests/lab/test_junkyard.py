import gzip
import re
import signal
import socket
import time
from contextlib import closing
from http.client import BadStatusLine, HTTPConnection, IncompleteRead, RemoteDisconnected
from urllib.parse import urljoin, urlsplit

import pytest

from softstep.cli.main import main
from softstep.lab import server
from softstep.lab.junkyard import faults
from softstep.lab.junkyard.faults import Fault
from softstep.lab.junkyard.yard import OTHER_SITES, Plan, Yard
from softstep.lab.server import ADDRESS, Request, Server


def ask(yard, target):
    return yard.answer(Request("GET", "", target, {}))


def links(yard, target):
    """As a client would resolve them, were the junkyard under /junk/."""
    hrefs = re.findall(r"""href=["']([^"']*)""", ask(yard, target).body.decode())
    urls = [urljoin(f"http://a.test/junk{target}", href) for href in hrefs]
    assert all(url.startswith("http://a.test/junk/") for url in urls)
    return [url.removeprefix("http://a.test/junk") for url in urls]


def test_the_tree():
    yard = Yard(Plan(nodes=10))
    assert dict(ask(yard, "/").headers) == {"Location": "./node_0.html"}
    for node, others in {0: [1, 2], 3: [1, 7, 8], 4: [1, 9], 9: [4]}.items():
        assert links(yard, f"/node_{node}.html") == [f"/node_{other}.html" for other in others]
    assert {ask(yard, target).status for target in ("/node_10.html", "/node_01.html", "/robots.txt")} == {404}
    assert [ask(Yard(Plan()), f"/node_{node}.html").status for node in (1_048_578, 1_048_579)] == [200, 404]
    assert len(ask(Yard(Plan(prose=True)), "/node_0.html").body) > len(ask(yard, "/node_0.html").body) + 200


@pytest.mark.parametrize("site", OTHER_SITES)
def test_other_sites_lead_on_and_echo_no_markup(site):
    yard, target = Yard(Plan(site)), "/"
    for _ in range(3):
        target = links(yard, target)[-1]
        assert ask(yard, target).status == 200
    for odd in ("/calendar/2025-02-30", "/shop?%3Cb%3E=1", "/day/<b>x<b>", "/life/<b>", "/<b>/1/2/3/4/"):
        assert b"<b>" not in ask(yard, odd).body
    assert ask(yard, "/shop?" + "'" * 9000).status == 414


def test_faults_spoil_their_share_and_spare_the_entrance():
    yard = Yard(Plan(faults=[Fault("429", 4)]))
    answers = [ask(yard, f"/node_{node}.html") for node in range(1000)]
    assert 200 < sum(each.status == 429 and "Retry-After" in dict(each.headers) for each in answers) < 300
    assert answers == [ask(yard, f"/node_{node}.html") for node in range(1000)]
    yard = Yard(Plan(faults=[Fault("redirect-loop", 1)]))
    assert ask(yard, "/node_0.html").status == 200
    assert ask(yard, "/node_1.html").headers == (("Location", "./node_1.html?loop"),)
    assert ask(yard, "/node_1.html?loop").headers == (("Location", "./node_1.html"),)


def fetch(kind, most=None):
    with (
        Server(Yard(Plan(faults=[Fault(kind, 1)])).answer) as running,
        closing(HTTPConnection(ADDRESS, running.port, timeout=20)) as client,
    ):
        client.request("GET", "/node_1.html")
        with client.getresponse() as response:
            return response.read(most)


def test_faults_on_the_wire(monkeypatch):
    for name, value in {"DRIP_S": 0.02, "STALL_S": 0.05}.items():
        monkeypatch.setattr(faults, name, value)
    errors = {"drop": RemoteDisconnected, "stall": RemoteDisconnected, "cut": IncompleteRead, "garbage": BadStatusLine}
    for kind, error in errors.items():
        with pytest.raises(error):
            fetch(kind)
    began = time.monotonic()
    assert fetch("drip", 5) == b"<!doc"
    assert time.monotonic() - began > 0.09
    assert len(fetch("endless", 20_000_000)) == 20_000_000
    assert len(gzip.decompress(bomb := fetch("gzip-bomb"))) > 500 * len(bomb)


def test_a_silent_client_is_dropped(monkeypatch):
    monkeypatch.setattr(server, "IDLE_S", 0.05)
    with Server(Yard(Plan()).answer) as running, socket.create_connection((ADDRESS, running.port), 20) as client:
        assert client.recv(1) == b""


@pytest.mark.parametrize("proxied", [False, True])
def test_the_command_logs_each_request(softstep, proxied):
    (softstep.cwd / "robots").write_text("User-agent: *\n")
    (log := softstep.cwd / "log").write_text("earlier\n")
    flags = ["--behind-proxy", "--log", log] * proxied
    process = softstep.start("junkyard", "--port", 0, "--robots", "robots", "--delay", "0.05", *flags)
    port, began = urlsplit(process.stderr.readline().split()[1]).port, time.monotonic()
    with socket.create_connection((ADDRESS, port), 20) as client:
        client.sendall(
            b'GET /robots.txt HTTP/1.1\r\nUser-Agent: a"\n\x1b\r\nX-Forwarded-For: 10.0.0.1, 192.0.2.7\r\n\r\n'
            b"GET /node_1.html HTTP/1.1\r\nX-Forwarded-For: a b\r\n\r\nnonsense\r\n\r\n"
        )
        answers = b"".join(iter(lambda: client.recv(4096), b""))
    assert time.monotonic() - began > 0.09
    assert re.search(rb"(?s)User-agent: \*.*Node 1.* 400 ", answers)
    process.send_signal(signal.SIGTERM)
    output, errors = process.communicate(timeout=20)
    earlier, *appended = log.read_text().splitlines()
    assert (earlier, errors) == ("earlier", "")
    lines = appended if proxied else output.splitlines()
    assert [re.sub(r" - - \[\d\d/\w{3}/\d{4}(:\d\d){3} \+0000\]", "", line) for line in lines] == [
        ("192.0.2.7" if proxied else ADDRESS) + r' "GET /robots.txt HTTP/1.1" 200 14 "-" "a\"\x0a\x1b"',
        f'{ADDRESS} "GET /node_1.html HTTP/1.1" 200 {len(ask(Yard(Plan()), "/node_1.html").body)} "-" "-"',
        f'{ADDRESS} "nonsense" 400 - "-" "-"',
    ]


@pytest.mark.parametrize(
    "words", ["--port 70000", "--nodes 0", "--fault 500:0", "--site maze", "--host a_b", "--robots no/a", "--log no/a"]
)
def test_bad_input_is_named(words, capsys, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert main(["junkyard", *words.split()]) == 2
    assert words.split()[1] in capsys.readouterr().err
