"""Each failure gives one clear line and the right exit code."""

import socket
import ssl

import pytest
import trustme
from dnslib import RCODE
from dnslib.server import DNSLogger, DNSServer
from web import page, plain


def complaint(done):
    """The one line that follows the opening ones."""
    lines = [line for line in done.stderr.splitlines() if not line.startswith(("Crawling into", "Resuming", "  ", "["))]
    assert len(lines) == 1 and lines[0].startswith("softstep: ") and not done.stdout, done.stderr
    return lines[0]


class NoSuchName:
    def resolve(self, request, handler):
        reply = request.reply()
        reply.header.rcode = RCODE.NXDOMAIN
        return reply


@pytest.fixture
def empty_dns():
    server = DNSServer(NoSuchName(), address="127.0.0.1", port=0, logger=DNSLogger(logf=lambda line: None))
    server.start_thread()
    yield f"127.0.0.1:{server.server.server_address[1]}"
    server.stop()
    server.server.server_close()


@pytest.fixture
def refusing_url():
    with socket.socket() as held:  # bound, so that nothing else can take the port, but not listening
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/"


def test_an_unknown_host_and_then_its_address(serve, softstep, empty_dns):
    site = serve({"/": page()})
    line = complaint(softstep.crawl(site.url("/", "typo.test"), "--dns", empty_dns, code=1))
    assert "typo.test" in line and "unknown host" in line and "--resolve" in line
    softstep.crawl(site.url("/", "typo.test"), "--resolve", "typo.test=127.0.0.1")
    assert site.targets() == ["/"]


def test_a_refused_connection(softstep, refusing_url):
    line = complaint(softstep.crawl(refusing_url, code=1))
    assert refusing_url in line and "refused" in line.lower()


def test_one_good_seed_is_no_failure(serve, softstep, empty_dns):
    site = serve({"/": page()})
    softstep.crawl(site.url("/", "typo.test"), site.url(), "--dns", empty_dns)
    status = softstep.json("status")
    assert (status["state"], status["fetched"], status["failed"]) == ("finished", 1, 1)


@pytest.mark.parametrize(("name", "trusted"), [("site.test", False), ("other.test", True)], ids=["issuer", "name"])
def test_a_bad_certificate(serve, softstep, name, trusted):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(context)
    authority.cert_pem.write_to_path(softstep.cwd / "ca.pem")
    site = serve({"/": page()}, tls=context)
    flags = ["--resolve", "site.test=127.0.0.1", *["--ca-file", "ca.pem"] * trusted]
    line = complaint(softstep.crawl(site.url("/", "site.test"), *flags, code=1))
    assert "bad certificate" in line and (trusted or "--ca-file" in line)
    assert not site.log


def test_a_seed_that_robots_txt_disallows(serve, softstep):
    site = serve({"/robots.txt": plain("User-agent: *\nDisallow: /")})
    assert "robots.txt disallows" in complaint(softstep.crawl(site.url(), code=1))
    assert not site.targets()


WRONG = {
    "crawl URL --max-page 3": "did you mean --max-pages?",
    "crawl URL --delay soon": "--delay 'soon': expected a duration",
    "crawl URL --max-pages": "--max-pages",
    "crawl URL --per-host 4": "needs --delay 0",
    "crawl URL --ca-file missing.pem": "missing.pem",
    "crawl URL --log missing/log": "--log",
    "crawl URL --header Authorization:env:SOFTSTEP_UNSET": "SOFTSTEP_UNSET",
    "crawl URL file:///notes.html": "only http and https",
    "crawl": "give a URL",
    "crawl -o missing": "does not exist",
    "crwal URL": "did you mean crawl?",
    "status .": "not a crawl",
}


@pytest.mark.parametrize(("words", "cause"), WRONG.items(), ids=list(WRONG))
def test_wrong_usage_does_nothing(serve, softstep, words, cause):
    site = serve({})
    done = softstep(*words.replace("URL", site.url()).split(), code=2)
    assert cause in complaint(done) and done.stderr.count("\n") == 1
    assert not site.log and not list(softstep.cwd.iterdir())
