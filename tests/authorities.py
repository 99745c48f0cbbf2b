"""Certificates that name their issuer's URL, which trustme cannot make, and flawed ones."""

import ssl
import tempfile
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, pkcs7


class Certificate:
    """An authority's, or with `host` a site's. Without `issuer` it is self-signed."""

    def __init__(self, name, issuer=None, *urls, host=None, ca=None, expired=False, issuer_name=None, extension=None):
        self.key, self.name = ec.generate_private_key(ec.SECP256R1()), _name(name)
        issuer, now = issuer or self, datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=_name(issuer_name) if issuer_name else issuer.name,
            subject_name=self.name,
            public_key=self.key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=9),
            not_valid_after=now + timedelta(days=-1 if expired else 9),
        ).add_extension(x509.BasicConstraints(not host if ca is None else ca, None), critical=True)
        if host:
            builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        if urls:
            method = x509.AuthorityInformationAccessOID.CA_ISSUERS
            access = [x509.AccessDescription(method, x509.UniformResourceIdentifier(url)) for url in urls]
            builder = builder.add_extension(x509.AuthorityInformationAccess(access), critical=False)
        if extension:
            builder = builder.add_extension(extension, critical=True)
        self.certificate = builder.sign(issuer.key, hashes.SHA256())
        self.pem, self.der = (self.certificate.public_bytes(form) for form in (Encoding.PEM, Encoding.DER))

    def for_site(self, *urls, host="site.test", **flaws):
        return Certificate(host, self, *urls, host=host, **flaws)

    def saved(self, path):
        path.write_bytes(self.pem)
        return str(path)

    def context(self, *issuers):
        """For a server that sends this certificate, and those issuers after it."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile() as file:
            file.write(self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
            file.write(b"".join(each.pem for each in (self, *issuers)))
            file.flush()
            context.load_cert_chain(file.name)
        return context


def bundle(*certificates, form=Encoding.DER):
    return pkcs7.serialize_certificates([each.certificate for each in certificates], form)


def _name(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])
