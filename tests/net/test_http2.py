"""An origin whose HTTP/2 fails is asked over HTTP/1.1."""

from contextlib import ExitStack, closing

import pytest
from http2 import FLAWS, HANGING_UP, Http2Site, answering
from nginx import Nginx
from proxy import Proxy
from web import Answer

from softstep.net import quirks


@pytest.fixture
def start(root):
    def start(answer, routes=lambda hit: "over 1.1"):
        return stack.enter_context(closing(Http2Site(routes, root.for_site().context(), answer)))

    with ExitStack() as stack:
        yield start


def url(site, target="/"):
    return site.url(target, "site.test")


def body(reply):
    return b"".join(reply.payload.chunks())


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_costs_one_request_and_the_fetcher_adds_none(start, client, flaw):
    site = start(FLAWS[flaw])
    assert client.once(url(site)).mended
    assert (site.accepted, site.log) == (1, [])
    assert [body(client.once(url(site, target))) for target in ("/", "/a")] == [b"over 1.1"] * 2
    assert (site.accepted, site.streams, site.targets()) == (2, ["/"], ["/", "/a"])


@pytest.mark.parametrize("flaw", ["Upgrade", "a reset with HTTP_1_1_REQUIRED", "GOAWAY with HTTP_1_1_REQUIRED"])
def test_a_flaw_on_a_kept_connection(start, client, flaw):
    site = start(answering())
    assert body(client.once(url(site))) == b"over h2"
    site.answer = FLAWS[flaw]
    assert body(client.get(url(site, "/a"))) == b"over 1.1"
    assert len(site.streams) + len(site.log) == len(client.replies)


@pytest.mark.parametrize("flaw", ["Upgrade", "a reset with HTTP_1_1_REQUIRED"])
def test_through_a_proxy(start, client, flaw):
    site = start(FLAWS[flaw])
    with Proxy(site) as proxy:
        assert body(client.get(url(site), proxy=proxy.url())) == b"over 1.1"
    assert len(proxy.log) == 2


def test_after_a_connection_ends_without_an_answer_the_usual_retry_goes_over_http1(start, client):
    site = start(HANGING_UP)
    assert not client.once(url(site)).mended
    assert body(client.once(url(site))) == b"over 1.1"


def test_a_server_that_drops_every_request_earns_no_more_of_them(start, client):
    site = start(HANGING_UP, lambda hit: Answer(raw=b""))
    assert not any(client.once(url(site)).mended for _ in range(4))


def test_other_origins_keep_http2(start, client):
    flawed, sound = start(FLAWS["Upgrade"]), start(answering())
    assert [body(client.get(url(site))) for site in (sound, flawed, sound)] == [b"over h2", b"over 1.1", b"over h2"]


def test_all_that_were_in_flight_are_asked_again(start, client):
    site = start(FLAWS["Keep-Alive"])
    assert all(reply.mended for reply in client.together([url(site, f"/{n}") for n in range(4)]))


def test_a_server_that_speaks_only_http2_gets_it_back(start, client):
    site = start(FLAWS["a reset in the body"], lambda hit: Answer(raw=b""))
    assert client.once(url(site)).mended
    site.answer = answering()
    assert body(client.get(url(site))) == b"over h2"


def test_a_server_that_fails_in_both_versions_is_mended_only_so_often(start, client):
    site = start(FLAWS["Upgrade"], lambda hit: Answer(raw=b""))
    assert [client.once(url(site)).mended for _ in range(8)] == [True] * 3 + [False] * 5


def test_once_http1_has_answered_its_failures_are_ordinary(start, client):
    site = start(FLAWS["Upgrade"], {"/": "fine", "/drop": Answer(raw=b"")})
    client.get(url(site))
    assert not any(client.once(url(site, "/drop")).mended for _ in range(2))
    assert site.streams == ["/"]


def test_a_body_that_we_cut_is_no_flaw(start, client):
    site = start(answering())
    assert not client.once(url(site), wanted=lambda *_: False).mended
    assert body(client.once(url(site))) == b"over h2"


def test_the_origin_that_was_not_asked_for_longest_is_forgotten(start, client, monkeypatch):
    monkeypatch.setattr(quirks, "MAX_ORIGINS", 2)
    a, b, c = (start(FLAWS["Upgrade"]) for _ in range(3))
    assert [client.once(url(site)).mended for site in (a, b, a, c, a, b)] == [True, True, False, True, False, True]


def test_nginx_with_an_upgrade_header(tmp_path, new_client):
    with Nginx(tmp_path, {"index.html": "hello"}, directives="add_header Upgrade h2,h2c;") as site:
        assert body(new_client(str(site.ca_file)).get(site.url())) == b"hello"
    assert [line.protocol for line in site.log] == ["HTTP/2.0", "HTTP/1.1"]
