"""Whom the fetcher trusts, and where a body over TLS ends."""

import os
import socket
import struct
import threading

import pytest
from authorities import Certificate
from web import Answer

from softstep.model.errors import UsageError
from softstep.model.http import Cut, Fault
from softstep.net.roots import Roots
from softstep.settings.table import read_settings

OK = b"HTTP/1.1 200 OK\r\n"
ENDINGS = {
    "no framing": (OK + b"\r\nabc", None),
    "HTTP/1.0": (b"HTTP/1.0 200 OK\r\n\r\nabc", None),
    "its whole length": (OK + b"Content-Length: 3\r\n\r\nabc", None),
    "short of its length": (OK + b"Content-Length: 4\r\n\r\nabc", Cut.DISCONNECT),
    "no last chunk": (OK + b"Transfer-Encoding: Chunked\r\n\r\n3\r\nabc\r\n", Cut.DISCONNECT),
}


@pytest.mark.parametrize(("raw", "cut"), ENDINGS.values(), ids=list(ENDINGS))
def test_a_connection_that_ends_without_close_notify(serve, client, root, raw, cut):
    site = serve({"/": Answer(raw=raw)}, tls=root.for_site().context())
    reply = client.once(site.url("/", "site.test"))
    assert (b"".join(reply.payload.chunks()), reply.cut, reply.fault) == (b"abc", cut, cut and Fault.DROPPED)
    assert not reply.mended


def test_half_a_head_is_no_answer(serve, client, root):
    site = serve({"/": Answer(raw=OK + b"Server: a\r\n")}, tls=root.for_site().context())
    reply = client.once(site.url("/", "site.test"))
    assert (reply.head, reply.fault) == (None, Fault.DROPPED)


def test_a_reset_cuts_a_body_without_framing(serve, client, root):
    arrived = threading.Event()

    def then_reset():
        yield b"abc"
        arrived.wait(30)
        site._connections[0].setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    site = serve({"/": Answer(then_reset())}, tls=root.for_site().context())
    assert client.once(site.url("/", "site.test"), wanted=lambda *_: not arrived.set()).cut is Cut.DISCONNECT


TRUSTED = {
    "nothing": ({}, ""),
    "SSL_CERT_FILE": ({"SSL_CERT_FILE": "a/ca.pem"}, "a"),
    "CURL_CA_BUNDLE": ({"CURL_CA_BUNDLE": "a/ca.pem"}, "a"),
    "SSL_CERT_DIR": ({"SSL_CERT_DIR": "a"}, "a"),
    "several folders": ({"SSL_CERT_DIR": "a:missing:b"}, "ab"),
    "a file and a folder": ({"SSL_CERT_FILE": "a/ca.pem", "SSL_CERT_DIR": "b"}, "ab"),
    "a file and its own folder": ({"SSL_CERT_FILE": "a/ca.pem", "SSL_CERT_DIR": "a"}, "a"),
    "curl's comes first": ({"CURL_CA_BUNDLE": "a/ca.pem", "SSL_CERT_FILE": "b/ca.pem", "SSL_CERT_DIR": "b"}, "a"),
    "an empty one is not set": ({"CURL_CA_BUNDLE": "", "SSL_CERT_FILE": "b/ca.pem", "SSL_CERT_DIR": ""}, "b"),
    "--ca-file wins": ({"flag": "a/ca.pem", "CURL_CA_BUNDLE": "missing", "SSL_CERT_DIR": "b"}, "a"),
}


@pytest.mark.parametrize("has_memfd", [True, False])
@pytest.mark.parametrize(("variables", "trusted"), TRUSTED.values(), ids=list(TRUSTED))
def test_the_roots(serve, new_client, tmp_path, monkeypatch, variables, trusted, has_memfd):
    monkeypatch.chdir(tmp_path)
    if not has_memfd:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    sites = {}
    for name in "ab":
        (tmp_path / name).mkdir()
        (root := Certificate(name)).saved(tmp_path / name / "ca.pem")
        sites[name] = serve({"/": "hello"}, tls=root.for_site().context())
    for name in variables.keys() - {"flag"}:
        monkeypatch.setenv(name, variables[name])
    client = new_client(variables.get("flag"))
    assert "".join(name for name, site in sites.items() if client.get(site.url("/", "site.test")).head) == trusted


@pytest.mark.parametrize("name", ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "SSL_CERT_DIR"])
@pytest.mark.parametrize("path", ["missing", "empty", "."])
def test_a_variable_that_names_no_certificate_is_refused(new_client, tmp_path, monkeypatch, name, path):
    (tmp_path / "empty").touch()
    monkeypatch.setenv(name, str(tmp_path / path))
    with pytest.raises(UsageError, match=f"^{name}=.*unset that variable"):
        Roots(None)


FLAWED = {
    "self-signed": lambda root: Certificate("site.test", host="site.test"),
    "an unknown root": lambda root: Certificate("Other").for_site(),
    "expired": lambda root: root.for_site(expired=True),
    "another host's": lambda root: root.for_site(host="else.test"),
}


@pytest.mark.parametrize("make", FLAWED.values(), ids=list(FLAWED))
def test_an_insecure_request_leaves_no_handle_connection_or_session_to_others(serve, client, root, make):
    site = serve(lambda hit: "hello", tls=make(root).context())
    for _ in range(2):
        assert client.once(site.url("/open", "site.test"), insecure=True).status == 200
        for host in ("site.test", "other.test"):
            assert client.get(site.url("/closed", host)).fault is Fault.CERTIFICATE
    assert site.targets() == ["/open", "/open"]
    assert site.log[0].connection == site.log[1].connection


def test_an_insecure_request_does_not_excuse_the_proxy(serve, client):
    proxy = serve({}, tls=Certificate("Other").for_site().context())
    reply = client.once(proxy.url("/", "site.test"), proxy=proxy.url(""), insecure=True)
    assert (reply.fault, reply.mended, proxy.log) == (Fault.CERTIFICATE, False, [])


def test_insecure_hosts_are_spelled_as_in_urls():
    given = ["Site.Test.", "bücher.test", "127.0.0.1", "::1", "[0::1]"]
    assert read_settings({"insecure": given})["insecure"] == (
        *("site.test", "xn--bcher-kva.test", "127.0.0.1", "[::1]", "[::1]"),
    )


@pytest.mark.parametrize("given", ["*", "*.a.test", "https://a.test", "a.test:443", "a.test,b.test", "a@b", "", True])
def test_insecure_takes_one_host(given):
    with pytest.raises(UsageError, match=r"^--insecure"):
        read_settings({"insecure": given})
