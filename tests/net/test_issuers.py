"""A server that leaves out its intermediate. Nothing is fetched from the issuers' URLs here."""

import subprocess
import sys

import pytest
from authorities import Certificate, bundle
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from proxy import Proxy
from web import Answer

from softstep.model.http import Fault
from softstep.net.chains import ChainBuilder, Verdict
from softstep.net.issuers import issuers_in

A, B, C, D = (f"http://ca.test/{name}.crt" for name in "abcd")
FORMS = {
    "DER": lambda issuer: issuer.der,
    "PEM": lambda issuer: b"Issuer:\n" + issuer.pem,
    "PKCS#7": bundle,
    "PKCS#7 in PEM": lambda issuer: bundle(issuer, form=Encoding.PEM),
}


@pytest.fixture
def start(serve):
    def start(leaf, *sent):

        site = serve(lambda hit: Answer([b"hello"]), tls=leaf.context(*sent))  # each answer ends its connection
        site.home = site.url("/", "site.test")
        return site

    return start


def ladder(root, urls):
    """A site's certificate, and the files of its issuers from the nearest to the one that `root` signed."""
    issuer, files, above = root, {}, ()
    for url in reversed(urls):
        issuer = Certificate(url, issuer, *above)
        files[url], above = issuer.der, (url,)
    return issuer.for_site(*above), files


@pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))
def test_each_form_is_read(root, form):
    assert issuers_in(form(root)) == root.pem.decode()


def test_what_is_no_certificate_gives_nothing(root):
    damaged = [root.der[:-9], root.pem[:200], bundle(root)[:-9], b"\x30\x80" * 999, root.pem + b" " * 70_000]
    assert {issuers_in(body) for body in (b"", b"<html>", b"0", *damaged)} == {""}


def test_a_damaged_certificate_raises_nothing(root):
    issuer = Certificate("Issuer", root, B)
    builder, shown = ChainBuilder([root.pem]), issuer.for_site(A).pem
    for at in range(len(issuer.der)):
        pem = issuers_in(issuer.der[:at] + bytes([issuer.der[at] ^ 0x0F]) + issuer.der[at + 1 :])
        assert not builder.build("site.test", shown, {A: pem}.get).chain
        assert not builder.build("site.test", pem.encode(), {}.get).chain


def test_the_plain_path_imports_no_cryptography():
    program = (
        "import sys, softstep.net.fetch, softstep.net.issuers as issuers; issuers.issuers_in(b'<html>');"
        "sys.exit('cryptography' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_rounds(start, client, root):
    leaf, files = ladder(root, [A])
    site = start(leaf)
    assert client.get(site.home, files).status == 200
    assert [(each.fault, each.sent, each.mended, each.needs) for each in client.replies] == [
        (Fault.CERTIFICATE, False, True, None),
        (Fault.CERTIFICATE, False, False, A),
        (None, True, False, None),
    ]
    assert client.once(site.home).status == 200
    assert site.targets() == ["/", "/"]


@pytest.mark.parametrize(("urls", "status"), [([A, B], 200), ([A, B, C], 200), ([A, B, C, D], None)])
def test_up_to_three_issuers_are_asked_for(start, client, root, urls, status):
    leaf, files = ladder(root, urls)
    assert (client.get(start(leaf).home, files).status, client.needed) == (status, urls[:3])


def test_one_file_may_hold_the_whole_chain(start, client, root):
    lower = Certificate("Lower", upper := Certificate("Upper", root), B)
    assert client.get(start(lower.for_site(A)).home, {A: bundle(root, lower, upper)}).status == 200
    assert client.needed == [A]


def test_only_what_the_server_left_out_is_asked_for(start, client, root):
    lower = Certificate("Lower", upper := Certificate("Upper", root), B)
    assert client.get(start(lower.for_site(A), lower).home, {B: upper.der}).status == 200
    assert client.needed == [B]


def test_the_next_url_is_tried(start, client, root):
    issuer = Certificate("Issuer", root)
    site = start(issuer.for_site("ldap://ca.test/a", "file:///a.crt", A, B))
    assert (client.get(site.home, {B: issuer.der}).status, client.needed) == (200, [A, B])


def test_an_issuer_serves_every_site_that_names_it(start, client, root):
    issuer = Certificate("Issuer", root)
    assert [client.get(start(issuer.for_site(A)).home, {A: issuer.der}).status for _ in range(2)] == [200, 200]
    assert client.needed == [A]


def test_requests_in_flight_together(start, client, root):
    leaf, files = ladder(root, [A])
    urls = [start(leaf).home] * 4
    assert all(reply.mended for reply in client.together(urls))
    assert {reply.needs for reply in client.together(urls) + client.together(urls)} == {A}
    client.fetcher.supply(A, issuers_in(files[A]))
    assert {reply.status for reply in client.together(urls)} == {200}


def test_through_a_proxy(start, client, root):
    leaf, files = ladder(root, [A])
    with Proxy(site := start(leaf)) as proxy:
        assert client.get(site.home, files, proxy=proxy.url()).status == 200
    assert (len(proxy.log), len(site.log)) == (3, 1)


def _under(issuer, *more, **flaws):
    return issuer.for_site(A, **flaws), bundle(issuer, *more)


ELSEWHERE = x509.NameConstraints([x509.DNSName("else.test")], None)
UNSOUND = {
    "self-signed": (lambda root: _under(Certificate("Issuer")), "not a trusted root"),
    "self-signed, in two spellings": (
        lambda root: _under(Certificate("Issuer", issuer_name="ISSUER ")),
        "not a trusted root",
    ),
    "with a root of its own": (
        lambda root: _under(Certificate("Issuer", other := Certificate("Other")), other),
        "not a trusted root",
    ),
    "unrooted": (lambda root: _under(Certificate("Issuer", Certificate("Other"))), "not a trusted root"),
    "it names itself": (lambda root: _under(Certificate("Issuer", Certificate("Other"), A)), "not a trusted root"),
    "with the root's name": (
        lambda root: _under(Certificate("Issuer", other := Certificate("Root")), other),
        "signature",
    ),
    "another key": (lambda root: (Certificate("I", root).for_site(A), Certificate("I", root).der), "signature"),
    "expired": (lambda root: _under(Certificate("Issuer", root, expired=True)), "not valid at"),
    "no authority": (lambda root: _under(Certificate("Issuer", root, ca=False)), "CA certificate"),
    "for other names": (lambda root: _under(Certificate("Issuer", root, extension=ELSEWHERE)), "constraint"),
    "an expired leaf": (lambda root: _under(Certificate("Issuer", root), expired=True), "not valid at"),
    "another host's leaf": (lambda root: _under(Certificate("Issuer", root), host="else.test"), "subjectAltName"),
    "no file": (lambda root: (Certificate("Issuer", root).for_site(A), b""), f"could be had from {A}"),
    "no URL": (lambda root: (Certificate("Issuer", root).for_site(), b""), "CN=Issuer, which is not a trusted root"),
}


@pytest.mark.parametrize(("make", "why"), UNSOUND.values(), ids=list(UNSOUND))
def test_an_unsound_chain_fails_and_nothing_is_sent(start, client, root, make, why):
    leaf, file = make(root)
    site = start(leaf)
    for reply in (client.get(site.home, {A: file}), client.once(site.home)):
        assert (reply.fault, reply.mended, reply.needs) == (Fault.CERTIFICATE, False, None)
        assert why in reply.detail
    assert site.log == [] and not any(reply.sent for reply in client.replies)


def test_a_ca_file_may_hold_only_an_intermediate(start, new_client, root, tmp_path):
    lower = Certificate("Lower", upper := Certificate("Upper", root))
    client = new_client(upper.saved(tmp_path / "upper.pem"))
    assert client.once(start(upper.for_site(B)).home).status == 200
    assert client.get(start(lower.for_site(A)).home, {A: lower.der}).status == 200
    assert client.get(start(root.for_site(C)).home, {C: root.der}).fault is Fault.CERTIFICATE


def test_libcurl_takes_no_intermediate_for_an_anchor(start, client, root, monkeypatch):
    issuer = Certificate("Issuer", root)
    monkeypatch.setattr(ChainBuilder, "build", lambda *_: Verdict(chain=issuer.pem))
    assert client.get(start(issuer.for_site(A)).home).fault is Fault.CERTIFICATE


@pytest.mark.parametrize("flaw", [{"host": "else.test"}, {"expired": True}], ids=["another host's", "expired"])
def test_each_later_connection_is_verified(start, client, root, flaw):
    issuer = Certificate("Issuer", root)
    site = start(issuer.for_site(A))
    assert client.get(site.home, {A: issuer.der}).status == 200
    site._tls = issuer.for_site(A, **flaw).context()
    assert (client.get(site.home).fault, len(site.log)) == (Fault.CERTIFICATE, 1)


def test_a_site_may_move_to_another_root(start, new_client, root, tmp_path):
    (tmp_path / "both.pem").write_bytes(root.pem + (other := Certificate("Other")).pem)
    client, (leaf, files) = new_client(str(tmp_path / "both.pem")), ladder(root, [A])
    site = start(leaf)
    assert client.get(site.home, files).status == 200
    site._tls = other.for_site().context(other)
    assert client.get(site.home).status == 200


def test_a_site_may_change_its_issuer_but_is_mended_only_so_often(start, client, root):
    site, statuses = start(root.for_site()), []
    for url in (A, B, C, D):
        leaf, files = ladder(root, [url])
        site._tls = leaf.context()
        statuses.append(client.get(site.home, files).status)
    assert (statuses, client.needed) == ([200, 200, 200, None], [A, B, C])
    site._tls = root.for_site().context()
    assert client.once(site.home).status == 200
