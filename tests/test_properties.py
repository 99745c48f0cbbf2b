"""What holds for every input. Seeded, so that each run tries the same ones."""

from hashlib import sha256
from io import BytesIO

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from warcio.archiveiterator import ArchiveIterator

from softstep.model import media
from softstep.model.http import Cut, Payload, Reply, Request, read_head
from softstep.model.url import parse_url
from softstep.parse import headers
from softstep.parse.content_encoding import Decoding
from softstep.parse.css import css_references
from softstep.parse.html import MAX_TREE_TAGS, Markup
from softstep.parse.robots import Robots, robots_text
from softstep.parse.sitemap import read_sitemap
from softstep.store.archive import warc

seeded = settings(
    deadline=None, derandomize=True, database=None, max_examples=200, suppress_health_check=[HealthCheck.too_slow]
)
BASE = "http://a.test/b/c"
CHARSETS = st.sampled_from([None, "utf-16", "shift_jis", "iso-2022-jp", "iso-2022-kr", "x-user-defined", "hex"])


def soup(pieces):
    """Bytes that are likely to reach a parser's branches: its own words, split at `|`, among arbitrary bytes."""
    return st.lists(st.sampled_from(pieces.split(b"|")) | st.binary(max_size=3), max_size=25).map(b"".join)


URL_PIECES = [*"/.%?#&;=:@\\ é2eA", "%2e", "%25", "%41", "..", "utm_a=", ";jsessionid=", "sid=0123456789abcdef"]


@seeded
@given(st.lists(st.sampled_from(URL_PIECES)).map("".join))
@example("/.;jsessionid=1;jsessionid=2")
@example("/..;jsessionid=1;phpsessid=2/a")
def test_a_key_is_its_own_key(text):
    url = parse_url("/x/" + text, BASE)
    assert parse_url(url.key).key == url.key


@seeded
@given(st.text("abAB/-é", max_size=8), st.sampled_from("abzéя"), st.sampled_from(["", "/", "?a", ";v", "%7e"]))
def test_paths_that_differ_by_case_stay_apart(before, letter, after):
    lower, upper = (parse_url(f"/x{before}{each}{after}", BASE) for each in (letter, letter.upper()))
    assert lower.key != upper.key
    assert lower.fp != upper.fp


@seeded
@given(
    soup(
        b"<a href=|<a href=?\xe9|>|'|<meta charset=|utf-16|<title>|<svg>|<table>|<style>|url(|<img srcset=|&#|\xff\xfe"
    ),
    CHARSETS,
    st.sampled_from([0, 0, 0, MAX_TREE_TAGS + 1]),
)
def test_any_bytes_are_a_page(body, charset, tags):
    markup = Markup(body + b"<!" * tags * 2, charset, assets=True)
    for href in markup.hrefs + markup.assets:
        url = parse_url(href, BASE, markup.encoding)
        assert url is None or url.href.isascii()


@seeded
@given(soup(b'url(|)|"|\'|\\|d800|/*|*/|@import|image-set(|@charset "|";|\xff\xfe'), CHARSETS)
def test_any_bytes_are_a_stylesheet(body, charset):
    assert all(reference.encode() for reference in css_references(body, charset))


@seeded
@given(
    st.sampled_from([b"", b"<urlset><url>", b"<feed><entry>", b"\x1f\x8b\x08", b"\xff\xfe", b"<\0", b"\0\0\xfe\xff"]),
    soup(b"<url>|</url>|<loc>|</loc>|<lastmod>|</lastmod>|0001|<![CDATA[|]]>|&#|;|http://a|\n|<link href='|'/>"),
)
def test_any_bytes_are_a_sitemap_or_none(start, rest):
    listing = read_sitemap(start + rest)
    assert listing is None or all(entry.href.encode() for entry in listing.pages)


@seeded
@given(soup(b"\nUser-agent: *|\nDisallow: |\nAllow: /|\nCrawl-delay: |1e999|*|$|%|//[|?|\xe2\x80\xa8"), st.booleans())
def test_any_bytes_are_a_robots_file(body, cut):
    robots = Robots(robots_text(b"User-agent: *\nDisallow: " + body, cut=cut), "softstep")
    assert 0 <= robots.crawl_delay_s <= 1e9
    assert robots.allows("/a?b") == (robots.deciding_rule("/a?b") is None)


@seeded
@given(soup(b"\x1f\x8b\x08\0|\x78\x9c|\x28\xb5\x2f\xfd|\0\0\0"), st.sampled_from(["gzip", "deflate", "br", "zstd,br"]))
def test_any_bytes_decode_within_the_limit(body, coding):
    assert len(b"".join(Decoding(iter([body]), coding, 20))) <= 20
    assert media.sniff("", body + b" ")


@seeded
@given(soup(b'\nRetry-After: |\nLink: <|>;rel=|\nLocation: |\nX-Robots-Tag: |\nRefresh: 0;|1 Jan 99999 0:0|\n |:|"'))
def test_any_bytes_are_a_head(lines):
    head = read_head(b"HTTP/1.1 302 Found\n" + lines)
    assert 0 <= headers.retry_after_s(head, now=0) <= headers.MAX_WAIT_S
    targets = [headers.location(head), headers.refresh_target(head.joined("refresh"))]
    assert all(target.encode() for target in targets + [each for each, _ in headers.link_relations(head)] if target)
    assert all(headers.robots_directives(head, "softstep"))


@seeded
@given(
    st.lists(st.sampled_from(URL_PIECES)).map("".join),
    st.sampled_from([b"HTTP/1.1 200 OK", b"HTTP/1.0 200", b"HTTP/2 200 "]),
    st.lists(st.sampled_from([b"Transfer-Encoding: chunked", b"Content-Length: 3", b"A: \xe9", b"B: 1\n 2"])),
    soup(b"\r\n\r\n|WARC/1.1\r\n|0\r\n"),
    st.sampled_from([None, *Cut]),
)
def test_warcio_reads_what_we_write(path, status, lines, body, cut):
    url, head, digest = parse_url("/x" + path, BASE), read_head(b"\n".join([status, *lines])), sha256(body).hexdigest()
    reply = Reply(Request(url, "127.0.0.1", ["Accept: */*"], 1000), 1e9, 0.1, True, head, Payload(body), cut)
    records = warc.exchange(reply, digest, ".")
    parts = [warc.warcinfo("a", 1e9, {}), *records.response.chunks(), records.request]
    file = BytesIO(b"".join([*parts, warc.revisit(records, url.href, 1e9)]))
    read = [(record, record.content_stream().read()) for record in ArchiveIterator(file)]
    assert [record.rec_type for record, _ in read] == ["warcinfo", "response", "request", "revisit"]
    response, payload = read[1]
    assert (payload, response.http_headers.get_statuscode()) == (body, "200")
    assert response.http_headers["Content-Length"] == str(len(body))
    assert (response.rec_headers["WARC-Target-URI"], response.rec_headers["WARC-Truncated"]) == (url.href, cut)
