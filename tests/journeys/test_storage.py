"""Is the folder safe from a full disk and from mistakes, and does the archive hold what was served?"""

import random
import resource
import shlex
import shutil
import subprocess

import pytest
from evidence import assert_sound, edit_database, records, star, stored_pages, wait_until, warc_files
from web import Answer, page


def bulky(count, size):
    """Pages that compress to about `size` bytes each."""
    return star(count, lambda number: random.Random(number).randbytes(size).hex())


def contents(folder):
    """Without the side files that SQLite makes for any reader."""
    files = [path for path in folder.rglob("*") if path.is_file() and not path.name.endswith(("-shm", "-wal"))]
    return {path: path.read_bytes() for path in files}


def assert_complete(softstep, site):
    assert stored_pages(softstep.folder) == sorted(map(site.url, site.routes))
    bodies = {record.url: record.body.decode() for record in records(softstep.folder) if record.type == "response"}
    assert all(bodies[site.url(target)] == text for target, text in site.routes.items())
    assert_sound(softstep)


@pytest.mark.parametrize("size", ["64k", "2m"], ids=["from the start", "on the way"])
def test_a_full_disk_stops_the_crawl_and_room_resumes_it(serve, softstep, size):
    (softstep.cwd / "disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size={size} tmpfs disk"
    if not shutil.which("unshare") or subprocess.run([*private, mount], cwd=softstep.cwd).returncode:
        pytest.skip("this machine allows no tmpfs in a private mount namespace")
    site = serve(bulky(60, 50_000))
    crawl = shlex.join(softstep.words("crawl", site.url(), "-o", "disk/test.crawl", "--delay", "0"))
    script = f"""{mount} || exit
        {crawl} 2> full.txt; echo $?
        mount -o remount,size=64m disk && {crawl}; echo $?
        cp -r disk/test.crawl ."""
    done = subprocess.run([*private, script], cwd=softstep.cwd, capture_output=True, text=True, timeout=120)
    said = (softstep.cwd / "full.txt").read_text()
    assert done.stdout.split() == ["1", "0"], said + done.stderr
    assert "Traceback" not in said
    assert "disk/test.crawl" in said.splitlines()[-1]
    assert "is full" in said.splitlines()[-1]
    assert_complete(softstep, site)


@pytest.mark.parametrize(("limit", "size"), [(1_500_000, 50_000), (900_000, 10)], ids=["archive", "database"])
def test_a_file_size_limit_stops_the_crawl_and_lifting_it_resumes(serve, softstep, limit, size):
    site = serve(bulky(300 if size < 1000 else 60, size))
    flags = ["--delay", "0.05"] if size < 1000 else []  # many small commits fill the database's log first
    said = softstep.crawl(
        site.url(), *flags, code=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    ).stderr
    assert site.targets()
    assert "test.crawl" in said.splitlines()[-1]
    assert "free space" in said.splitlines()[-1]
    softstep.crawl(site.url())
    assert_complete(softstep, site)


def test_a_second_crawl_on_a_folder_in_use_does_no_harm(serve, softstep):
    refused = []

    def held(hit):
        wait_until(lambda: refused)
        return page()

    site = serve({**star(3), "/1": held})
    first = softstep.start("crawl", site.url(), "-o", softstep.folder, "--delay", "0")
    wait_until(lambda: "/1" in site.targets(), first)
    assert softstep.json("status")["state"] == "running"
    refused.append(softstep.crawl(site.url("/other"), "--max-pages", "1", code=2))
    assert "in use" in refused[0].stderr
    assert first.wait(60) == 0
    assert sorted(site.targets()) == sorted(site.routes)
    assert_sound(softstep)


@pytest.mark.parametrize("name", ["thesis.txt", "crawl.db"])
def test_a_folder_that_is_no_crawl_is_left_alone(serve, softstep, name):
    site = serve(star(1))
    softstep.folder.mkdir()
    (softstep.folder / name).write_text("years of work\n" * 100)
    before = contents(softstep.folder)
    for done in softstep.crawl(site.url(), code=2), softstep("status", softstep.folder, code=2):
        assert "not a" in done.stderr
        assert len(done.stderr.splitlines()) == 1
    assert contents(softstep.folder) == before
    assert [path.name for path in softstep.folder.iterdir()] == [name]
    assert site.log == []


def test_a_newer_format_is_refused_untouched(serve, softstep):
    site = serve(star(2))
    softstep.crawl(site.url(), "--max-pages", "1")
    edit_database(softstep.folder, "UPDATE meta SET value = '999' WHERE name = 'format'")
    before = contents(softstep.folder)
    for done in softstep.crawl("--max-pages", "none", code=2), softstep("export", softstep.folder, code=2):
        assert "newer softstep" in done.stderr
    assert contents(softstep.folder) == before
    assert site.targets() == ["/"]


def test_the_archive_rotates_into_files_that_stand_alone(serve, softstep):
    site = serve(bulky(20, 10_000))
    softstep.crawl(site.url(), "--warc-size", "50KB")
    files, found = warc_files(softstep.folder), records(softstep.folder)
    assert len(files) >= 4
    assert all(50_000 <= path.stat().st_size < 65_000 for path in files[:-1])
    for path in files:
        info, *rest = [record for record in found if record.file == path.name]
        assert (info.type, info.fields["WARC-Filename"]) == ("warcinfo", path.name)
        assert [record.type for record in rest] == ["response", "request"] * (len(rest) // 2)
        for response, request in zip(rest[::2], rest[1::2], strict=True):
            assert request.fields["WARC-Concurrent-To"] == response.fields["WARC-Record-ID"]
    assert_complete(softstep, site)
    assert softstep("cat", softstep.folder, site.url("/19")).stdout == site.routes["/19"]


def test_a_copy_is_a_revisit_record_that_names_its_original(serve, softstep):
    text = page(text="the same words " * 200)
    site = serve({"/": page("/a", "/b", "/c"), "/a": text, "/b": text, "/c": Answer(text)})
    softstep.crawl(site.url(), "--max-pages", "3")
    softstep.crawl("--max-pages", "none")
    stored = {record.url: record for record in records(softstep.folder) if record.type != "request"}
    original, pages = stored[site.url("/a")], softstep.pages()
    assert (original.type, pages[original.url]["duplicate_of"]) == ("response", None)
    for url in site.url("/b"), site.url("/c"):
        copy = stored[url]
        assert (copy.type, copy.body, pages[url]["duplicate_of"]) == ("revisit", b"", original.url)
        assert copy.fields["WARC-Refers-To-Target-URI"] == original.url
        assert copy.fields["WARC-Refers-To-Date"] == original.fields["WARC-Date"]
        assert copy.fields["WARC-Payload-Digest"] == original.fields["WARC-Payload-Digest"]
        assert softstep("cat", softstep.folder, url).stdout == text
    assert softstep.json("status")["duplicates"] == 2
    assert_sound(softstep)


def flip_a_bit(path, record):
    data = bytearray(path.read_bytes())
    data[record.offset + record.length // 2] ^= 1
    path.write_bytes(data)


DAMAGE = {
    "a flipped bit": flip_a_bit,
    "a file cut inside a record": lambda path, record: path.write_bytes(path.read_bytes()[: record.offset + 50]),
    "a file cut between records": lambda path, record: path.write_bytes(path.read_bytes()[: record.offset]),
    "a missing file": lambda path, record: path.unlink(),
    "a row that points elsewhere": lambda path, record: edit_database(
        path.parent.parent, "UPDATE capture SET warc_offset = warc_offset + 1 WHERE url = ?", record.url
    ),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=list(DAMAGE))
def test_verify_finds_damage(serve, softstep, damage):
    site = serve(bulky(3, 2000))
    softstep.crawl(site.url())
    found = records(softstep.folder)
    assert softstep.json("verify") == {"ok": True, "records": len(found), "problems": []}
    record = next(record for record in found if record.url == site.url("/1"))
    damage(softstep.folder / "warc" / record.file, record)
    verdict = softstep.json("verify", code=1)
    assert verdict["ok"] is False
    assert any(record.file in problem for problem in verdict["problems"])
