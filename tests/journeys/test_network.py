"""How does a request reach its server? Over HTTP/2, IPv6, a host's other addresses, or a proxy."""

import gzip
import os
import socket
import ssl
from contextlib import ExitStack
from itertools import pairwise

import pytest
import trustme
from evidence import TEST_NAMES, assert_sound, records, star, warc_files
from names import Name, NameServer
from nginx import Nginx
from proxy import Proxy
from traces import holding, traces
from web import Answer, page, plain, redirect

FILES = {"index.html": page(*(f"/{n}.html" for n in range(6)))} | {f"{n}.html": page(title=n) for n in range(6)}
TARGETS = ["/robots.txt", "/", *(f"/{n}.html" for n in range(6))]


def test_http2_is_used_on_one_connection(tmp_path, softstep):
    with Nginx(tmp_path, FILES) as site:
        softstep.crawl(site.url(), *site.flags)
    assert [line.target for line in site.log] == TARGETS
    assert {(line.protocol, line.connection) for line in site.log} == {("HTTP/2.0", site.log[0].connection)}
    assert softstep.pages()[site.url("/5.html")]["title"] == "5"
    assert {each.fields["WARC-Protocol"] for each in records(softstep.folder) if each.type == "response"} == {"h2"}
    assert_sound(softstep)


def test_a_server_that_retires_http2_connections_costs_no_page_and_no_retry(tmp_path, softstep):
    with Nginx(tmp_path, FILES, directives="keepalive_requests 3;") as site:
        softstep.crawl(site.url(), *site.flags, "--retries", 0)
    assert [line.target for line in site.log] == TARGETS
    assert len({line.connection for line in site.log}) == 3


def test_a_body_cut_short_over_http2_spoils_no_other(tmp_path, softstep):
    with Nginx(tmp_path, FILES | {"0.html": page(text=os.urandom(1_000_000).hex())}) as site:
        softstep.crawl(site.url(), *site.flags, "--max-size", "50KB", "--retries", 0)
    pages = softstep.pages()
    assert [row["status"] for row in pages.values()] == [200] * 7
    assert [url for url, row in pages.items() if row["truncated"]] == [site.url("/0.html")]


@pytest.fixture
def ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")


@pytest.fixture
def dead():
    """Holds a port on an address, where connections are then refused, or with `silent` never answered."""

    def hold(address, port, silent=False):
        held = stack.enter_context(socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET))
        held.bind((address, port))
        if silent:  # one connection fills the backlog
            held.listen(0)
            stack.enter_context(socket.create_connection((address, port), timeout=30))

    with ExitStack() as stack:
        yield hold


@pytest.mark.parametrize("host", ["[::1]", "six.test"])
def test_ipv6(ipv6, serve, softstep, host):
    site = serve(star(2), addresses=("::1",))
    softstep.crawl(site.url("/", host), "--resolve", "six.test=::1")
    assert site.targets(host) == ["/", "/0", "/1"]
    assert {row["ip"] for row in softstep.export()} == {"::1"}


DEAD = {
    "IPv6 refuses": (["::1"], False),
    "IPv6 is silent": (["::1"], True),
    "the first refuses": (["127.0.0.2"], False),
    "the first is silent": (["127.0.0.2"], True),
    "three of four refuse": (["127.0.0.2", "127.0.0.3", "127.0.0.4"], False),
}


@pytest.mark.parametrize(("addresses", "silent"), DEAD.values(), ids=list(DEAD))
def test_a_hosts_other_address_takes_over(request, serve, dead, softstep, addresses, silent):
    if "::1" in addresses:
        request.getfixturevalue("ipv6")
    site = serve(star(3), addresses=("127.0.0.9",))
    for address in addresses:
        dead(address, site.port, silent)
    softstep.crawl(site.url("/", "site.test"), f"--resolve=site.test={','.join(addresses)},127.0.0.9", "--timeout", 3)
    assert [hit.target for hit in site.log] == ["/robots.txt", "/", "/0", "/1", "/2"]
    assert {(row["status"], row["ip"]) for row in softstep.export()} == {(200, "127.0.0.9")}


def test_headers_are_sent_as_given_and_replace_our_own(serve, softstep):
    site = serve({"/": page("/a")})
    softstep.crawl(site.url(), "--header", "Accept-Language:de, en;q=0.5", "--header", "accept: text/html")
    sent = [(hit.headers["accept-language"], hit.headers["accept"]) for hit in site.log]
    assert sent == [("de, en;q=0.5", "text/html")] * 3
    archive = b"".join(gzip.decompress(path.read_bytes()) for path in warc_files(softstep.folder)).lower()
    assert (archive.count(b"\naccept:"), archive.count(b"\naccept-language:")) == (3, 3)


@pytest.fixture
def names():
    with NameServer({"site.test": Name(), "near.test": Name()}) as server:
        yield server


@pytest.fixture
def start(serve, names, softstep):
    """Starts a site for a scheme. Its `words` crawl it."""

    def start(scheme, routes, host="site.test"):
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(host).configure_cert(context)
        authority.cert_pem.write_to_path(softstep.cwd / "ca.pem")
        site = serve(routes, tls=context if scheme == "https" else None)
        site.words = [site.url("/", host), names.flag, "--ca-file", "ca.pem"]
        return site

    return start


def test_http_goes_through_the_proxy_by_name(start, softstep):
    site = start("http", star(2))
    with Proxy(site) as proxy:
        softstep.crawl(*site.words, "--proxy", proxy.url())
    assert site.targets("site.test") == ["/", "/0", "/1"]
    assert [asked[:2] for asked in proxy.log] == [("GET", site.url(hit.target, "site.test")) for hit in site.log]


def test_https_is_tunnelled_and_the_proxys_answer_is_not_taken_for_the_sites(start, softstep):
    site = start("https", {"/": page("/a"), "/a": Answer(status=410)})
    with Proxy(site) as proxy:
        softstep.crawl(*site.words, "--proxy", proxy.url(), "--header", "Authorization: for-the-site")
    assert [asked[:2] for asked in proxy.log] == [("CONNECT", f"site.test:{site.port}")]
    assert "for-the-site" not in repr(proxy.log) and site.log[-1].headers["authorization"] == "for-the-site"
    assert [(row["status"], row["server"]) for row in softstep.export()] == [(200, None), (410, None)]


def test_http2_through_a_tunnel(tmp_path, softstep):
    with Nginx(tmp_path, FILES) as site, Proxy(site) as proxy:
        softstep.crawl(site.url(), *site.flags, "--proxy", proxy.url())
    assert [(line.target, line.protocol) for line in site.log] == [(target, "HTTP/2.0") for target in TARGETS]
    assert len(proxy.log) == 1


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_name_that_only_the_proxy_can_resolve(start, softstep, scheme):
    site = start(scheme, star(2), "far.test")
    with Proxy(site) as proxy:
        softstep.crawl(*site.words, "--proxy", proxy.url())
    assert site.targets("far.test") == ["/", "/0", "/1"]


VARIABLES = {
    "http_proxy": ("http", "http_proxy", True),
    "https_proxy": ("https", "https_proxy", True),
    "HTTPS_PROXY": ("https", "HTTPS_PROXY", True),
    "all_proxy": ("https", "all_proxy", True),
    "http_proxy is not for https": ("https", "http_proxy", False),
    "https_proxy is not for http": ("http", "https_proxy", False),
}


@pytest.mark.parametrize(("scheme", "name", "used"), VARIABLES.values(), ids=list(VARIABLES))
def test_the_usual_variables(start, softstep, scheme, name, used):
    site = start(scheme, {"/": page()})
    with Proxy(site) as proxy:
        softstep.crawl(*site.words, env={**os.environ, name: proxy.url()})
    assert (site.targets(), bool(proxy.log)) == (["/"], used)


def test_no_proxy_spares_a_domain_but_not_its_look_alikes(serve, softstep):
    """Direct requests come first, so that anything left over from them would show at the proxy."""
    site, hosts = serve({"/": page()}), ["near.test", "sub.near.test", "notnear.test"]
    for host, following in pairwise(hosts):
        site.routes[f"{host}/"] = page(site.url("/", following))
    with Proxy(site) as proxy:
        variables = {**os.environ, "http_proxy": proxy.url(), "no_proxy": "other.test, near.test"}
        softstep.crawl(site.url("/", hosts[0]), TEST_NAMES, "--scope", "web", env=variables)
    assert [site.targets(host) for host in hosts] == [["/"]] * 3
    assert proxy.targets() == [site.url(target, "notnear.test") for target in ("/robots.txt", "/")]


def test_the_flag_outranks_the_variables(start, softstep):
    site = start("http", {"/": page()})
    with Proxy(site) as named, Proxy(site) as usual:
        softstep.crawl(*site.words, "--proxy", named.url(), env={**os.environ, "http_proxy": usual.url()})
    assert (len(named.log), usual.log) == (2, [])


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("source", ["flag", "variable"])
def test_the_proxys_password_goes_to_the_proxy_alone(start, softstep, scheme, source):
    site = start(scheme, star(1))
    with Proxy(site, login="ann:s3cret@1") as proxy:
        url = proxy.url("ann:s3cret%401")
        words, variables = (["--proxy", url], {}) if source == "flag" else ([], {f"{scheme}_proxy": url})
        done = softstep.crawl(*site.words, *words, "--log", "requests.jsonl", env={**os.environ, **variables})
    assert proxy.log and site.targets() == ["/", "/0"]
    assert proxy.token not in repr(site.log)
    assert holding(traces(softstep, done), "s3cret", proxy.token) == []


def test_a_resumed_crawl_never_slips_past_its_proxy(start, softstep):
    site = start("http", star(2))
    with Proxy(site, login="ann:s3cret") as proxy:
        softstep.crawl(*site.words, "--proxy", proxy.url("ann:s3cret"), "--max-pages", 1)
        assert "proxy" in softstep.crawl("--max-pages", "none", code=None).stderr
        assert site.targets() == ["/"]
        softstep.crawl("--max-pages", "none", "--proxy", proxy.url("ann:s3cret"))
    assert site.targets() == ["/", "/0", "/1"]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_refuses_us_is_named_as_the_cause(start, softstep, scheme):
    site = start(scheme, star(1))
    with Proxy(site, login="ann:right") as proxy:
        done = softstep.crawl(*site.words, "--proxy", proxy.url("ann:s3cret"), "--retries", 0, code=1)
    assert site.log == []
    assert "407" in done.stderr and "s3cret" not in done.stderr
    assert [row for row in softstep.export() if row["status"]] == []


def test_a_dead_proxy_is_named_and_not_bypassed(start, dead, softstep):
    site = start("http", star(1))
    dead("127.0.0.2", site.port)
    done = softstep.crawl(*site.words, "--proxy", f"http://127.0.0.2:{site.port}", "--retries", 0, code=1)
    assert site.log == []
    assert "proxy" in done.stderr.replace("--proxy", "")


@pytest.mark.parametrize("host", ["site.test", "far.test"], ids=["a name that we resolve", "one that we cannot"])
def test_manners_hold_through_a_proxy(start, softstep, host):
    routes = {"/robots.txt": plain("User-agent: *\nDisallow: /closed"), "/": page("/a", "/b", "/closed")}
    site = start("http", routes | {"/a": redirect("/closed/too"), "/b": redirect("/c")}, host)
    with Proxy(site) as proxy:
        softstep.crawl(*site.words, "--proxy", proxy.url(), "--delay", 0.2)
    assert [hit.target for hit in site.log] == ["/robots.txt", "/", "/a", "/b", "/c"]
    assert len(proxy.log) == 5 and min(site.host_gaps()) >= 0.2


def test_the_guard_judges_what_it_can_see_behind_a_proxy(start, names, softstep):
    site = start("http", {})
    names.zone["inner.test"] = Name("127.0.0.2")
    site.routes["/"] = page(site.url("/private", "127.0.0.2"), site.url("/private", "inner.test"))
    with Proxy(site) as proxy:
        softstep.crawl(*site.words, "--proxy", proxy.url(), "--scope", "web")
    assert proxy.targets() == [site.url(target, "site.test") for target in ("/robots.txt", "/")]
    assert softstep.json("status")["skipped"] == {"private_address": 2}
