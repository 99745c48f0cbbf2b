"""Can a server hold a crawl, or fill its memory? Each crawl here runs under a cap on both."""

import gzip
import hashlib
import random
import subprocess
import sys
import time
import zlib
from functools import cache
from itertools import chain, repeat

import pytest
from evidence import TEST_NAMES, assert_sound, records
from web import Answer, page, plain

MOST_BYTES = 400_000_000
# A child's peak starts at its parent's, so a small process stands between the test and the crawl.
CAPPED = """
import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, timeout=120).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(code)
"""


def capped_crawl(softstep, *words, most_bytes=MOST_BYTES):
    command = softstep.words("crawl", "-o", softstep.folder, "--delay", "0", TEST_NAMES, *words)
    done = subprocess.run([sys.executable, "-c", CAPPED, *command], capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert int(done.stdout) < most_bytes
    assert softstep.json("status")["state"] == "finished"


def beside_good_pages(serve, routes, links=None):
    return serve({"/": page("/before", *(routes if links is None else links), "/after"), **GOOD, **routes})


GOOD = {"/before": page(title="good"), "/after": page("/last", title="good"), "/last": page(title="good", text="end")}


def assert_good_pages_fetched(softstep, site):
    assert {row["url"] for row in softstep.export() if row["title"] == "good"} == set(map(site.url, GOOD))


def detail(softstep, url):
    return softstep.json("why", url)["detail"]


@cache
def bomb(start=b"<p>"):
    """One gzip member that inflates to 1 GB. After a full flush, a block can be repeated as it is."""
    deflate, block = zlib.compressobj(wbits=31), b" " * 1_000_000
    first = deflate.compress(start) + deflate.flush(zlib.Z_FULL_FLUSH)
    again = deflate.compress(block) + deflate.flush(zlib.Z_FULL_FLUSH)
    checksum = zlib.crc32(start)
    for _ in range(1000):
        checksum = zlib.crc32(block, checksum)
    trailer = checksum.to_bytes(4, "little") + (len(start) + 1000 * len(block)).to_bytes(4, "little")
    return first + again * 1000 + deflate.flush()[:-8] + trailer


def drip(byte):
    while True:
        yield byte
        time.sleep(1)


def test_bombs_and_endless_streams_are_cut_at_the_size_limit_and_not_retried(serve, softstep):
    routes = {
        "/bomb": Answer(bomb(), headers={"Content-Encoding": "gzip"}),
        "/bomb-in-a-bomb": Answer(gzip.compress(bomb()), headers={"Content-Encoding": "gzip, gzip"}),
        "/endless": Answer(repeat(b"<p>more" * 10_000)),
        "/endless-tag": Answer(chain([b'<a href="'], repeat(b"x" * 65536))),
        "/a-terabyte": Answer(repeat(b"y" * 65536), headers={"Content-Length": 10**12}),
    }
    site = beside_good_pages(serve, routes)
    capped_crawl(softstep, site.url(), "--per-host", "8")
    assert site.repeats() == {}
    rows = softstep.pages()
    assert {(rows[site.url(path)]["truncated"], rows[site.url(path)]["bytes"]) for path in routes} == {(True, 10**7)}
    assert "size limit" in detail(softstep, site.url("/bomb"))
    assert "size limit" in detail(softstep, site.url("/endless"))
    assert_good_pages_fetched(softstep, site)


def test_slow_answers_and_endless_heads_are_cut(serve, softstep):
    status = b"HTTP/1.1 200 OK\r\n"
    heads = {
        "/slow-head": lambda hit: Answer(raw=chain([status], drip(b"x"))),
        "/endless-head": lambda hit: Answer(raw=chain([status], repeat(b"X-More: more\r\n" * 1000))),
        "/endless-hints": lambda hit: Answer(raw=repeat(b"HTTP/1.1 103 Early Hints\r\n\r\n" * 100)),
    }
    site = beside_good_pages(serve, {"/slow": lambda hit: Answer(drip(b"x")), **heads})
    capped_crawl(softstep, site.url(), "--per-host", "8", "--timeout", "2", "--retries", "1")
    assert site.targets().count("/slow") == 1
    assert "time limit" in detail(softstep, site.url("/slow"))
    cuts = {record.url: record.fields.get("WARC-Truncated") for record in records(softstep.folder) if record.body}
    assert cuts[site.url("/slow")] == "time"
    rows = softstep.pages()
    assert [path for path in heads if not rows[site.url(path)]["error"]] == []
    assert_good_pages_fetched(softstep, site)


def formatting(count):
    return "".join(f"<b id={n}>" for n in range(count))


MARKUP = {
    "nested": lambda: "<div>" * 200_000,
    "nested-tables": lambda: "<table><tr><td>" * 13_000,
    "reopened": lambda: f"<p>{formatting(5000)}" + "<p>x" * 100_000,
    "reopened-in-a-small-page": lambda: f"<p>{formatting(3000)}" + "<p>x" * 20_000,
    "reopened-under-3-mb": lambda: f"<p>{formatting(10_000)}" + "<p>x" * 29_000,
    "misnested": lambda: "<a><b><div>" * 6000 + "</a>" * 6000,
    "attributes": lambda: "<p " + " ".join(f"a{n}" for n in range(200_000)) + ">",
}


@pytest.mark.parametrize("flags", [[], ["--assets"]], ids=["pages", "with assets"])
@pytest.mark.slow
def test_pathological_markup_is_read_to_its_last_link(serve, softstep, flags):
    routes = {f"/{name}/": markup() + "<a href=next>link</a>" for name, markup in MARKUP.items()}
    site = beside_good_pages(serve, routes)
    capped_crawl(softstep, site.url(), *flags)
    assert sorted(site.targets()) == sorted(["/", *GOOD, *routes, *(path + "next" for path in routes)])
    assert_good_pages_fetched(softstep, site)


@pytest.mark.slow
def test_a_million_links_on_one_page(serve, softstep):
    site = beside_good_pages(serve, {"/million": "".join(f"<a href=/n/{n}>" for n in range(1_000_000))})
    capped_crawl(softstep, site.url(), "--max-size", "30MB", "--exclude", "/n/*")
    assert "first 100,000 links" in detail(softstep, site.url("/million"))
    assert softstep.json("status")["skipped"]["excluded"] > 0
    assert_good_pages_fetched(softstep, site)


def test_a_thousand_wildcard_rules(serve, softstep):
    rules = "".join(f"Disallow: /{'*a' * 30}*b{n}$\n" for n in range(1000))
    near_misses, barred = [f"/{'a' * 1000}{n}" for n in range(20)], f"/{'a' * 1000}b999"
    site = beside_good_pages(serve, {"/robots.txt": plain(f"User-agent: *\n{rules}")}, [*near_misses, barred])
    capped_crawl(softstep, site.url())
    assert sorted(site.targets()) == sorted(["/", *GOOD, *near_misses])
    assert "line 1001" in detail(softstep, site.url(barred))
    assert_good_pages_fetched(softstep, site)


def test_a_robots_txt_without_an_end_is_obeyed_as_far_as_it_was_read(serve, softstep):
    rules = b"User-agent: *\nDisallow: /private\n"
    routes = {
        "endless.test/robots.txt": plain(chain([rules], repeat(b"# more\n" * 10_000))),
        "bomb.test/robots.txt": Answer(bomb(rules), headers={"Content-Type": "text/plain", "Content-Encoding": "gzip"}),
    }
    site = serve({**routes, "/": page("/private", "/open")})
    capped_crawl(softstep, site.url(host="endless.test"), site.url(host="bomb.test"))
    assert site.targets("endless.test") == site.targets("bomb.test") == ["/", "/open"]


def sitemap(root, entry, urls, before=""):
    entries = "".join(f"<{entry}><loc>{url}</loc></{entry}>" for url in urls)
    return Answer(f"{before}<{root}>{entries}</{root}>", headers={"Content-Type": "application/xml"})


def test_sitemaps_that_loop_breed_or_explode(serve, softstep):
    site = beside_good_pages(serve, {})
    laughs = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    maps = {
        "/self.xml": sitemap("sitemapindex", "sitemap", map(site.url, ["/self.xml", "/honest.xml"])),
        "/bomb.xml.gz": Answer(bomb(b"<urlset>"), headers={"Content-Type": "application/gzip"}),
        "/laughs.xml": sitemap("urlset", "url", [site.url("/&e10;")], f"<!DOCTYPE urlset [{laughs}]>"),
        "/nested.xml": sitemap("urlset", "url", ["<a>" * 200_000]),
    }
    chained = [f"/chain/{n}.xml" for n in range(1000)]
    site.routes |= {
        "/robots.txt": plain("".join(f"Sitemap: {site.url(path)}\n" for path in [*maps, chained[0]])),
        "/honest.xml": sitemap("urlset", "url", [site.url("/listed")]),
        **maps,
        **{
            path: sitemap("sitemapindex", "sitemap", [site.url(f"/chain/{n + 1}.xml")])
            for n, path in enumerate(chained)
        },
    }
    capped_crawl(softstep, site.url())
    assert site.repeats() == {}
    assert {*maps, "/listed"} <= set(site.targets())
    followed = len(set(chained) & set(site.targets()))
    assert 2 <= followed <= 30
    assert softstep.json("why", site.url(chained[followed]))["state"] == "skipped"
    assert "first 50 MB" in detail(softstep, site.url("/bomb.xml.gz"))
    assert_good_pages_fetched(softstep, site)


def test_an_endless_chain_of_stylesheets_ends(serve, softstep):
    sheets = {f"/{n}.css": Answer(f'@import "{n + 1}.css";', headers={"Content-Type": "text/css"}) for n in range(1000)}
    site = serve({"/": "<link rel=stylesheet href=/0.css>", **sheets})
    capped_crawl(softstep, site.url(), "--assets")
    assert 3 <= len(site.targets()) <= 30
    assert sum(softstep.json("status")["skipped"].values()) == 1


@pytest.mark.slow
def test_a_wanted_download_larger_than_the_memory_used_is_archived_whole(serve, softstep):
    block, count = random.Random(0).randbytes(1_000_000), 200
    film = Answer(repeat(block, count), headers={"Content-Type": "video/mp4", "Content-Length": count * len(block)})
    site = beside_good_pages(serve, {"/film.mp4": film})
    capped_crawl(
        softstep, site.url(), "--types", "video", "--max-size", "1GB", "--timeout", "100", most_bytes=150_000_000
    )
    digest = hashlib.sha256()
    for _ in range(count):
        digest.update(block)
    row = softstep.pages()[site.url("/film.mp4")]
    assert (row["bytes"], row["truncated"], row["digest"]) == (200_000_000, False, f"sha256:{digest.hexdigest()}")
    assert_sound(softstep)
    assert_good_pages_fetched(softstep, site)
