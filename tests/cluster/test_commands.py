"""Every command says the same of a crawl in PostgreSQL and S3 as of the same crawl in one folder."""

import csv
import io
import json
import re
import time
import zipfile
from datetime import UTC, datetime

import mazes
import pyarrow.parquet
import pytest
from plugins.test_images import files, picture, sent
from results.test_dashboard import PAGES
from viewer import dashboard
from web import Answer, page, plain, redirect

TABLES = ("pages", "captures", "hosts", "links", "broken", "skipped", "changes", "rows")
OF_THE_MOMENT = {"fetched_at", "at", "elapsed_ms", "mean_ms", "record_id"}
HERON = page("/", title="Grey heron", text=f"A heron at Acme. {mazes.prose(1)}")


class Twins:
    def __init__(self, softstep, places):
        self.both, self._places = [], places
        for name in ("embedded", "shared"):
            (softstep.cwd / name).mkdir()
            (softstep.cwd / name / "c.toml").write_text("[plugins.monitor]\nterms = ['Acme']")
            self.both.append(type(softstep)(softstep.cwd / name))

    def crawl(self, *words, workers=1):
        self.both[0].crawl(*words)
        self.both[1].crawl(*words, *self._places, "--workers", workers)
        assert not {"crawl.db", "warc"} & {path.name for path in self.both[1].folder.iterdir()}

    def run(self, command, *words):
        for softstep in self.both:
            softstep(command, softstep.folder, *words)

    def agree(self, read):
        embedded, shared = map(read, self.both)
        assert shared == embedded
        return shared

    def table(self, *words):
        return self.agree(lambda softstep: timeless(softstep.export(*words)))

    def sizes(self):
        """Of the tables, which must agree, over an archive that must be sound."""
        assert self.agree(lambda softstep: softstep.json("verify")["problems"]) == []
        return {table: len(self.table(table)) for table in TABLES}


def timeless(rows):
    return sorted(({name: row[name] for name in row if name not in OF_THE_MOMENT} for row in rows), key=str)


def picked(document, *names):
    return {name: document[name] for name in names}


@pytest.fixture
def twins(softstep, postgres, s3):
    return Twins(softstep, ["--db", postgres.new_database(), "--archive", s3.new_place()])


@pytest.fixture
def site(serve):
    links = ["/heron", "/copy", "/tagged", "/news", "/moved", "/missing", "/private", "/a.png", "http://out.test/"]
    return serve(
        {
            "/robots.txt": plain("User-agent: *\nDisallow: /private"),
            "/": page(*links, title="Home"),
            "/heron": HERON,
            "/copy": [HERON],
            "/tagged": lambda hit: Answer(
                page(text="egret"), 304 if "if-none-match" in hit.headers else 200, {"ETag": '"1"'}
            ),
            "/news": page(text=mazes.prose(2)),
            "/moved": redirect("/heron"),
            "/a.png": sent(picture(1)),
        }
    )


def exported(softstep, name, *words):
    softstep.read("export", softstep.folder, *words, "-o", name)
    return softstep.cwd / name


def indexed(lines):
    return sorted((key, *picked(json.loads(rest), "url", "status", "digest").values()) for key, _, rest in lines)


def in_wacz(softstep):
    with zipfile.ZipFile(exported(softstep, "all.wacz")) as wacz:
        assert wacz.testzip() is None
        lines = [line.split(" ", 2) for line in softstep.read("export", softstep.folder, "--format=cdxj").splitlines()]
        for place in (json.loads(line[2]) for line in lines):
            assert wacz.read(f"archive/{place['filename']}")[int(place["offset"]) :][:2] == b"\x1f\x8b"
        return indexed(lines)


def test_the_commands_that_read(twins, site):
    twins.crawl(site.url(), "--per-host", 1, "--order", "bfs")
    assert twins.sizes() == dict(zip(TABLES, (7, 7, 1, 11, 1, 3, 0, 0), strict=True))
    twins.table("--fields", "+text,markdown,language,inlinks,rank")
    assert twins.agree(lambda s: picked(s.json("status"), "state", "fetched", "queued", "failed", "skipped"))["fetched"]
    for target in ("/heron", "/copy", "/moved", "/missing", "/private", "/a.png", "/unknown"):
        twins.agree(lambda s, t=target: re.sub(r" at \S+Z", "", s.read("why", s.folder, site.url(t), code=None)))
    assert twins.agree(lambda s: s.read("cat", s.folder, site.url("/copy"))) == HERON
    assert twins.agree(lambda s: [hit["title"] for hit in s.json("search", "heron")["hits"]]) == ["Grey heron"]

    assert twins.agree(lambda s: timeless(csv.DictReader(io.StringIO(exported(s, "all.csv").read_text()))))
    for table in ("captures", "hosts"):
        assert twins.agree(
            lambda s, t=table: timeless(pyarrow.parquet.read_table(exported(s, f"{t}.parquet", t)).to_pylist())
        )
    assert len(twins.agree(in_wacz)) == 8
    assert twins.agree(lambda s: sorted(path.name for path in exported(s, "md", "--format=markdown").rglob("*.md")))
    assert (
        twins.agree(lambda s: picked(s.json("report"), "pages", "keywords", "urls_extracted", "findings"))["pages"] == 7
    )

    shared = twins.both[1]
    with dashboard(shared.folder) as get:
        assert [hit["title"] for hit in get.indexed("heron")["hits"]] == ["Grey heron"]
        assert all(map(get, PAGES))
        assert "Grey heron" in get(f"/page?url={site.url('/heron')}")
        assert site.address in get("/hosts?q=127")


@pytest.mark.slow
def test_recrawl_and_prune(twins, site):
    twins.crawl(site.url(), "--order", "bfs", workers=2)
    asked = len(site.targets())
    twins.run("recrawl")
    assert len(site.targets()) == asked
    time.sleep(0.01)
    between = datetime.now(UTC).isoformat()
    site.routes.update({"/news": page("/new", text=mazes.prose(3)), "/new": page(text="bittern"), "/moved": None})
    twins.run("recrawl", "--all")
    changes = {(row["url"], row["change"]) for row in twins.table("changes")}
    assert changes == {(site.url("/news"), "changed"), (site.url("/new"), "new"), (site.url("/moved"), "gone")}
    assert mazes.prose(2) in twins.agree(lambda s: s.read("cat", s.folder, site.url("/news"), "--at", between))
    before = twins.sizes()
    twins.run("prune", "--older-than", between, "--yes")
    assert twins.sizes()["captures"] == before["captures"] - asked // 2
    assert twins.agree(lambda s: s.read("cat", s.folder, site.url("/copy"))) == HERON
    assert "egret" in twins.agree(lambda s: s.read("cat", s.folder, site.url("/tagged")))
    assert twins.agree(lambda s: [hit["url"] for hit in s.json("search", "bittern")["hits"]]) == [site.url("/new")]


def test_plug_ins_live_on_two_workers_and_afterwards(twins, site):
    plugins = ["--plugin", "images", "--plugin", "monitor", "--config", "c.toml"]
    twins.crawl(site.url(), "--order", "bfs", *plugins, workers=2)
    rows, asked = twins.table("rows"), len(site.log)
    assert {row["url"] for row in rows} >= {site.url("/heron"), site.url("/a.png")}
    for softstep in twins.both:
        next((softstep.folder / "images").iterdir()).unlink()
    twins.run("reprocess", *plugins)
    assert (twins.table("rows"), len(site.log)) == (rows, asked)
    assert list(twins.agree(lambda s: files(s.folder / "images")).values()) == [picture(1)]


@pytest.mark.slow
def test_a_trap_is_blocked_and_allowed(twins, serve):
    days = mazes.calendar()
    twins.crawl(serve(lambda hit: days(hit.target)).url(), "--max-pages", 450)
    (trap,) = twins.agree(lambda s: [picked(trap, "id", "pattern", "reason") for trap in s.json("traps")["traps"]])
    for softstep in twins.both:
        softstep.read("traps", softstep.folder, "--block", trap["id"])
        assert {row["reason"] for row in softstep.export("skipped")} == {"blocked"}
        softstep.read("traps", softstep.folder, "--allow", trap["id"])
        assert softstep.export("skipped") == []
        fetched = len(softstep.pages())
        softstep.crawl("--max-pages", fetched + 20)
        assert len(softstep.pages()) == fetched + 20


@pytest.mark.slow
def test_the_check_and_the_mirror(twins, serve):
    routes = {"/": page("/heron#beak", "/gone", title="Home") + "<img src=/a.png><img src=/gone.png>", "/heron": HERON}
    site = serve(routes | {"/a.png": Answer(b"\x89PNG", headers={"Content-Type": "image/png"})})
    twins.crawl(site.url(), "--assets", workers=2)
    findings = twins.agree(lambda softstep: softstep.json("check", code=1)["findings"])
    assert [each["kind"] for each in findings] == ["broken_link", "broken_asset", "broken_anchor"]

    def mirror(softstep):
        softstep.read("export", softstep.folder, "--format", "mirror", "-o", root := softstep.cwd / "copy")
        return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.*") if path.is_file()}

    assert sorted(path.name for path in twins.agree(mirror)) == ["a.png", "heron.html", "index.html", "index.html"]
