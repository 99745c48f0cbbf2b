"""Every reader goes on past a WARC file that is deleted, cut or damaged, and says what it left out."""

import gzip
import html
import io
import json
import os
import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path
from random import Random
from types import SimpleNamespace
from urllib.parse import quote
from urllib.request import urlopen

import pyarrow.parquet
import pytest
from mazes import prose
from relay import Relay
from viewer import dashboard
from web import Answer, Site, page

from softstep import Crawler, open_crawl
from softstep.model.errors import OutageError, StorageError
from softstep.results.search import Index
from softstep.store.archive.storage import Directory

TESTS = Path(__file__).parents[1]
VENV = Path(os.environ.get("REPLAY_VENV", TESTS.parent / ".venv-replay"))

PAGES = {f"/{name}": page("/a", title=name, text=f"<h1>heron</h1> {prose(n)}") for n, name in enumerate("abcdef")}
PAGES["/copy"] = PAGES["/d"]
RUNS = [["/a", "/b"], ["/c", "/d", "/e"], ["/f", "/copy"]]
"""Each writes one file. The second is damaged, and /copy is a revisit of a record in it."""
DAMAGE = {
    "deleted": (lambda data, at: None, {"/c", "/d", "/e", "/copy"}),
    "cut": (lambda data, at: data[:at], {"/d", "/e", "/copy"}),
    "overwritten": (lambda data, at: data[:at] + bytes(40) + data[at + 40 :], {"/d", "/copy"}),
}


def crawl_in_three_runs(folder, **settings):
    with closing(Site(PAGES)) as site:
        for paths in RUNS:
            Crawler(folder, delay=0, scope="seeds", order="bfs", **settings).run(*map(site.url, paths))
    return site.url


def middle_of(folder, url):
    """The file with this URL's record, and an offset inside that."""
    with closing(sqlite3.connect(folder / "crawl.db")) as db:
        sql = "SELECT name, warc_offset + warc_length / 2 FROM capture JOIN warc ON warc.id = warc WHERE url = ?"
        return db.execute(sql, [url]).fetchone()


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damage") / "sound.crawl"
    return SimpleNamespace(folder=folder, url=crawl_in_three_runs(folder))


@pytest.fixture
def damage(sound, tmp_path, caplog):
    def damage(kind):
        folder, (spoil, paths) = shutil.copytree(sound.folder, tmp_path / "test.crawl"), DAMAGE[kind]
        name, at = middle_of(folder, sound.url("/d"))
        file, lost = folder / "warc" / name, set(map(sound.url, paths))
        data = spoil(file.read_bytes(), at)
        file.unlink() if data is None else file.write_bytes(data)

        def told(count, message=None):
            """Without a message, the one warning since the last call."""
            if message is None:
                (message,) = caplog.messages
                caplog.clear()
            counted = f" {count} page{'s' * (count > 1)}" in message
            named = any(f"{url} cannot be read from {file}" in message for url in lost)
            return counted and named and advised in message

        advised, kept = f"softstep repair {folder} and then softstep crawl", set(map(sound.url, PAGES)) - lost
        return SimpleNamespace(crawl=open_crawl(folder), folder=folder, file=file, lost=lost, kept=kept, told=told)

    return damage


@pytest.fixture(params=DAMAGE)
def damaged(damage, request):
    return damage(request.param)


def test_a_row_stays_without_the_fields_of_its_lost_body(damaged, tmp_path):
    rows = list(damaged.crawl.pages(fields="url,title,h1"))
    assert {row["url"] for row in rows if row["h1"] is None} == damaged.lost
    assert all(row["title"] for row in rows) and damaged.told(len(damaged.lost))
    assert damaged.crawl.export(tmp_path / "out.parquet", fields="url,h1") == len(PAGES)
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet")["h1"].null_count == len(damaged.lost)
    assert damaged.told(len(damaged.lost))
    assert damaged.crawl.export(tmp_path / "out.csv") == len(PAGES) and damaged.told(len(damaged.lost))  # for `noise`


def test_links_and_clean_pages_leave_out_the_lost(damaged):
    assert {row["source"] for row in damaged.crawl.links()} == damaged.kept and damaged.told(len(damaged.lost))
    assert {row["url"] for row in damaged.crawl.pages(clean=True)} == damaged.kept
    assert damaged.told(len(damaged.lost))


def test_the_commands_say_it_on_stderr(damage, softstep, sound):
    damaged = damage("overwritten")
    assert damaged.told(2, softstep("export", damaged.folder, "--format", "markdown", "-o", "md").stderr)
    assert len(os.listdir(softstep.cwd / "md")) == len(damaged.kept)
    found = softstep("search", damaged.folder, "heron", "--json")
    assert json.loads(found.stdout)["total"] == len(damaged.kept) and damaged.told(2, found.stderr)
    assert damaged.told(2, softstep("report", damaged.folder).stderr)
    assert damaged.told(2, (damaged.folder / "report.html").read_text())
    said = softstep("cat", damaged.folder, sound.url("/copy"), code=1).stderr
    assert f"{sound.url('/copy')} cannot be read from {damaged.file}" in said and "softstep repair" in said
    assert "softstep repair" in damaged.crawl.why(sound.url("/d")).detail


def test_every_search_says_it_until_the_file_is_back(damaged, sound, caplog):
    for _ in range(2):
        assert {hit.url for hit in damaged.crawl.search("heron").hits} == damaged.kept
        assert damaged.told(len(damaged.lost))
    shutil.copy(sound.folder / "warc" / damaged.file.name, damaged.file)
    assert damaged.crawl.search("heron").total == len(PAGES) - 1 and not caplog.messages


def test_short_steps_of_indexing_get_past_the_lost_pages(damage):
    damaged = damage("deleted")
    damaged.crawl.report()  # which judges the pages
    index = Index(damaged.folder)
    assert any(index.catch_up(0) for _ in PAGES) and index.search("heron").total == len(damaged.kept)


def test_a_missing_file_is_not_looked_for_again_for_each_page(damage, monkeypatch):
    damaged, opened, real = damage("deleted"), [], Directory.open
    monkeypatch.setattr(Directory, "open", lambda self, name: opened.append(name) or real(self, name))
    assert len(list(damaged.crawl.links())) == len(damaged.kept)
    assert opened.count(damaged.file.name) < len(damaged.lost)


def test_the_dashboard_says_it(damage, sound):
    damaged = damage("cut")
    with dashboard(damaged.folder) as get:
        found = get.indexed("heron")
        assert found["total"] == len(damaged.kept) and damaged.told(3, found["left_out"])
        assert damaged.told(3, html.unescape(get("/search?q=heron")))
        assert damaged.told(1, html.unescape(get(f"/page?url={quote(sound.url('/e'))}")))


def replayable(index, read):
    """The pages in an index. Each line must lead to a sound record of its URL."""
    urls = set()
    for line in index.splitlines():
        entry = json.loads(line.split(b" ", 2)[2])
        record = gzip.decompress(read(entry["filename"])[int(entry["offset"]) :][: int(entry["length"])])
        assert f"WARC-Target-URI: {entry['url']}\r\n".encode() in record
        urls.add(entry["url"])
    return {url for url in urls if not url.endswith("/robots.txt")}


def packed_pages(path):
    with zipfile.ZipFile(path) as package:
        for name in package.namelist():
            assert not name.startswith("archive/") or gzip.decompress(package.read(name)).startswith(b"WARC/1.1")
        urls = replayable(package.read("indexes/index.cdx"), lambda name: package.read(f"archive/{name}"))
        assert {json.loads(line)["url"] for line in package.read("pages/pages.jsonl").splitlines()[1:]} == urls
    return urls


def test_wacz_and_cdxj_name_only_sound_records(damaged, tmp_path):
    damaged.crawl.export(tmp_path / "out.wacz")
    assert packed_pages(tmp_path / "out.wacz") == damaged.kept and damaged.told(len(damaged.lost))
    damaged.crawl.export(index := io.BytesIO(), format="cdxj")
    assert replayable(index.getvalue(), lambda name: (damaged.folder / "warc" / name).read_bytes()) == damaged.kept
    assert damaged.told(len(damaged.lost))


def test_damage_that_the_database_has_forgotten_is_no_loss(damaged, tmp_path, caplog):
    with closing(sqlite3.connect(damaged.folder / "crawl.db")) as db, db:
        for url in damaged.lost:
            db.execute("DELETE FROM capture WHERE url = ?", [url])
            db.execute("UPDATE url SET capture = NULL, state = 0 WHERE url = ?", [url])
    damaged.crawl.export(tmp_path / "out.wacz")
    assert packed_pages(tmp_path / "out.wacz") == damaged.kept
    assert damaged.crawl.search("heron").total == len(damaged.kept) and not caplog.messages


@pytest.mark.skipif(not (VENV / "bin/wacz").exists(), reason="`make test` installs pywb and wacz")
def test_a_wacz_with_a_stretch_left_out_is_valid_and_replays(damage, sound, tmp_path):
    damage("overwritten").crawl.export(path := tmp_path / "out.wacz")
    done = subprocess.run([VENV / "bin/wacz", "validate", "-f", path], capture_output=True, text=True)
    assert done.returncode == 0 and "Validation succeeded" in done.stdout, done
    shutil.unpack_archive(path, unpacked := tmp_path / "unpacked", "zip")
    index = (unpacked / "indexes/index.cdx").rename(unpacked / "index.cdxj")
    words = [VENV / "bin/python", "-I", TESTS / "replayer.py", "--index", index, *(unpacked / "archive").iterdir()]
    with subprocess.Popen(words, cwd=unpacked, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            port = int(process.stdout.readline())
            with urlopen(f"http://127.0.0.1:{port}/crawl/id_/{sound.url('/e')}", timeout=60) as answer:
                assert answer.read() == PAGES["/e"].encode()
        finally:
            process.kill()


def test_damage_that_stops_the_decoding_is_not_taken_for_the_bodys_end(serve, tmp_path):
    encoded = gzip.compress(Random(1).randbytes(300_000))
    site = serve({"/": Answer(encoded, headers={"Content-Encoding": "gzip"})})
    Crawler(tmp_path / "c", delay=0).run(site.url())
    (file,) = (tmp_path / "c/warc").iterdir()
    with closing(sqlite3.connect(tmp_path / "c/crawl.db")) as db:
        start, length = db.execute(
            "SELECT warc_offset, warc_length FROM capture WHERE url = ?", [site.url()]
        ).fetchone()
    data = file.read_bytes()
    # Uncompressed, so that a byte of the payload can be changed and fail only the record's checksum.
    record = gzip.compress(gzip.decompress(data[start : start + length]), 0)
    file.write_bytes(data[:start] + record.replace(b"\r\n\r\n\x1f\x8b\x08", b"\r\n\r\n\x1f\x8b\x00"))
    with pytest.raises(StorageError, match="softstep repair"):
        open_crawl(tmp_path / "c").body(site.url())


READERS = {
    "rows": lambda crawl: list(crawl.pages()),
    "links": lambda crawl: list(crawl.links()),
    "search": lambda crawl: crawl.search("heron"),
    "report": lambda crawl: crawl.report(),
    "wacz": lambda crawl: crawl.export(io.BytesIO(), format="wacz"),
}


@pytest.mark.parametrize("read", READERS.values(), ids=list(READERS))
@pytest.mark.parametrize("failure", [OutageError("cannot reach it"), PermissionError(13, "access denied")], ids=str)
def test_storage_that_is_away_or_refuses_us_is_no_damage(sound, tmp_path, monkeypatch, caplog, read, failure):
    def refuse(self, name):
        raise failure

    monkeypatch.setattr(Directory, "open", refuse)
    with pytest.raises(StorageError, match=r"cannot reach it|access denied"):
        read(open_crawl(shutil.copytree(sound.folder, tmp_path / "c")))
    assert not caplog.messages


def test_in_s3_damage_is_left_out_and_an_outage_fails(s3, tmp_path, monkeypatch, caplog):
    folder, place = tmp_path / "c", s3.new_place()
    with closing(Relay(s3.port)) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.port}")
        url = crawl_in_three_runs(folder, archive=place)
        with relay.refusing(), pytest.raises(OutageError):
            open_crawl(folder).search("heron")
        name, at = middle_of(folder, url("/d"))
        whole = bytes(s3.store(place).get(name).bytes())
        for spoil, lost in DAMAGE.values():
            data, kept = spoil(whole, at), set(map(url, PAGES.keys() - lost))
            s3.store(place).delete(name) if data is None else s3.store(place).put(name, data)
            caplog.clear()
            assert {row["source"] for row in open_crawl(folder).links()} == kept
            open_crawl(folder).export(tmp_path / "out.wacz")
            assert packed_pages(tmp_path / "out.wacz") == kept
            assert [f" {len(lost)} pages" in each and f"{place}/{name}" in each for each in caplog.messages] == [
                True
            ] * 2
