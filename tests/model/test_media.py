import pytest

from softstep.model.media import declared_type, sniff, type_by_name

SNIFFED = {
    "HTML without a type": ("", b"\xef\xbb\xbf\n<!DOCTYPE html>", "text/html"),
    "HTML in UTF-16": ("", "<html>".encode("utf-16"), "text/html"),
    "a PDF with a generic type": ("application/octet-stream", b"%PDF-1.7", "application/pdf"),
    "a declared type stands": ("text/plain", b"<html>", "text/plain"),
    "XML": ("", b"<?xml version='1.0'?><urlset>", "application/xml"),
    "text": ("*/*", b"hello", "text/plain"),
    "binary": ("", b"\0\1<html>", "application/octet-stream"),
}


@pytest.mark.parametrize(("declared", "start", "expected"), SNIFFED.values(), ids=list(SNIFFED))
def test_sniffing(declared, start, expected):
    assert sniff(declared, start) == expected


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ('Text/HTML; Charset="koi8-r"', ("text/html", "koi8-r")),
        ("text/plain, text/html", ("text/html", None)),
        ("nonsense", ("", None)),
    ],
)
def test_declared(header, expected):
    assert declared_type(header) == expected


@pytest.mark.parametrize(
    ("path", "expected"), [("/a.PDF?x=1", "application/pdf"), ("/get?f=a.pdf", None), ("/File:Map.png", None)]
)
def test_by_name(path, expected):
    assert type_by_name(path) == expected
