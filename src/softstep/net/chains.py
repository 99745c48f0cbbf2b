"""Do the issuers that were downloaded lead from a server's certificate to a root?

libcurl takes extra certificates only into its store of trusted ones. So it gets none that is not part of a chain that
has been verified here, for that host, up to one of our roots. It then verifies each connection itself, with that root
as the only anchor.

This module is slow to import, and most crawls never need it.
"""

import re
import ssl
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509 import verification
from cryptography.x509.oid import AuthorityInformationAccessOID
from cryptography.x509.verification import Criticality, ExtensionPolicy

from softstep.model.url import parse_url

MAX_DOWNLOADS = 3
"""For one chain."""
_MAX_URL_CHARS = 2000
_MALFORMED = (
    ValueError,
    TypeError,
    KeyError,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
    UnsupportedAlgorithm,
)
_TRUSTED_FOR_SERVERS = bytes.fromhex("300c300a06082b06010505070301")
"""What `openssl x509 -addtrust serverAuth` appends. It makes an anchor of a root that is not self-signed."""


class Verdict(NamedTuple):
    """One field is set."""

    chain: bytes = b""
    """The intermediates and their root, in PEM form."""
    needs: str | None = None
    problem: str = ""


class ChainBuilder:
    def __init__(self, roots: Iterable[bytes]) -> None:
        self._roots: list[x509.Certificate] = []
        self._root_names: set[x509.Name] = set()
        for pem in roots:
            with suppress(*_MALFORMED), warnings.catch_warnings(action="ignore"):
                root = x509.load_pem_x509_certificate(pem)
                self._root_names.add(root.subject)
                self._roots.append(root)

    def build(self, host: str, shown: bytes, downloaded: Callable[[str], str | None]) -> Verdict:
        """`shown` is the server's chain. `downloaded` gives the PEM text at a URL, or None if it is not known yet."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return self._build(host, x509.load_pem_x509_certificates(shown), downloaded)
        except _MALFORMED:
            return Verdict(problem="a certificate of its chain cannot be read")

    def _build(self, host: str, known: list[x509.Certificate], downloaded: Callable[[str], str | None]) -> Verdict:
        leaf, asked = known[0], list[str]()
        while True:
            top = _top(leaf, known)
            problem = f"its chain ends at {_printable(top.issuer.rfc4514_string())}, which is not a trusted root"
            if any(each.issuer in self._root_names for each in known):
                verdict = self._verify(host, leaf, [each for each in known[1:] if each.issuer != each.subject])
                if verdict.chain or top.issuer in self._root_names:
                    return verdict
            url = next((url for url in _issuer_urls(top) if url not in asked), None)
            if url is None or top.issuer == top.subject:
                if asked and not downloaded(asked[-1]):
                    problem = f"no certificate of its issuer could be had from {asked[-1]}"
                return Verdict(problem=problem)
            if len(asked) == MAX_DOWNLOADS:
                return Verdict(problem=f"{MAX_DOWNLOADS} downloads of issuers did not lead to a trusted root")
            if (pem := downloaded(url)) is None:
                return Verdict(needs=url)
            asked.append(url)
            known += x509.load_pem_x509_certificates(pem.encode()) if pem else []

    def _verify(self, host: str, leaf: x509.Certificate, others: list[x509.Certificate]) -> Verdict:
        # The default policy holds extensions to the rules for public authorities, which private ones often break.
        # OpenSSL judges those afterwards, as it does for any other site.
        lenient = ExtensionPolicy.permit_all()
        policy = verification.PolicyBuilder().store(verification.Store(self._roots))
        policy = policy.extension_policies(
            ca_policy=lenient.require_present(x509.BasicConstraints, Criticality.AGNOSTIC, None),
            ee_policy=lenient.require_present(x509.SubjectAlternativeName, Criticality.AGNOSTIC, None),
        )
        try:
            _, *between, root = [leaf, *policy.build_server_verifier(_subject(host)).verify(leaf, others)[1:]]
        except verification.VerificationError as error:
            reason = re.sub(r"validation failed: |candidates exhausted: | \(encountered processing .*", "", str(error))
            return Verdict(problem=f"with its issuers at hand: {_printable(reason)}")
        anchor = ssl.DER_cert_to_PEM_cert(root.public_bytes(Encoding.DER) + _TRUSTED_FOR_SERVERS)
        anchor = anchor.replace(" CERTIFICATE-----", " TRUSTED CERTIFICATE-----")
        return Verdict(chain=anchor.encode() + b"".join(each.public_bytes(Encoding.PEM) for each in between))


def _top(leaf: x509.Certificate, known: list[x509.Certificate]) -> x509.Certificate:
    """Where the chain stops, going by names alone."""
    unused = {each.subject: each for each in known[1:]}
    top = leaf
    while top.issuer in unused:
        top = unused.pop(top.issuer)
    return top


def _issuer_urls(certificate: x509.Certificate) -> list[str]:
    try:
        access = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value
    except x509.ExtensionNotFound:
        return []
    return [
        url.href
        for each in access
        if each.access_method == AuthorityInformationAccessOID.CA_ISSUERS
        and isinstance(each.access_location, x509.UniformResourceIdentifier)
        and (url := parse_url(each.access_location.value))
        and len(url.href) <= _MAX_URL_CHARS
    ]


def _subject(host: str) -> x509.DNSName | x509.IPAddress:
    try:
        return x509.IPAddress(ip_address(host.strip("[]")))
    except ValueError:
        return x509.DNSName(host)


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))[:200]
