"""The manual, followed as a reader would: its examples run, its flags exist and its links lead somewhere.

A page's blocks run in order in one folder. A block that starts with `# NAME.EXT` is saved as that file. The example
hosts become loopback addresses, and a crawl of those gets no delay.
"""

import csv
import json
import re
import shlex
import signal
import subprocess
import sys
import time
import zipfile
from argparse import ArgumentParser
from functools import cache
from importlib import import_module
from pathlib import Path
from urllib.request import urlopen

import pyarrow.parquet
import pytest
from members import PASSWORD, Members, notes, posts
from scripted import data, scripted
from web import Answer, page, plain

from softstep.cli.main import COMMANDS
from softstep.settings.table import OPTIONS, flag_of

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
HOSTS = {"example.org": "127.0.0.1", "example.com": "127.0.0.2"}
NEWS = "The footbridge over the river is open again, after a winter of repairs to its timbers."


def commands_in(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("softstep ")]


def wait_for(sign, process):
    deadline = time.monotonic() + 90
    while not sign():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.05)


class Reader:
    def __init__(self, softstep, site):
        self.softstep, self.site, self.cwd = softstep, site, softstep.cwd
        self.said = {}
        """The latest output of each command, and of `python`."""
        self._places = {f"https://{name}": site.url("", address) for name, address in HOSTS.items()}
        self._junkyard = None

    def follow(self, name, before=lambda words: None):
        for language, block in BLOCK.findall((ROOT / name).read_text()):
            for place, here in self._places.items():
                block = block.replace(place, here)
            assert not re.search(r"://(?!127\.0\.0\.)", block)
            if file := re.match(r"# (\w+\.\w+)\n", block):
                (self.cwd / file[1]).write_text(block)
            elif language == "python":
                self._python(re.sub(r'(Crawler\("[^"]+")', r"\1, delay=0, allow_private=True", block))
            elif language == "sh":
                for words in commands_in(block):
                    before(words)
                    self.said[words[0]] = self._command(words)

    def table(self, name):
        with open(self.cwd / name, newline="") as file:
            return list(csv.DictReader(file) if name.endswith(".csv") else map(json.loads, file))

    def _python(self, code):
        done = subprocess.run([sys.executable, "-c", code], cwd=self.cwd, capture_output=True, text=True, timeout=90)
        assert not done.stderr
        self.said["python"] = done.stdout

    def _command(self, words):
        if words[0] == "junkyard":
            if self._junkyard:
                self._interrupt(self._junkyard)
            self._junkyard, url = self._listen(words)
            self._places["http://127.0.0.1:8000/"] = url
            return url
        if words[0] == "serve":
            process, url = self._listen(words)
            with urlopen(f"{url}api/status", timeout=90) as answer:
                status = json.load(answer)
            self._interrupt(process)
            return status
        if "--watch" in words:
            process = self.softstep.start(*words)
            wait_for(
                lambda: json.loads(self.softstep.read("status", words[1], "--json"))["state"] == "running", process
            )
            return self._interrupt(process)
        if words[0] == "crawl" and not self._junkyard:
            words = [*words, "--delay", "0", "--allow-private"]
        if words[0] == "check":
            return self.softstep(*words, "--delay", "0", "--allow-private", code=1).stdout
        if words[0] in ("crawl", "recrawl", "reprocess"):
            return self.softstep(*words).stderr
        return self.softstep.read(*words)

    def _listen(self, words):
        process = self.softstep.start(*words, "--port", "0", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return process, re.search(r"http://\S+/", process.stdout.readline())[0]

    def _interrupt(self, process):
        process.send_signal(signal.SIGTERM)
        assert process.wait(90) in (0, 130)


@pytest.fixture
def reader(softstep, serve):
    site = serve({}, addresses=list(HOSTS.values()))
    links = ["/news", "/print", "/shop/kettle", "/shop/teapot", "/map.pdf", "/lost", site.url("/moved", "127.0.0.2")]
    home = page(*links, title="Example Domain", text="A village on one street, with a shop.<img src=/logo.png>")
    site.routes |= {
        "127.0.0.1/": Answer(home, headers={"Server": "nginx/1.24.0"}),
        "127.0.0.2/": Answer(
            page(title="Mill", text="The mill grinds rye for the baker."), headers={"Server": "Caddy"}
        ),
        "/news": page(title="News", text=NEWS),
        "/print": page(title="News", text=NEWS),
        "/shop/kettle": "<title>Kettle</title><p>Copper, two litres.<p class=price>£20</p>",
        "/shop/teapot": "<title>Teapot</title><p>Brown clay.<div class=sale><p class=price>£8</p></div>",
        "/map.pdf": Answer(b"%PDF-1.4", headers={"Content-Type": "application/pdf"}),
        "/logo.png": Answer(b"\x89PNG", headers={"Content-Type": "image/png"}),
    }
    return Reader(softstep, site)


def test_the_readme(reader):
    reader.follow("README.md")
    assert reader.said["search"].split()[:3] == ["Example", "Domain", reader.site.url()]
    assert any(NEWS in (row["text"] or "") for row in reader.table("pages.jsonl"))
    assert "<svg" in (reader.cwd / "site.crawl/report.html").read_text()
    assert reader.said["serve"]["state"] == "finished"
    assert reader.site.url("/lost") in reader.said["check"]


def test_the_tutorial(reader):
    reader.follow("docs/tutorial.md")
    said = reader.said
    assert "queued" in said["why"] and "node_2.html" in said["why"]
    assert "<h1>Node 5</h1>" in said["cat"] and said["search"].startswith("Node 42\n")
    assert len(reader.table("pages.csv")) == 64
    assert len(said["python"].splitlines()) == 63 and "5 Node 62" in said["python"]
    assert "softstep/" in said["audit"] and "no URL twice" in said["audit"]
    assert "barren" in said["traps"]
    assert 200 < len((reader.cwd / "calendar.log").read_text().splitlines()) < 250


def test_archiving_a_site(reader):
    reader.follow("docs/guides/archive.md")
    with zipfile.ZipFile(reader.cwd / "site.wacz") as wacz:
        assert any(name.endswith(".warc.gz") for name in wacz.namelist())
    fetched = {row["url"] for row in reader.table("fetched.csv") if row["status"] == "200"}
    assert fetched >= set(map(reader.site.url, ["/news", "/map.pdf", "/logo.png"]))
    assert [row["url"] for row in reader.table("skipped.csv")] == [reader.site.url("/moved", "127.0.0.2")]


def test_crawling_a_wiki(reader):
    reader.follow("docs/guides/wiki.md")
    assert any(NEWS in path.read_text() for path in (reader.cwd / "articles").iterdir())


def test_building_a_corpus(reader):
    reader.follow("docs/guides/corpus.md")
    rows = reader.table("corpus.jsonl")
    assert sorted(row["title"] for row in rows) == ["Example Domain", "Kettle", "Mill", "News", "Teapot"]
    assert [row["language"] for row in rows if NEWS in row["text"]] == ["en"]
    assert len(list((reader.cwd / "notes").rglob("*.md"))) == 5
    assert pyarrow.parquet.read_table(reader.cwd / "corpus.parquet").num_rows == 5


def test_finding_broken_links(reader):
    reader.follow("docs/guides/broken-links.md")
    broken = {reader.site.url("/lost"), reader.site.url("/moved", "127.0.0.2")}
    assert all(url in reader.said["check"] and url in (reader.cwd / "check.html").read_text() for url in broken)
    *found, verdict = map(str.split, reader.said["python"].splitlines())
    assert ({words[1] for words in found if words[0] == "broken_link"}, verdict) == (broken, ["failed"])


def test_surveying_servers(reader):
    reader.follow("docs/guides/survey.md")
    assert {row["host"] for row in reader.table("hosts.csv")} == set(HOSTS.values())
    assert reader.site.targets("127.0.0.2") == ["/"]
    assert "Caddy" in (reader.cwd / "survey.html").read_text()


def test_watching_for_changes(reader):
    def edit(words):
        if words[0] == "recrawl":
            reader.site.routes |= {"/news": page("/fair", text="Closed"), "/fair": page(), "/shop/teapot": None}

    reader.follow("docs/guides/changes.md", before=edit)
    changes = {row["change"]: row["url"] for row in map(json.loads, reader.said["export"].splitlines())}
    url = reader.site.url
    assert changes == {"changed": url("/news"), "new": url("/fair"), "gone": url("/shop/teapot")}
    assert "Closed" in reader.said["cat"]


def test_crawling_behind_a_login(reader, monkeypatch):
    reader.site.routes = members = Members(notes(1, '<a href="/logout">Log out</a>'))
    members.cookie_file(reader.cwd / "cookies.txt")
    monkeypatch.setenv("SITE_PASSWORD", PASSWORD)
    reader.follow("docs/guides/login.md")
    assert (reader.site.targets().count("/note/0"), len(posts(reader.site))) == (3, 2)
    assert '"action"' in reader.said["export"] and "/logout" not in reader.site.targets()


@pytest.mark.slow
@pytest.mark.isolated
def test_crawling_a_site_that_scripts_draw(reader):
    reader.site.routes |= {"127.0.0.1/": scripted("get('/words').then(put)"), "/words": data(NEWS)}
    reader.follow("docs/guides/scripts.md")
    assert [(row["rendered"], row["text"]) for row in reader.table("pages.jsonl")] == [(True, NEWS)]


def test_writing_a_plug_in(reader):
    reader.follow("docs/guides/plugin.md")
    assert sorted(row["price"] for row in reader.table("prices.csv")) == ["£20", "£8"]
    assert [row["price"] for row in reader.table("sale.csv")] == ["£8"]
    assert not reader.site.repeats()


def test_the_scripts(reader):
    reader.follow("docs/migrating.md")
    assert {row["name"]: row["price"] for row in reader.table("products.jsonl")} == {"Kettle": "£20", "Teapot": "£8"}
    (reader.cwd / "shop.crawl").rename(reader.cwd / "earlier.crawl")
    reader.follow("docs/python.md")
    assert sorted(re.findall(r"'title': '(\w+)'", reader.said["python"])) == ["Kettle", "Teapot"]


def test_a_site_owner_can_catch_a_crawler_and_keep_us_out(reader):
    line = BLOCK.search((ROOT / "docs/site-owners.md").read_text())[2]
    (reader.cwd / "access.log").write_text(line.replace("/news", "/shop/kettle"))
    reader.follow("docs/site-owners.md")
    assert "rude" in reader.said["audit"]
    reader.site.routes |= {"/robots.txt": plain((reader.cwd / "robots.txt").read_text())}
    reader.softstep.crawl(reader.site.url("/shop/kettle"), reader.site.url("/news"), "--contact", "ann@example.com")
    assert reader.site.targets() == ["/news"] and min(reader.site.host_gaps()) >= 2
    assert re.fullmatch(r"softstep/\S+ \(\+ann@example.com\)", reader.site.log[0].headers["user-agent"])


@cache
def flags_of(command):
    parser = ArgumentParser()
    getattr(import_module(f"softstep.cli.{COMMANDS[command][0]}"), f"{command}_arguments")(parser)
    return set(parser._option_string_actions)


def flags_in(text):
    return set(re.findall(r"(?<![\w'\"-])(?:--[a-z][a-z-]*|-[a-z]\b)", text))


def test_every_flag_in_the_manual_exists():
    # The benchmarks have flags of their own.
    bench = flags_in(" ".join(re.findall(r'"(--[a-z-]+)"', "".join(map(Path.read_text, ROOT.glob("bench/**/*.py"))))))
    known, unknown = bench.union({"--version"}, *map(flags_of, COMMANDS)), []
    for path in PAGES:
        text = path.read_text()
        spans = re.findall(r"`([^`]+)`", BLOCK.sub("", text))
        lines = [line for _, block in BLOCK.findall(text) for line in block.replace("\\\n", " ").splitlines()]
        for each in [*spans, *lines]:
            if call := re.search(r"(?:^|[$|] )softstep ([a-z]+)([^|#]*)", each):
                unknown += [(path.name, each, flag) for flag in flags_in(call[2]) - flags_of(call[1])]
            elif each.startswith("--"):
                unknown += [(path.name, each, flag) for flag in flags_in(each) - known]
    assert unknown == []


def test_the_manual_names_every_flag():
    named = flags_in(" ".join(path.read_text() for path in PAGES)) | {"-h", "--help", "--input", "--output"}
    settings = {flag_of(name) for name in OPTIONS}
    flags = set().union(*map(flags_of, COMMANDS))
    opposites = {flag for flag in flags if {flag.replace("--no-", "--"), f"--no-{flag[2:]}"} & settings}
    assert flags - named - opposites == set()


def anchors_of(path):
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_resolves_and_the_readme_leads_to_every_page():
    dead, from_readme = [], set()
    for path in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", BLOCK.sub("", path.read_text())):
            name, _, anchor = link.partition("#")
            target = (path.parent / name).resolve() if name else path
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                dead.append((path.name, link))
            if path == PAGES[0]:
                from_readme.add(target)
    assert dead == []
    assert {path.resolve() for path in PAGES[1:]} <= from_readme
