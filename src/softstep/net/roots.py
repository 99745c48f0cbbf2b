"""Which certificate authorities are trusted?

Those of `--ca-file`, or else of CURL_CA_BUNDLE, or else of SSL_CERT_FILE and SSL_CERT_DIR, or else the system's.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from softstep.model.errors import UsageError

_BEGIN, _END = b"-----BEGIN CERTIFICATE-----", b"-----END CERTIFICATE-----"
_ADVICE = "Correct or unset that variable, or give --ca-file"
_SYSTEM_FILES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
"""Where libcurl looks. pycurl cannot tell us which it took."""


class Roots:
    def __init__(self, ca_file: str | None) -> None:
        """Raises UsageError if what is named cannot be used."""
        named = {"--ca-file": ca_file} | {name: os.environ.get(name) for name in ("CURL_CA_BUNDLE", "SSL_CERT_FILE")}
        name = next((name for name, path in named.items() if path), "")
        self._file = named.get(name)
        folders = os.environ.get("SSL_CERT_DIR", "") if name in ("", "SSL_CERT_FILE") else ""
        self._folders = [folder for folder in folders.split(os.pathsep) if folder]
        self._merged: int | None = None
        if self._file:
            _check_file(name, self._file)
        elif self._folders and next(self._in_folders(), None) is None:
            raise UsageError(
                f"SSL_CERT_DIR={folders} names no readable folder with a certificate in PEM form. {_ADVICE}"
            )

    @cached_property
    def source(self) -> str | bytes | None:
        """For libcurl: a file's name, PEM text, or None for its own choice."""
        if not self._folders:
            return self._file
        # libcurl parses a lone file once. With a folder beside it, or as text, it is parsed for each connection.
        in_file = _read(self._file) if self._file else b""
        if not (more := sorted(set(self._in_folders()).difference(_certificates(in_file)))):
            return self._file or _BEGIN  # a folder that was emptied must not bring the system's roots back
        pem = b"\n".join([in_file, *more, b""])
        if not (hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd")):
            return pem
        self._merged = os.memfd_create("roots")
        with open(self._merged, "wb", closefd=False) as file:
            file.write(pem)
        return f"/proc/self/fd/{self._merged}"

    def certificates(self) -> list[bytes]:
        """Each in PEM form."""
        source = self.source or next(filter(os.path.isfile, _SYSTEM_FILES), b"")
        return list(_certificates(_read(source) if isinstance(source, str) else source))

    def close(self) -> None:
        if self._merged is not None:
            os.close(self._merged)
            self._merged = None

    def _in_folders(self) -> Iterator[bytes]:
        for folder in self._folders:
            with suppress(OSError):
                for path in filter(os.path.isfile, [os.path.join(folder, name) for name in os.listdir(folder)]):
                    yield from _certificates(_read(path))


def _check_file(name: str, path: str) -> None:
    shown, advice = (f"{name} {path}", "") if name == "--ca-file" else (f"{name}={path}", f". {_ADVICE}")
    try:
        with open(path, "rb") as file:
            readable = any(b"CERTIFICATE-----" in line for line in file)
    except OSError as error:
        raise UsageError(f"{shown}: {error.strerror}{advice}") from None
    if not readable:
        raise UsageError(f"{shown} holds no certificate in PEM form{advice}")


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _certificates(pem: bytes) -> Iterator[bytes]:
    for part in pem.split(_BEGIN)[1:]:
        body, end, _ = part.partition(_END)
        if end:
            yield _BEGIN + body + end
