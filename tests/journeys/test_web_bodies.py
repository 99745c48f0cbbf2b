"""Is an answer read as a browser reads it, and archived so that it replays?"""

import base64
import gzip
import hashlib
import zlib
from itertools import repeat

import brotli
from evidence import assert_sound, records, warc_files
from warcio.archiveiterator import ArchiveIterator
from web import Answer, page

try:
    from compression import zstd
except ImportError:
    from backports import zstd


def crawl_all(serve, softstep, answers, *flags):
    """Serves each answer at /NAME/ and crawls them in one run. Gives the site, and the rows by name."""
    routes = {f"/{name}/": answer for name, answer in answers.items()}
    site = serve({"/": page(*routes), **routes})
    softstep.crawl(site.url(), *flags)
    rows = softstep.pages()
    return site, {name: rows.get(site.url(f"/{name}/")) for name in answers}


def unfollowed(site, names):
    """Those whose link to `next` was not requested."""
    return [name for name in names if f"/{name}/next" not in site.targets()]


def typed(body, content_type):
    return Answer(body, headers={"Content-Type": content_type})


def coded(body, coding):
    return Answer(body, headers={"Content-Encoding": coding})


RUSSIAN = "Съешь же ещё этих мягких французских булок, да выпей чаю"
# The title, its codec, the header's label, and what stands before the title.
CHARSETS = {
    "bom-over-header": (RUSSIAN, "utf-8", "windows-1251", "\ufeff"),
    "utf-16-bom": (RUSSIAN, "utf-16-be", "utf-8", "\ufeff"),
    "header-over-meta": (RUSSIAN, "koi8-r", '"KOI8-R"', "<meta charset=windows-1251>"),
    "meta": (RUSSIAN, "cp1251", None, "<meta charset=windows-1251>"),
    "http-equiv": ("日本語", "shift_jis", None, '<meta http-equiv=content-type content="text/html; charset=x-sjis">'),
    "meta-cannot-be-utf-16": (RUSSIAN, "utf-8", None, "<meta charset=utf-16>"),
    "latin1-0x81": ("caf\xe9\x81s", "latin-1", "latin1", ""),
    "latin1-is-1252": ("“5 €”", "cp1252", "iso-8859-1", ""),
    "ascii-is-1252": ("café", "cp1252", "us-ascii", ""),
    "gb2312-is-gbk": ("朱镕基", "gbk", "gb2312", ""),
    "euc-kr-is-949": ("똠방각하", "cp949", "euc-kr", ""),
    "unknown-then-meta": (RUSSIAN, "koi8-r", "no-such-thing", "<meta charset=koi8-r>"),
    "python-only-label": (RUSSIAN, "utf-8", "unicode_escape", ""),
    "guessed-utf-8": (RUSSIAN, "utf-8", None, ""),
    "guessed-1251": (RUSSIAN, "cp1251", None, ""),
}


def test_the_charset_is_the_boms_then_the_headers_then_metas_then_a_guess(serve, softstep):
    answers, titles = {}, {}
    for name, (title, codec, label, start) in CHARSETS.items():
        for size, padding in ("small", ""), ("large", "<br>" * 45_000):
            body = f"{start}<title>{title}</title>{padding}<a href=next>link</a>".encode(codec)
            answers[f"{name}-{size}"] = typed(body, f"text/html; charset={label}" if label else "text/html")
            titles[f"{name}-{size}"] = title
    site, rows = crawl_all(serve, softstep, answers)
    assert {name: row["title"] for name, row in rows.items()} == titles
    assert unfollowed(site, answers) == []


def test_a_path_is_escaped_as_utf_8_and_a_query_in_the_pages_encoding(serve, softstep):
    links = {
        "windows-1252": ("/é?q=é", "/%C3%A9?q=%E9"),
        "utf-8": ("/é?q=é", "/%C3%A9?q=%C3%A9"),
        "utf-16": ("/ü?q=ü", "/%C3%BC?q=%C3%BC"),
        "shift_jis": ("/日?q=日", "/%E6%97%A5?q=%93%FA"),
        "koi8-r": ("/k?q=&#26085;", "/k?q=%26%2326085%3B"),
    }
    answers = {name: typed(page(href).encode(name), f"text/html; charset={name}") for name, (href, _) in links.items()}
    site, _ = crawl_all(serve, softstep, answers)
    assert sorted(target for target in site.targets() if "?" in target) == sorted(wire for _, wire in links.values())


def zstd_without_a_size(body):
    compressor = zstd.ZstdCompressor()
    return compressor.compress(body) + compressor.flush()


CODINGS = {
    "zstd-without-a-size": ("zstd", zstd_without_a_size),
    "zstd-in-two-frames": ("zstd", lambda body: zstd.compress(body[:20]) + zstd.compress(body[20:])),
    "deflate": ("deflate", zlib.compress),
    "bare-deflate": ("deflate", lambda body: zlib.compress(body, wbits=-15)),
    "trailing-bytes": ("gzip", lambda body: gzip.compress(body) + b"\r\n<!-- cached -->"),
    "two-members": ("gzip", lambda body: gzip.compress(body[:20]) + gzip.compress(body[20:])),
    "x-gzip": ("x-gzip", gzip.compress),
    "upper-case": ("GZIP", gzip.compress),
    "two-codings": ("gzip, br", lambda body: brotli.compress(gzip.compress(body))),
    "gzip-twice": ("gzip,gzip", lambda body: gzip.compress(gzip.compress(body))),
    "gzip-claimed": ("gzip", bytes),
    "identity": ("identity", bytes),
    "a-charset": ("UTF-8", bytes),
}


def test_content_codings_are_undone(serve, softstep):
    bodies = {name: page("next", title=name).encode() for name in CODINGS}
    answers = {name: coded(encode(bodies[name]), coding) for name, (coding, encode) in CODINGS.items()}
    site, rows = crawl_all(serve, softstep, answers)
    assert {name: (row["digest"], row["error"]) for name, row in rows.items()} == {
        name: (f"sha256:{hashlib.sha256(body).hexdigest()}", None) for name, body in bodies.items()
    }
    assert unfollowed(site, answers) == []


def test_bytes_that_cannot_be_decoded_are_not_passed_on_as_text(serve, softstep):
    inside = b"\xff" * 40 + page("next", title="undecoded").encode()
    answers = {
        "gzip": coded(gzip.compress(b"")[:10] + inside, "gzip"),
        "zstd": coded(b"\x28\xb5\x2f\xfd" + inside, "zstd"),
        "compress": coded(b"\x1f\x9d\x90\x00\x01" + inside, "compress"),
    }
    site, rows = crawl_all(serve, softstep, answers)
    assert {name: (row["title"], bool(row["error"])) for name, row in rows.items()} == dict.fromkeys(
        answers, (None, True)
    )
    assert unfollowed(site, answers) == list(answers)


def test_a_missing_or_generic_type_is_sniffed(serve, softstep):
    html = page("next").encode()
    pages = {
        "missing": typed(html, None),
        "empty": typed(b"\n\n  " + html, ""),
        "generic": typed(b"\xef\xbb\xbf" + html, "application/octet-stream"),
        "large": typed(html + b" " * 300_000, None),
        "coded": Answer(gzip.compress(html), headers={"Content-Type": None, "Content-Encoding": "gzip"}),
        "upper-case": typed(html, "TEXT/HTML;"),
        "xhtml": typed(html, "application/xhtml+xml"),
    }
    others = {"pdf": typed(b"%PDF-1.4\n" + html, None), "png": typed(b"\x89PNG\r\n\x1a\n" + html, None)}
    site, rows = crawl_all(serve, softstep, pages | others)
    assert unfollowed(site, pages | others) == list(others)
    assert [rows[name]["content_type"] for name in ("missing", *others)] == [
        "text/html",
        "application/pdf",
        "image/png",
    ]


def test_a_large_unwanted_download_is_stopped_and_explained(serve, softstep):
    types = {"/print?id=1": "application/pdf", "/print?id=2": None}
    routes = {target: typed(repeat(b"%PDF-1.4" * 8192, 3000), media) for target, media in types.items()}
    site = serve({"/": page(*routes), **routes})
    softstep.crawl(site.url(), "--max-size", "none")
    assert site.targets() == ["/", *routes]
    assert max(hit.sent_bytes for hit in site.log) < 50_000_000  # of 196 MB; the kernel's buffers take some
    for target in routes:
        assert "application/pdf" in softstep.json("why", site.url(target))["detail"]


def chunked(body, extension=b"", trailer=b""):
    parts = [body[at : at + 30] for at in range(0, len(body), 30)]
    return b"".join(b"%x%b\r\n%b\r\n" % (len(part), extension, part) for part in parts) + b"0\r\n%b\r\n" % trailer


OK, HTML, CLOSE = "HTTP/1.1 200 OK", "Content-Type: text/html", "Connection: close"
LENGTH, CHUNKED = "Content-Length: {n}", "Transfer-Encoding: chunked"
SLOPPY_HEADS = {
    "long-header": [OK, HTML, LENGTH, "Content-Security-Policy: " + "x" * 12_000],
    "many-headers": [OK, HTML, LENGTH, *(f"X-{n}: {n}" for n in range(300))],
    "bare-lf": [OK, HTML, LENGTH],
    "no-reason": ["HTTP/1.1 200", HTML, LENGTH],
    "repeated-length": [OK, HTML, LENGTH, LENGTH],
    "listed-length": [OK, HTML, "Content-Length: {n}, {n}"],
    "early-hints": ["HTTP/1.1 103 Early Hints", "Link: </style.css>; rel=preload", "", OK, HTML, LENGTH],
    "continue": ["HTTP/1.1 100 Continue", "", OK, HTML, LENGTH],
    "http-1.0": ["HTTP/1.0 200 OK", HTML],
    "folded": [OK, "Content-Type:", " text/html", LENGTH],
    "latin-1": ["HTTP/1.1 200 Très bien", HTML, LENGTH, "Server: caf\xe9"],
    "chunked": [OK, HTML, CHUNKED],
    "chunked-with-a-length": [OK, HTML, "Content-Length: 5", CHUNKED],
}


def test_sloppy_heads_are_accepted_and_archived_with_their_bodies(serve, softstep):
    bodies, answers = {name: page("next", title=name).encode() for name in SLOPPY_HEADS}, {}
    for name, lines in SLOPPY_HEADS.items():
        head = ("\n" if name == "bare-lf" else "\r\n").join([*lines, CLOSE, "", ""]).format(n=len(bodies[name]))
        body = chunked(bodies[name], b";a=b", b"X-Trailer: 1\r\n") if CHUNKED in lines else bodies[name]
        answers[name] = Answer(raw=head.encode("latin-1") + body)
    site, rows = crawl_all(serve, softstep, answers, "--retries", "0")
    assert {name: (row["status"], row["error"], row["truncated"]) for name, row in rows.items()} == dict.fromkeys(
        answers, (200, None, False)
    )
    assert unfollowed(site, answers) == []
    stored = {record.url: record.body for record in records(softstep.folder) if record.type == "response"}
    assert {name: stored[site.url(f"/{name}/")] for name in answers} == bodies
    assert_sound(softstep)


def test_our_own_error_is_never_the_servers_status(serve, softstep):
    answers = {"not-http": Answer(raw=b"SSH-2.0-server\r\n"), "no-status": Answer(raw=b"HTTP/1.1 abc\r\n\r\n")}
    _, rows = crawl_all(serve, softstep, answers, "--retries", "0")
    assert [(row["status"], bool(row["error"])) for row in rows.values()] == [(None, True)] * 2


def test_a_short_body_is_retried_then_kept_as_truncated_and_followed(serve, softstep):
    body, head = page("next").encode(), f"{OK}\r\n{HTML}\r\n".encode()
    short = Answer(raw=head + b"Content-Length: 5000\r\n\r\n" + body)
    answers = {
        "short": short,
        "no-last-chunk": Answer(raw=head + b"Transfer-Encoding: chunked\r\n\r\n" + chunked(body + b" ")[:-5]),
        "recovers": [short, page("next", title="whole")],
    }
    site, rows = crawl_all(serve, softstep, answers, "--retries", "1")
    assert site.repeats() == {("127.0.0.1", f"/{name}/"): 2 for name in answers}
    assert [(row["status"], row["truncated"]) for row in rows.values()] == [(200, True), (200, True), (200, False)]
    assert unfollowed(site, answers) == []
    cuts = {record.url: record.fields.get("WARC-Truncated") for record in responses(softstep)}
    assert [cuts[site.url(f"/{name}/")] for name in answers] == ["disconnect", "disconnect", None]
    assert_sound(softstep)


def responses(softstep):
    return [record for record in records(softstep.folder) if record.type == "response"]


def test_what_a_server_says_stays_text(serve, softstep):
    texts = ["'; drop table servertypes; --", '"); DELETE FROM capture; --', "<script>alert(1)</script>", "=1+1", "%s"]
    answers = {str(n): Answer(page(title=text), headers={"Server": text}) for n, text in enumerate(texts)}
    _, rows = crawl_all(serve, softstep, answers)
    assert [(row["server"], row["title"]) for row in rows.values()] == [(text, text) for text in texts]


def stored_payloads(folder):
    """By URL: each response's head and its body as stored, with no coding undone."""
    found = {}
    for path in warc_files(folder):
        with path.open("rb") as file:
            for record in ArchiveIterator(file):
                if record.rec_type == "response":
                    found[record.rec_headers["WARC-Target-URI"]] = record.http_headers, record.raw_stream.read()
    return found


def test_the_payload_is_stored_unchunked_but_still_coded_and_copies_go_by_the_decoded_body(serve, softstep):
    body = page(text="the same words " * 100).encode()
    zipped = gzip.compress(body)
    head = "\r\n".join([OK, HTML, CHUNKED, "Content-Encoding: gzip", CLOSE, "", ""]).encode()
    answers = {"zipped": Answer(raw=head + chunked(zipped)), "plain": Answer(body), "long": page(text="x" * 9000)}
    site, rows = crawl_all(serve, softstep, answers, "--max-size", "5000")
    url = site.url("/zipped/")
    assert (rows["plain"]["digest"], rows["plain"]["duplicate_of"]) == (rows["zipped"]["digest"], url)

    payloads, fields = stored_payloads(softstep.folder), {record.url: record.fields for record in responses(softstep)}
    stored_head, payload = payloads[url]
    assert (payload, stored_head["Content-Encoding"], stored_head["Transfer-Encoding"]) == (zipped, "gzip", None)
    algorithm, _, written = fields[url]["WARC-Payload-Digest"].partition(":")
    digest = hashlib.new(algorithm, zipped)
    assert written.rstrip("=") in (digest.hexdigest(), base64.b32encode(digest.digest()).decode().rstrip("="))
    assert payloads[site.url("/plain/")][1] == body  # a revisit would replay gzip under a head that names no coding
    assert fields[site.url("/long/")]["WARC-Truncated"] == "length"
    for stored_head, payload in payloads.values():
        assert stored_head["Content-Length"] in (None, str(len(payload)))

    for record in records(softstep.folder):
        data = (softstep.folder / "warc" / record.file).read_bytes()[record.offset : record.offset + record.length]
        member = zlib.decompressobj(wbits=31)
        assert member.decompress(data).count(b"WARC-Record-ID:") == 1
        assert member.eof and not member.unused_data
    assert_sound(softstep)
