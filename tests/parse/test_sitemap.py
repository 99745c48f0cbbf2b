import gzip

import pytest

from softstep.parse.sitemap import MAX_BYTES, MAX_URLS, Entry, read_sitemap

A, B = "http://a.test/a", "http://a.test/b"


def urlset(*hrefs):
    return "<urlset>" + "".join(f"<url><loc>{href}</loc></url>" for href in hrefs) + "</urlset>"


def hrefs(body):
    return [entry.href for entry in read_sitemap(body).pages]


FILES = {
    "urlset": (urlset(A, B), [A, B]),
    "empty": ("<urlset/>", []),
    "a server's warning first": ("<b>Warning</b>\n<?xml version='1.0'?>" + urlset(A), [A]),
    "prefixes": (f"<s:urlset><s:url><s:loc>{A}</s:loc><image:loc>{B}</image:loc></s:url>", [A]),
    "bare ampersand": (urlset(A + "?x&copy=1&amp;y&#38;z", B), [A + "?x&copy=1&y&z", B]),
    "CDATA": (urlset(f"<![CDATA[{A}?x&y&amp;]]>"), [A + "?x&y&amp;"]),
    "a broken entry costs only itself": (urlset(A, "<<", B), [A, B]),
    "half a URL is dropped": (urlset(A, B)[:-23], [A]),
    "a commented entry": (f"<urlset><!-- <url><loc>{B}</loc></url> --><url><loc>{A}</loc></url>", [A]),
    "text": (f"\ufeff{A}\r\n\r\nnot a URL\n {B} ", [A, B]),
    "RSS": (f"<rss><link>{B}</link><item><title>a &nbsp; b</title><link>{A}</link></item></rss>", [A]),
    "RSS 1.0": (f"<rdf:RDF><items/><item rdf:about='x'><link>{A}</link></item></rdf:RDF>", [A]),
    "Atom": (f"<feed><entry><link rel='edit' href='{B}'/><link href='{A}'/></entry></feed>", [A]),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize(("text", "expected"), FILES.values(), ids=list(FILES))
def test_files(text, expected, pack):
    assert hrefs(pack(text.encode())) == expected


def test_an_index_lists_sitemaps():
    listing = read_sitemap(f"<sitemapindex><sitemap><loc>{A}</loc></sitemap>".encode())
    assert (listing.pages, listing.sitemaps, listing.note) == ([], [A], None)


def test_alternates_are_listed_apart_from_their_page():
    links = "".join(f"<xhtml:link rel='alternate' href='{href}'/>" for href in (A, B))
    listing = read_sitemap(f"<urlset><url><loc>{A}</loc>{links}</url></urlset>".encode())
    assert (listing.pages, listing.alternates) == ([Entry(A, None, None)], [B])


@pytest.mark.parametrize("body", [b"", b"Not found", b"<html><feed>\nhttp://a.test/", b"\x1f\x8bjunk", b"<svg/>"])
def test_what_is_no_sitemap(body):
    assert read_sitemap(body) is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "utf-32", "shift_jis", "koi8-r", "gb18030"])
def test_encodings(encoding):
    assert hrefs(f"<?xml version='1.0' encoding='{encoding}'?>{urlset(A + 'я')}".encode(encoding)) == [A + "я"]


@pytest.mark.parametrize(
    ("priority", "date", "expected"),
    [
        ("0.8", "1970-01-02T01:00+01:00", (0.8, 86400)),
        ("0", "1970-02", (0, 31 * 86400)),
        ("7", "Fri, 02 Jan 1970 00:00:00 GMT", (None, 86400)),
        ("nan", "soon", (None, None)),
    ],
)
def test_hints(priority, date, expected):
    text = f"<urlset><url><priority>{priority}</priority><loc>{A}</loc><lastmod>{date}</lastmod></url>"
    assert read_sitemap(text.encode()).pages == [Entry(A, *expected)]


def test_entities_are_neither_expanded_nor_fetched(tmp_path):
    (tmp_path / "file").write_text("content")
    dtd = f"<!DOCTYPE urlset [<!ENTITY in 'expanded'><!ENTITY out SYSTEM '{(tmp_path / 'file').as_uri()}'>]>"
    assert hrefs((dtd + urlset(A + "&in;&out;")).encode()) == [A + "&in;&out;"]


@pytest.mark.parametrize(("count", "note"), [(MAX_URLS, None), (MAX_URLS + 1, "only its first 50,000 URLs were read")])
def test_the_limit_on_urls(count, note):
    listing = read_sitemap(urlset(*[A] * count).encode())
    assert (len(listing.pages), listing.note) == (MAX_URLS, note)


def test_the_limit_on_bytes():
    filler = gzip.compress(b" " * (MAX_BYTES // 10), 1)
    listing = read_sitemap(gzip.compress(urlset(A).encode()) + filler * 200 + gzip.compress(urlset(B).encode()))
    assert (listing.pages, listing.note) == ([Entry(A, None, None)], "only its first 50 MB were read")
