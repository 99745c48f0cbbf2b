"""A large WACZ has its index in blocks, of which a viewer loads only those that it needs."""

import gzip
import io
import json
import os
import subprocess
import tracemalloc
import zipfile
from hashlib import sha256
from pathlib import Path
from urllib.request import urlopen

import pytest
from web import page

from softstep import open_crawl
from softstep.results.export import cdxj, wacz

TESTS = Path(__file__).parents[1]
VENV = Path(os.environ.get("REPLAY_VENV", TESTS.parent / ".venv-replay"))
PAGES = {path: page(title=path) for path in ("/a", "/b", "/c/", "/d%2Ce", "/f?z=1&a=2")}


def index_line(url):
    return f"{cdxj.search_key(url)} 20300101000000 {json.dumps({'url': url})}\n".encode()


def read_blocks(starts, blocks):
    """Each block's lines, found as a viewer finds them."""
    meta, *lines = starts.splitlines()
    assert meta == b'!meta 0 {"format": "cdxj-gzip-1.0", "filename": "index.cdx.gz"}'
    for line in lines:
        key, stamp, about = line.split(b" ", 2)
        place = json.loads(about)
        block = blocks[place["offset"] :][: place["length"]]
        assert place["digest"] == f"sha256:{sha256(block).hexdigest()}"
        text = gzip.decompress(block)
        assert text.startswith(key + b" " + stamp + b" {")
        yield text.splitlines(keepends=True)


def in_blocks(lines):
    cdxj.write_blocks(lines, blocks := io.BytesIO(), starts := io.BytesIO(), "index.cdx.gz")
    return list(read_blocks(starts.getvalue(), blocks.getvalue()))


@pytest.mark.parametrize(("count", "sizes"), [(1000, [1000]), (2001, [1000, 1000, 1])])
def test_the_blocks_hold_every_line_in_order(count, sizes):
    lines = sorted(index_line(f"http://h.test/{n}") for n in range(count))
    blocks = in_blocks(lines)
    assert [len(each) for each in blocks] == sizes and [line for each in blocks for line in each] == lines


KEYS = {
    "http://www.h.test:81/A?b=1&a=2": ["test,h:81)/a?a=2&b=1"],
    "http://h.test/a/": ["test,h)/a", "test,h)/a/"],
    "http://h.test/Talk%3Aa": ["test,h)/talk%3aa", "test,h)/talk:a"],
    "http://h.test/?a=1&a-b=2": ["test,h)/?a-b=2&a=1", "test,h)/?a=1&a-b=2"],
}


@pytest.mark.parametrize(("url", "keys"), KEYS.items())
def test_a_url_is_under_the_keys_of_both_pywb_and_replayweb(url, keys):
    assert [line.split()[0].decode() for line in in_blocks([index_line(url)])[0]] == keys


@pytest.mark.slow
def test_twice_the_lines_take_no_more_memory(tmp_path):
    peaks = []
    for count in 40_000, 80_000:
        lines = (b'test,h)/%d 20300101000000 {"url": "http://h.test/%d"}\n' % (n, n) for n in range(count))
        with open(tmp_path / "blocks", "wb") as blocks, open(tmp_path / "starts", "wb") as starts:
            tracemalloc.start()
            cdxj.write_blocks(lines, blocks, starts, "index.cdx.gz")
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


@pytest.mark.slow
@pytest.mark.skipif(not (VENV / "bin/wacz").exists(), reason="`make test` installs pywb and wacz")
def test_a_large_wacz_has_only_the_blocks_and_is_valid_and_replays(serve, softstep, tmp_path, monkeypatch):
    site = serve({"/": page(*PAGES), **PAGES})
    softstep.crawl(site.url())
    monkeypatch.setattr(wacz, "MOST_PLAIN_RECORDS", 6)
    monkeypatch.setattr(cdxj, "_BLOCK_LINES", 2)
    path = tmp_path / "out.wacz"
    assert open_crawl(softstep.folder).export(path) == 7
    done = subprocess.run([VENV / "bin/wacz", "validate", "-f", path], capture_output=True, text=True)
    assert done.returncode == 0 and "Validation succeeded" in done.stdout, done
    with zipfile.ZipFile(path) as package:
        assert [name for name in package.namelist() if "index" in name] == ["indexes/index.cdx.gz", "indexes/index.idx"]
        assert package.getinfo("indexes/index.cdx.gz").compress_type == zipfile.ZIP_STORED
        blocks = list(read_blocks(package.read("indexes/index.idx"), package.read("indexes/index.cdx.gz")))
        package.extractall(home := tmp_path / "pywb")
    (index := home / "index.cdxj").write_bytes(b"".join(line for each in blocks for line in each))
    words = [VENV / "bin/python", "-I", TESTS / "replayer.py", "--index", index, *(home / "archive").iterdir()]
    with subprocess.Popen(words, cwd=home, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            port = int(process.stdout.readline())
            for target, html in PAGES.items():
                with urlopen(f"http://127.0.0.1:{port}/crawl/id_/{site.url(target)}", timeout=60) as answer:
                    assert answer.read() == html.encode()
        finally:
            process.kill()
    assert not (home / "outside.log").exists()
