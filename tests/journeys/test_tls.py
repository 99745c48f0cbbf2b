"""Sites that a browser can read though their TLS or HTTP/2 is flawed, and whose certificates are trusted."""

import os
from contextlib import closing

import pytest
from authorities import Certificate, bundle
from evidence import TEST_NAMES, assert_sound, records, star
from http2 import FLAWS, HANGING_UP, Http2Site
from nginx import Nginx
from web import Answer, page

from softstep import Crawler

TARGETS = ["/robots.txt", "/", "/0", "/1"]


@pytest.fixture(autouse=True)
def no_roots_from_the_environment(monkeypatch):
    for name in ("CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def root(tmp_path):
    (root := Certificate("Root")).saved(tmp_path / "ca.pem")
    return root


def crawl(softstep, site, *words, **options):
    return softstep.crawl(site.url("/", "site.test"), TEST_NAMES, *words, **options)


def statuses(softstep):
    return [row["status"] for row in softstep.export()]


@pytest.mark.parametrize("header", ["Upgrade h2,h2c", "Keep-Alive timeout=5"])
def test_http2_with_a_forbidden_header_costs_no_page_and_no_retry(tmp_path, softstep, header):
    files = {"index.html": page("/a.html"), "a.html": page(title="a")}
    with Nginx(tmp_path, files, directives=f"add_header {header} always;") as site:
        softstep.crawl(site.url(), *site.flags, "--retries", 0)
    asked = [("/robots.txt", "HTTP/2.0"), *((target, "HTTP/1.1") for target in ("/robots.txt", "/", "/a.html"))]
    assert [(line.target, line.protocol) for line in site.log] == asked
    assert statuses(softstep) == [200, 200]
    assert_sound(softstep)


def test_a_server_that_requires_http1_is_asked_again_after_its_gap(root, softstep):
    with closing(Http2Site(star(2), root.for_site().context(), FLAWS["a reset with HTTP_1_1_REQUIRED"])) as site:
        crawl(softstep, site, "--ca-file", "ca.pem", "--retries", 0, "--delay", 0.2)
    assert (site.streams, [hit.target for hit in site.log], site.accepted) == (["/robots.txt"], TARGETS, 2)
    assert site.log[0].began - site.last_stream_at >= 0.2


def test_a_server_that_hangs_up_on_http2_costs_a_retry(root, softstep):
    with closing(Http2Site(star(2), root.for_site().context(), HANGING_UP)) as site:
        crawl(softstep, site, "--ca-file", "ca.pem")
    assert [hit.target for hit in site.log] == TARGETS


def test_bodies_that_end_without_close_notify(serve, root, softstep):
    routes = {
        "/robots.txt": Answer([b"User-agent: *\nDisallow: /closed\n"]),
        "/": Answer([page("/short", "/closed").encode()]),
        "/short": Answer(raw=b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 99\r\n\r\n<p>"),
    }
    site = serve(routes, tls=root.for_site().context())
    crawl(softstep, site, "--ca-file", "ca.pem", "--retries", 0)
    assert site.targets() == ["/", "/short"]
    assert [bool(row["truncated"]) for row in softstep.export()] == [False, True]


@pytest.mark.parametrize("name", ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "SSL_CERT_DIR"])
def test_a_variable_names_the_roots(serve, root, softstep, name):
    site = serve(star(2), tls=root.for_site().context())
    crawl(softstep, site, env={**os.environ, name: "." if name == "SSL_CERT_DIR" else "ca.pem"})
    assert statuses(softstep) == [200] * 3


def test_a_variable_that_names_no_file_stops_the_crawl_unless_the_flag_is_given(serve, root, softstep, monkeypatch):
    site = serve(star(2), tls=root.for_site().context())
    monkeypatch.setenv("SSL_CERT_FILE", "missing.pem")
    assert "SSL_CERT_FILE=missing.pem: No such file" in crawl(softstep, site, code=2).stderr
    assert not softstep.folder.exists()
    crawl(softstep, site, "--ca-file", "ca.pem")


def test_insecure_is_for_the_named_hosts_alone(serve, root, softstep):
    site, hosts = serve({"/": page()}, tls=root.for_site().context()), ["b.test", "sub.site.test", "c.test"]
    site.routes["site.test/"] = page(*(site.url("/", host) for host in hosts))
    crawl(softstep, site, "--scope", "web", "--insecure", "Site.Test", "--insecure", "c.test", "--retries", 0)
    assert {hit.host for hit in site.log} == {"site.test", "c.test"}
    answers = [record for record in records(softstep.folder) if record.type in ("response", "revisit")]
    assert answers and all("Softstep-Certificate" in record.fields for record in answers)
    assert "--insecure" in softstep.read("why", softstep.folder, site.url("/", "c.test"))


def test_insecure_in_a_config_file_and_in_python(serve, root, softstep, tmp_path):
    site = serve({"/": page()}, tls=root.for_site().context())
    (tmp_path / "crawl.toml").write_text('insecure = ["site.test"]')
    crawl(softstep, site, "--config", "crawl.toml")
    Crawler(tmp_path / "other.crawl", insecure="127.0.0.1", delay=0).run(site.url())
    assert (site.targets("site.test"), site.targets("127.0.0.1")) == (["/"], ["/"])


def file(body):
    return Answer(body, headers={"Content-Type": "application/pkix-cert"})


def test_missing_intermediates_are_fetched_once_and_are_no_pages(serve, root, softstep):
    issuers = serve({})
    upper = Certificate("Upper", root)
    lower = Certificate("Lower", upper, issuers.url("/upper.p7c", "ca.test"))
    issuers.routes |= {"/lower.crt": file(lower.der), "/upper.p7c": file(bundle(upper))}
    site = serve(star(2), tls=lower.for_site(issuers.url("/lower.crt", "ca.test")).context())
    crawl(softstep, site, "--ca-file", "ca.pem", "--retries", 0, "--delay", 0.1)
    assert (issuers.targets(), [hit.target for hit in site.log]) == (["/lower.crt", "/upper.p7c"], TARGETS)
    assert min(issuers.host_gaps()) >= 0.1
    assert statuses(softstep) == [200] * 3
    assert_sound(softstep)


@pytest.mark.parametrize("status", [200, 404], ids=["self-signed", "gone"])
def test_an_issuer_that_leads_to_no_root_leaves_a_bad_certificate(serve, root, softstep, status):
    issuer = Certificate("Issuer")
    issuers = serve({"/a.crt": Answer(issuer.der, status)})
    site = serve(star(2), tls=issuer.for_site(issuers.url("/a.crt", "ca.test")).context())
    assert "bad certificate" in crawl(softstep, site, "--ca-file", "ca.pem", code=1).stderr
    assert (issuers.targets(), site.log) == (["/a.crt"], [])


def test_the_guard_judges_an_issuers_address(serve, root, softstep):
    issuer = Certificate("Issuer", root)
    issuers = serve({"/a.crt": file(issuer.der)}, addresses=("127.0.0.2",))
    site = serve(star(2), tls=issuer.for_site(issuers.url("/a.crt")).context())
    assert "bad certificate" in crawl(softstep, site, "--ca-file", "ca.pem", code=1).stderr
    assert (issuers.log, site.log) == ([], [])
