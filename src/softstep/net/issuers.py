"""Which certificates are in the file that a certificate names as its issuer's (RFC 5280, 4.2.2.1)?"""

import warnings
from contextlib import suppress

MAX_BYTES = 1 << 16
"""A longer file is not read."""
MAX_CERTIFICATES = 10

_SEQUENCES = (b"\x30\x80", b"\x30\x81", b"\x30\x82")
"""How DER and BER begin, at any size that a certificate can have."""


def issuers_in(body: bytes) -> str:
    """The certificates in a DER, PEM or PKCS#7 file, as PEM text. Empty if it is none of those."""
    if len(body) > MAX_BYTES or not (
        body.startswith(_SEQUENCES) or b"-----BEGIN CERTIFICATE-----" in body or b"-----BEGIN PKCS7-----" in body
    ):
        return ""
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

    for load in (
        lambda data: [x509.load_der_x509_certificate(data)],
        pkcs7.load_der_pkcs7_certificates,
        x509.load_pem_x509_certificates,
        pkcs7.load_pem_pkcs7_certificates,
    ):
        with suppress(ValueError, x509.InvalidVersion, UnsupportedAlgorithm), warnings.catch_warnings(action="ignore"):
            return "".join(each.public_bytes(Encoding.PEM).decode() for each in load(body)[:MAX_CERTIFICATES])
    return ""
