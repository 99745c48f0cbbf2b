"""An archive outside the crawl's folder: in S3, or at a shared path."""

import io
import random
import threading

import pytest
from evidence import star, wait_until
from warcio.archiveiterator import ArchiveIterator
from web import Answer, page


@pytest.fixture
def storage(request, tmp_path):
    """The place, and a client of it that is not softstep's."""
    if request.param == "s3":
        s3 = request.getfixturevalue("s3")
        return (place := s3.new_place()), s3.store(place)
    stores = pytest.importorskip("obstore.store")
    return tmp_path / "shared", stores.LocalStore(tmp_path / "shared", mkdir=True)


def warcs(store):
    """All that is there, but for the mark, must be whole WARC files."""
    found = {each["path"]: [] for each in store.list().collect() if each["path"] != "softstep-archive.txt"}
    for name, urls in found.items():
        assert name.startswith("softstep-") and name.endswith(".warc.gz")
        for record in ArchiveIterator(io.BytesIO(store.get(name).bytes()), check_digests="raise"):
            record.content_stream().read()
            if record.rec_type == "response" and record.http_headers.get_statuscode() == "200":
                urls.append(record.rec_headers["WARC-Target-URI"])
    return found


@pytest.mark.parametrize(("storage", "shared"), [("s3", True), ("s3", False), ("path", True)], indirect=["storage"])
def test_it_is_read_while_it_grows_and_is_whole_after_a_kill(softstep, serve, request, storage, shared):
    (place, store), routes, let_go = storage, star(20), threading.Event()
    routes["/12"] = lambda _: let_go.wait(90) and page(text="at last")
    site, db = serve(routes), ["--db", request.getfixturevalue("postgres").new_database()] if shared else []
    words = [site.url(), "--delay=0", "--timeout=90", "--warc-size=5kB", "--archive", place, *db]
    process = softstep.start("crawl", "-o", softstep.folder, *words)
    wait_until(lambda: "/12" in site.targets() and len(softstep.export("captures")) >= len(site.targets()) - 1, process)
    assert softstep.read("cat", softstep.folder, site.url(site.targets()[-2])) == routes[site.targets()[-2]]
    assert softstep.json("verify")["problems"] == []
    process.kill()
    process.wait()
    let_go.set()
    softstep.crawl()
    files = warcs(store)
    assert len(files) > 3 and sorted(url for urls in files.values() for url in urls) == sorted(map(site.url, routes))
    assert softstep.json("verify")["problems"] == [] and not (softstep.folder / "warc").exists()

    assert "another crawl's archive" in softstep("crawl", "-o", "b", site.url(), "--archive", place, code=2).stderr
    assert warcs(store) == files and not (softstep.cwd / "b").exists()

    lost, cut, changed, *_ = files
    store.delete(lost)
    store.put(cut, bytes(store.get(cut).bytes())[:-400])
    store.put(changed, (data := bytes(store.get(changed).bytes()))[:900] + bytes(20) + data[920:])
    problems = softstep.json("verify", code=1)["problems"]
    assert {problem.partition(":")[0] for problem in problems} == {lost, cut, changed}


@pytest.mark.parametrize("storage", ["s3"], indirect=True)
@pytest.mark.slow
def test_a_file_too_large_for_one_upload(softstep, serve, storage):
    (place, store), body = storage, random.Random(0).randbytes(36_000_000)
    site = serve({"/": Answer(body, headers={"Content-Type": "application/pdf"})})
    softstep.crawl(site.url(), "--types=pdf", "--max-size=none", "--archive", place)
    assert list(warcs(store).values()) == [[site.url()]]
    assert softstep("cat", softstep.folder, site.url()).raw == body
