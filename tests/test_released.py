"""A program written against a release keeps working: whatever a release offered is still offered.

`released/VERSION/` lists what that release offered, one thing on each line. Never change those lists. Additions are
free, except that nothing released may come to require more. Each list is made by a function in `PARTS`, which uses
softstep as a user would, so that modules can move and messages can be reworded.

To record a release, first add its new routes and outputs to the tables below. Then: python tests/test_released.py
"""

import argparse
import builtins
import csv
import dataclasses
import enum
import http.client
import importlib
import inspect
import io
import json
import os
import pkgutil
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, chdir, closing, contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock
from urllib.parse import quote
from zipfile import ZipFile

import pytest
from prometheus_client.parser import text_string_to_metric_families
from web import Answer, Site, page, plain, redirect

import softstep
from softstep.cli.main import main

RELEASED = Path(__file__).parent / "released"
NONSENSE = "no-such-value"
TIMEOUT_S = 90


# Using the command


class Done(NamedTuple):
    code: int
    stdout: str
    stderr: str


def attempt(*words):
    """Runs the command in this process, since start-up would be most of its time."""
    stdout, stderr = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    handler = signal.getsignal(signal.SIGTERM)
    try:
        with redirect_stdout(stdout), redirect_stderr(stderr):
            code = main(list(map(str, words)))
    except SystemExit as ending:
        code = ending.code
    finally:
        signal.signal(signal.SIGTERM, handler)
    return Done(code, stdout.detach().getvalue().decode(errors="replace"), stderr.getvalue())


def works(*words):
    return attempt(*words).code == 0


def output(*words):
    done = attempt(*words)
    assert done.code == 0, f"softstep {words}: {done.stderr}"
    return done.stdout


def output_of_process(*words):
    """For `crawl` and `recrawl`, which tune the process that they run in."""
    done = subprocess.run([sys.executable, "-m", "softstep", *words], capture_output=True, text=True, timeout=TIMEOUT_S)
    assert done.returncode == 0, f"softstep {words}: {done.stderr}"
    return done.stdout


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


class Reply(NamedTuple):
    status: int
    content_type: str
    text: str


class Server:
    """A command that serves, on a free port."""

    def __init__(self, *words):
        words = [sys.executable, "-m", "softstep", *words, "--port", "0"]
        self.process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        self._authority = None
        self._watchdog = threading.Timer(TIMEOUT_S, self.process.kill)  # it may never say where it listens
        self._watchdog.start()

    def ask(self, target, method="GET"):
        said = ""
        while not self._authority:
            said += (line := self.process.stderr.readline())
            assert line, f"{self.process.args} did not serve: {said}"
            self._authority = next(iter(re.findall(r"http://(127\.0\.0\.1:\d+)", line)), None)
        with closing(http.client.HTTPConnection(self._authority, timeout=TIMEOUT_S)) as connection:
            connection.request(method, target, headers={"Origin": f"http://{self._authority}"})
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers.get_content_type(), reply.read().decode())

    def close(self):
        self._watchdog.cancel()
        self.process.kill()
        self.process.communicate()


def parser_of(command):
    """None if there is no such command."""
    with mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help:
        attempt(command, "--help")
    return print_help.call_args.args[0] if print_help.called else None


def help_of(command, dest_or_flag):
    actions = parser_of(command)._actions
    return " ".join(each.help or "" for each in actions if dest_or_flag in (each.dest, *each.option_strings))


def choices(start, hints, accepts):
    """The values that `accepts` takes, among the words of `hints` and those released in a line after `start`.

    Help texts and messages only suggest what to try, so rewording one loses nothing.
    """
    assert not accepts(NONSENSE), f"{start}{NONSENSE} is accepted, so accepting a value shows nothing"
    lines = [line for path in RELEASED.glob("*/*.txt") for line in path.read_text().splitlines()]
    released = {line.removeprefix(start) for line in lines if line.startswith(start)}
    words = released | set(re.findall(r"(?<![\w.-])[a-z\d][a-z\d_-]*", hints))
    return [word for word in sorted(words) if re.fullmatch(r"[\w-]+", word) and accepts(word)]


def flag_values(command, flag, accepts):
    start = f"softstep {command} {flag} "
    return [start + value for value in choices(start, help_of(command, flag), accepts)]


# Describing what was found. A line "A: B" says more than the line "A", and the lists keep only the longer one.

# Objects whose keys depend on what was crawled.
TALLIES = {"skipped", "skipped_types", "statuses", "errors", "noise"}
TALLIES |= {"per_second", "per_address", "busiest_addresses", "addresses_by_series"}
JSON_TYPES = {str: "text", int: "number", float: "number", bool: "boolean", list: "list", dict: "object"}


def keys(path, value):
    """Every key in a JSON value, with its type."""
    yield path
    if value is not None:
        yield f"{path}: {JSON_TYPES[type(value)]}"
    if isinstance(value, list):
        for each in value:
            yield from keys(f"{path}[]", each)
    elif isinstance(value, dict):
        is_tally = path.rpartition(".")[2] in TALLIES
        for key, each in value.items():
            yield from keys(f"{path}.{'*' if is_tally else key}", each)


def table(name, rows, *enumerated):
    """The keys of some rows, and the values under those of the keys that hold one of a fixed set."""
    assert rows, f"{name} gave no row"
    for row in rows:
        yield from keys(f"{name} $", row)
        yield from (f"{name} $.{key} = {row[key]}" for key in enumerated if row.get(key))


def call(name, function, *, skip=0):
    """How a function can be called. `skip` counts the arguments that its caller does not give, such as `self`."""
    name += "()"
    yield name
    if inspect.iscoroutinefunction(function):
        yield f"{name} is awaited"
    for position, each in enumerate(list(inspect.signature(function).parameters.values())[skip:], 1):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name} takes {'**keywords' if each.kind is each.VAR_KEYWORD else f'*arguments from {position}'}"
            continue
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{name} takes argument {position}"
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{name} takes argument {position}: {each.name}"
        if each.kind is not each.POSITIONAL_ONLY:
            yield f"{name} takes {each.name}="
        if each.default is each.empty:
            yield f"{name} requires {each.name}"


def is_ours(kind):
    return kind.__module__.partition(".")[0] == "softstep"


def members(name, kind):
    """A class's bases, fields, properties and methods."""
    for base in kind.__mro__[1:-1]:
        if base in (Mapping, enum.Enum, getattr(builtins, base.__name__, None), getattr(softstep, base.__name__, None)):
            yield f"{name} is a subclass of {base.__name__}"
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{key} = {each.value}" for key, each in kind.__members__.items())
        return
    fields = [each.name for each in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    for position, field in enumerate(fields, 1):
        yield from (f"{name}.{field}", f"{name}.{field}: field {position}")
    if fields and not kind.__dataclass_params__.frozen:
        yield f"{name} can be changed"
    for key in {key for base in filter(is_ours, kind.__mro__) for key in vars(base) if not key.startswith("_")}:
        if inspect.isfunction(member := getattr(kind, key)):
            yield from call(f"{name}.{key}", member, skip=1)
        else:
            yield f"{name}.{key}"


def records(path, value):
    """What a program finds in a result. Classes go by where they are found, since not all have a public name."""
    if isinstance(value, list):
        for each in value:
            yield from records(f"{path}[]", each)
    elif is_ours(type(value)) and not isinstance(value, enum.Enum):
        yield from members(path, type(value))
        for field in dataclasses.fields(value) if dataclasses.is_dataclass(value) else ():
            yield from records(f"{path}.{field.name}", getattr(value, field.name))


# The parts


def python():
    for name in softstep.__all__:
        yield f"softstep.{name}"
        value = getattr(softstep, name)
        if inspect.isclass(value):
            yield from members(f"softstep.{name}", value)
        if callable(value) and not (inspect.isclass(value) and issubclass(value, BaseException | enum.Enum)):
            yield from call(f"softstep.{name}", value)


def commands():
    yield from (f"softstep {word}" for word in ("-h", "--help", "help", "--version") if works(word))
    yield f"wrong usage exits with {attempt(NONSENSE).code}"
    for command in choices("softstep ", output("--help"), lambda word: word != "help" and parser_of(word)):
        yield (name := f"softstep {command}")
        actions = parser_of(command)._actions
        for position, action in enumerate((each for each in actions if not each.option_strings), 1):
            yield f"{name} argument {position}"
            if action.nargs in ("*", "+"):
                yield f"{name} argument {position}: repeatable"
            if action.nargs not in ("*", "?"):
                yield f"{name} requires argument {position}"
        for action in actions:
            for flag in action.option_strings:
                yield (usage := f"{name} {flag}{'' if action.nargs == 0 else ' VALUE'}")
                # `crawl` collects these two only to refuse a second one.
                if isinstance(action, argparse._AppendAction) and action.dest not in ("input", "config"):
                    yield f"{usage}: repeatable"
                if action.required:
                    yield f"{name} requires {flag}"
                if not flag.startswith("--"):
                    yield from (f"{name} {flag} means {other}" for other in action.option_strings if other != flag)


# Each setting takes one of these. None of them is connected to.
SAMPLES = ["1", True, "1d", "prefix", "bfs", "park", "pdf", "parent", "A: b", "127.0.0.1", "a.test=127.0.0.1", {}]
SAMPLES += ["postgresql://127.0.0.1/a", "http://127.0.0.1/"]
UNITS = {"timeout": "1ms 1s 1m 1h 1d 1y", "max_size": "1b 1k 1kb 1kib 1m 1mb 1mib 1g 1gb 1gib 1t 1tb 1tib"}


def refusal(setting, value):
    try:
        softstep.Crawler("unused.crawl", **{setting: value})
    except softstep.UsageError as error:
        return str(error)
    return None


def settings():
    def with_config(text):
        Path("job.toml").write_text(text)
        return attempt("reprocess", "missing.crawl", "--config", "job.toml")

    def is_key(key):
        """The file is read first, so the complaint is about the missing crawl only if the file is right."""
        return any(with_config(f"{key} = {json.dumps(value)}") == about_the_crawl for value in SAMPLES)

    about_the_crawl = with_config("")
    flags = [flag.lstrip("-") for action in parser_of("crawl")._actions for flag in action.option_strings]
    names = " ".join(["seeds", "plugins", *flags, *(flag.replace("-", "_") for flag in flags)])
    yield from (f"config key {key}" for key in choices("config key ", names, is_key))
    for name in choices("setting ", names, lambda name: not all(refusal(name, value) for value in SAMPLES)):
        yield f"setting {name}"
        if message := refusal(name, NONSENSE):
            hints = re.sub(r"\d\w*", "", f"none {message} {help_of('crawl', name)}") + " " + UNITS.get(name, "")
            values = choices(f"setting {name} = ", hints, lambda value, name=name: not refusal(name, value))
            yield from (f"setting {name} = {value}" for value in values)


PASSAGE = " ".join(f"word{n}" for n in range(40))
IMAGE_TYPES = "all png jpeg jpg gif webp avif bmp tiff tif ico svg"


def plugins():
    from PIL import Image

    for module in pkgutil.iter_modules(importlib.import_module("softstep.plugins").__path__):
        if setup := getattr(importlib.import_module(f"softstep.plugins.{module.name}"), "setup", None):
            # Options are given by name alone.
            yield from (line for line in call(f"plug-in {module.name}", setup, skip=1) if " argument " not in line)

    def saves(name):
        with suppress(softstep.UsageError):
            importlib.import_module("softstep.plugins.images").setup(softstep.Crawler("unused.crawl"), types=name)
            return True

    yield from (f"plug-in images types = {name}" for name in choices("plug-in images types = ", IMAGE_TYPES, saves))

    Image.new("RGB", (64, 64), "red").save("logo.png")
    routes = {
        "/": page(title="Acme", text=f'Acme {PASSAGE} <img src="/logo.png">'),
        "/logo.png": Answer(Path("logo.png").read_bytes(), headers={"Content-Type": "image/png"}),
    }
    options = {"monitor": {"terms": ["Acme"], "texts": [PASSAGE], "images": ["logo.png"]}}
    with closing(Site(routes)) as site:
        crawler = softstep.Crawler("a.crawl", delay=0, plugin=["images", "monitor"], plugins=options)
        crawler.run(site.url())
    crawl = softstep.open_crawl("a.crawl")
    yield from table("plug-in images row", list(crawl.rows("images")))
    for row in crawl.rows("monitor"):
        yield from table(f"plug-in monitor {row['kind']} row", [row], "where")


def results():
    """What Python's calls give back, and what hooks and watchers are given."""
    given = {}

    class Watcher(softstep.Watcher):
        def started(self, start):
            given["Watcher.started(start)"] = start

        def progressed(self, progress):
            pass

        def noticed(self, message):
            pass

    with closing(Site({"/": page("/a"), "/a": page()})) as site:
        crawler = softstep.Crawler("a.crawl", delay=0)
        crawler.on_page(lambda page: given.update({"on_page(page)": page}))
        crawler.on_link(lambda link: given.update({"on_link(link)": link}))
        crawler.on_event(lambda event: given.update({"on_event(event)": event}))
        given["Crawler.run()"] = crawler.run(site.url(), watcher=Watcher())
    given["Crawler.reprocess()"] = crawler.reprocess()
    given["prune()"] = softstep.prune("a.crawl", dry_run=True)
    given["move()"] = softstep.move("a.crawl", archive="elsewhere")
    for path, value in given.items():
        yield from records(path, value)
    for name, value in {"Crawler()": crawler, "open_crawl()": softstep.open_crawl("a.crawl")}.items():
        yield from (f"{name}.{key}" for key in dir(value) if not key.startswith("_"))
    element = given["on_page(page)"].css("p")[0]
    yield from (f"Page.css()[].{key}" for key in ("attr", "attrs", "html", "select", "text") if hasattr(element, key))


PROSE = "The heron stands in the pond and waits for the fish that come up to the light in the early morning. " * 2
ARTICLE = f"""<html lang="en"><title>Herons</title><link rel="canonical" href="/article">
<meta name="description" content="Birds"><meta name="robots" content="noarchive">
<h1>Herons</h1><p>{PROSE} {PASSAGE}</p><a href="/" rel="home">Home</a>"""
CRAWL = "village.crawl"
# The first crawl's files. Its plug-in is installed under an entry point.
FILES = {
    "blocklist.txt": "ads.village.test\n",
    "job.toml": f"""
output = "{CRAWL}"
scope = "domain"
resolve = ["*.test=127.0.0.1", "private.village.test=127.0.0.2"]
exclude = ["/excluded"]
blocklist = "blocklist.txt"
delay = 0
retries = 1
max_size = "10kB"
plugin = ["probe"]
plugins.probe.events = "events.jsonl"
""",
    "probe-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: probe\nVersion: 1\n",
    "probe-1.dist-info/entry_points.txt": "[softstep.plugins]\nprobe = probe_module\n",
    "probe_module.py": """
import json
import softstep

def setup(crawler, events):
    crawler.on_link(lambda link: softstep.Skip("unwanted") if link.url.endswith("/unwanted") else None)
    crawler.on_page(url="/article")(lambda page: {"own": 1})

    @crawler.on_event
    def note(event):
        with open(events, "a") as file:
            print(json.dumps({"kind": event.kind}), file=file)
""",
}


class Village(Site):
    """Sites that fill every list in every output, and that give every reason for a skip."""

    def __init__(self):
        super().__init__(self._page, addresses=("127.0.0.1", "127.0.0.2"))
        pages = {
            "/article": Answer(ARTICLE, headers={"Server": "nginx"}),
            "/near-copy": ARTICLE.replace("word39", "another"),
            "/original": page(title="Twice", text="This page is here twice."),
            "/copy": page(title="Twice", text="This page is here twice."),
            "/long": page(text="long " * 5000),
            "/moved": redirect("/article", 301),
            "/flaky": [Answer(status=500), page(text="It works again.")],
            "/garbage": Answer(raw=b"This is not HTTP.\r\n\r\n"),
            "/changing": [page(text="The gate is shut."), page("/new", text="Newts were seen in March.")],
            "/going": [page(text="Three hives stand behind the hedge."), Answer(status=404)],
            "/empty": "<html></html>",
            "/for-sale": page(text="This domain is for sale"),
            "/farm": "".join(f'<a href="{self.url(host=f"farm{n}.test")}">casino bonus</a>' for n in range(60)),
            "/soft-404": page(title="Not found", text="Page not found"),
        }
        links = [*pages, "/missing", "/private", "/excluded", "/unwanted", "/map.pdf", "/a" * 50, "/hop/0"]
        links += [self.at(name) for name in ("ads", "private", "down", "maze", "odd")]
        links += [self.at("old", f"/page-{n}") for n in range(12)]
        self._www = pages | {
            "/": page(*links, title="Home", text=PROSE),
            "/new": page(text="This page is new."),
            "/robots.txt": plain(f"User-agent: *\nDisallow: /private\nSitemap: {self.at('www', '/sitemap.xml')}\n"),
            "/sitemap.xml": Answer("<urlset></urlset>", headers={"Content-Type": "application/xml"}),
        }

    def at(self, name, target="/"):
        return self.url(target, f"{name}.village.test")

    def _page(self, hit):
        match hit.host.removesuffix(".village.test"):
            case "www" if hit.target.startswith("/hop/"):
                return redirect(f"/hop/{int(hit.target.removeprefix('/hop/')) + 1}")
            case "www":
                return self._www.get(hit.target)
            case "down":
                return Answer(status=503)
            case _ if hit.target == "/robots.txt":
                return None
            case "old":
                return redirect(self.at("www", hit.target), 301)
            case "maze":
                return page("foo/", "bar/", "foo/bar/", text="Always the same page.")
        return Answer(page(text=hit.host), headers={"Server": "<not a product>"})


def crawls():
    """All that is printed, exported or served of a crawl."""
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    with closing(Village()) as site:
        yield from run_twice(site.at("www"), site.at("plain").removeprefix("http://"), "--config", "job.toml")
        yield "entry-point group softstep.plugins"
        yield from (f"event kind {event['kind']}" for event in json_lines(Path("events.jsonl").read_text()))
        with closing(Server("serve", CRAWL)) as server:
            yield from readings(site)
            yield from standing(server)
            yield from tables()
            yield from dashboard(server, site)
            # No host was waiting so far. These runs leave some, and carry out the dashboard's ruling.
            yield from run_twice(site.at("late"), "-o", CRAWL, "--max-pages", "1")
            yield from standing(server)
    yield from skips_and_log(CRAWL)
    yield from small_crawls()
    shutil.rmtree(f"{CRAWL}/warc")
    damaged = attempt("verify", CRAWL, "--json")
    yield f"finding damage exits with {damaged.code}"
    yield from table("verify --json", [json.loads(damaged.stdout)])


def read(command, *words):
    return json.loads(output(command, CRAWL, *words, "--json"))


def run_twice(*words):
    for command in (["crawl", *words, "--log", "log.jsonl"], ["recrawl", CRAWL, "--all"]):
        yield from table(f"{command[0]} --json", [json.loads(output_of_process(*command, "--json"))])


def standing(server):
    """The outputs that hold the crawl's status."""
    yield from table("status --json", [read("status")], "state")
    yield from table("report --json", [read("report")])
    yield from dashboard_json(server, "/api/status")
    yield from records("Crawl.status()", softstep.open_crawl(CRAWL).status())
    yield from records("Crawl.report()", softstep.open_crawl(CRAWL).report())


def readings(site):
    yield from table("search --json", [read("search", "heron")])
    yield from table("traps --json", [traps := read("traps")])
    yield from (f"trap reason {trap['reason']}" for trap in traps["traps"])
    targets = "/article /near-copy /original /copy /long /moved /garbage /empty /private /never-linked"
    urls = [site.at("www", target) for target in targets.split()]
    urls += [site.at("down"), traps["traps"][0]["examples"][0]]
    yield from table("why --json", [read("why", url) for url in urls], "state", "reason")
    for name, arguments in {"why": urls[:1], "search": ["heron"], "traps": [], "verify": []}.items():
        yield from records(f"Crawl.{name}()", getattr(softstep.open_crawl(CRAWL), name)(*arguments))


def skips_and_log(folder):
    yield from (f"skip reason {row['reason']}" for row in json_lines(output("export", folder, "skipped")))
    yield from table("--log", json_lines(Path("log.jsonl").read_text()), "kind")


# The settings of each run of some crawls, for what the village's own settings rule out.
SMALL_CRAWLS = [
    [{"max_depth": 0}],
    [{"max_queue_per_host": 3, "max_pages_per_host": 2}],
    [{"assets": True, "max_pages": 1}, {"assets": False, "max_pages": None}],
    [{"assets": True, "check_links": True, "log": "log.jsonl"}],
]


def small_crawls():
    with closing(Site({"/": page(*"abcde", "/map.pdf", text='<img src="/picture.png">')})) as site:
        for number, runs in enumerate(SMALL_CRAWLS):
            for given in runs:
                softstep.Crawler(f"{number}.crawl", delay=0, **given).run(site.url())
            yield from skips_and_log(f"{number}.crawl")
    yield from table("status --json", [json.loads(output("status", "0.crawl", "--json"))], "state")


def tables():
    names = choices("export table ", help_of("export", "table"), partial(works, "export", CRAWL))
    for name in names:
        yield f"export table {name}"
        yield from table(f"export {name}", json_lines(output("export", CRAWL, name)), "noise", "change")
        header = next(csv.reader(io.StringIO(output("export", CRAWL, name, "--format", "csv"))))
        yield from (f"export {name} CSV column {position:02}: {key}" for position, key in enumerate(header, 1))


def exports():
    """Formats, and the fields that are given on request. One page is enough, and its text is slow to extract."""
    with closing(Site({"/article": ARTICLE})) as site:
        softstep.Crawler("a.crawl", delay=0, scope="seeds").run(site.url("/article"))
    for name in ("captures", "pages"):
        start, no_rows = f"export {name} --fields ", ["export", "a.crawl", name, "--since", "9000-01-01"]
        fields = choices(start, help_of("export", "fields"), partial(works, *no_rows, "--fields"))
        yield from (start + field for field in fields)
    (row,) = json_lines(output("export", "a.crawl", "--fields", "+" + ",".join(fields)))
    yield from table("export pages --fields", [{field: row[field] for field in fields}])

    yield from flag_values("export", "--format", lambda name: works("export", "a.crawl", "--format", name, "-o", name))
    hints = "ndjson " + help_of("export", "format")
    endings = choices("export -o FILE.", hints, lambda ending: works("export", "a.crawl", "-o", f"a.{ending}"))
    yield from (f"export -o FILE.{ending}" for ending in endings)
    front_matter = next(Path("markdown").glob("*.md")).read_text().split("---\n")[1]
    yield from (f"export markdown front matter {line.partition(':')[0]}" for line in front_matter.splitlines())
    index = Path("cdxj").read_text().splitlines()
    yield from table("export cdxj", [json.loads(line.split(" ", 2)[2]) for line in index])
    with ZipFile("wacz") as package:
        yield from (f"export wacz member {name}" for name in package.namelist() if not name.startswith("archive/"))
        for name in ("datapackage.json", "datapackage-digest.json"):
            yield from table(f"export wacz {name}", [json.loads(package.read(name))])
        yield from table("export wacz pages", json_lines(package.read("pages/pages.jsonl").decode()))


DASHBOARD = "/ /hosts /search /page /traps /api/status /api/search /metrics /style.css"
DASHBOARD += " /static/dashboard.css /static/icon.svg /static/live.js"
# With {} for a value that the page repeats: in its form, or in its complaint that it is no number.
PARAMETERS = ["/hosts?name={}", "/hosts?page={}", "/search?q={}", "/search?page={}", "/page?url={}", "/traps?page={}"]
PARAMETERS += ["/page?url=URL&version={}", "/api/search?n={}"]


def dashboard_json(server, target):
    if (reply := server.ask(target)).content_type == "application/json":
        yield from table(f"dashboard GET {target} {reply.status}", [json.loads(reply.text)])


def dashboard(server, site):
    # `softstep search` has filled the index already, so there are hits at once.
    yield from dashboard_json(server, "/api/search?q=heron")
    yield from dashboard_json(server, "/api/search?n=x")
    for route in DASHBOARD.split():
        yield f"dashboard GET {route} answers {server.ask(route).status}"
    for target in PARAMETERS:
        asked = target.replace("URL", quote(site.at("www"), safe="")).format(NONSENSE)
        if NONSENSE in server.ask(asked).text:
            yield f"dashboard GET {target.format('')}"

    for family in text_string_to_metric_families(server.ask("/metrics").text):
        for sample in family.samples:
            # A further label would split a series that a query takes to be one.
            labels = ",".join(key if key == "reason" else f'{key}="{value}"' for key, value in sample.labels.items())
            yield f"metric {sample.name}{{{labels}}}: {family.type}"

    trap = read("traps")["traps"][0]["id"]
    for ruling in ("allow", "block"):
        status = server.ask(f"/traps/{trap}/{ruling}", "POST").status
        yield from table("traps --json", [traps := read("traps")])
        yield f"dashboard POST /traps/ID/{ruling} answers {status} and rules {traps['traps'][0]['ruling']}"
    if NONSENSE in server.ask(f"/traps/{trap}/block?page={NONSENSE}", "POST").text:
        yield "dashboard POST /traps/ID/block?page="


JUNKYARD = {
    "tree": "/ /node_0.html /node_1048578.html /node_1048579.html /robots.txt",
    "calendar": "/ /calendar/2030-01-31",
    "quotes": "/ /calendar/2030-01-31",
    "months": "/ /events?month=1 /day/1x2",
    "facets": "/ /shop /shop?a=1 /product/1",
    "path-filters": "/ /a/b/",
    "endless-path": "/ /foo/bar/",
    "tarpit": "/ /maze/a/b/c/d",
    "shop": "/ /list/1 /item/1",
    "comic": "/ /comic/1",
    "wiki": "/ /wiki/Dutuso_tusolu1",
    "taxonomy": "/ /life /life/a",
    "editions": "/ /tusolu/ /tusolu/1/2/",
    "catalogue": "/ /item/1",
}


def junkyard():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        # The flags are read first, so the complaint is about the port only if they are right.
        words = ["junkyard", "--port", taken.getsockname()[1], "--log", "junk.log"]
        about_the_port = attempt(*words)
        for flag in ("--site", "--fault"):
            yield from flag_values(
                "junkyard", flag, lambda value, flag=flag: attempt(*words, flag, value) == about_the_port
            )
    with ExitStack() as stack:
        servers = {name: stack.enter_context(closing(Server("junkyard", "--site", name))) for name in JUNKYARD}
        for name, targets in JUNKYARD.items():
            for target in targets.split():
                yield f"junkyard {name} GET {target} answers {servers[name].ask(target).status}"
        servers["tree"].process.terminate()
        yield f"SIGTERM exits with {servers['tree'].process.wait(TIMEOUT_S)}"


# With {} for where the key goes.
SCENARIO = {
    "{}\n[[crawl]]": "nodes=7 seed=1 start='2030-01-31' agent='a' DESIGN",
    "[[crawl]]\n[[crawl]]\n{}": "after='2d' overlap=0.4 requests=3 strays=1 DESIGN",
    "[addresses]\n{}\n[[crawl]]": "network='192.0.2.0/24' count=3 in_every_series=1 change_every=2",
}
DESIGN = "order='fifo' workers=2 rate=2 delay=1 jitter=1 queue_size=4"


def simulate():
    plays = partial(works, "simulate", "--nodes", "63")
    yield from flag_values("simulate", "--order", partial(plays, "--order"))
    yield from flag_values("simulate", "--scenario", partial(plays, "--scenario"))
    for place, (layout, pairs) in zip(("", "crawl[].", "addresses."), SCENARIO.items(), strict=True):
        for pair in pairs.replace("DESIGN", DESIGN).split():
            Path("scenario.toml").write_text(layout.format(pair))
            if plays("--scenario", "scenario.toml"):
                yield f"scenario key {place}{pair.partition('=')[0]}"


def visits(agent, targets, *, start=0, rate=4, address="192.0.2.1"):
    for n, target in enumerate(targets):
        stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(1_900_000_000 + start + n / rate))
        target = target if isinstance(target, str) else f"/node_{target}.html"
        yield f'{address} - - [{stamp}] "GET {target} HTTP/1.1" 200 5 "-" "{agent}"\n'


def audit():
    walk = ["/robots.txt", *range(255)]
    # One visitor does all that can be described. The others earn the remaining verdicts.
    lines = [
        "This is no request.\n",
        *visits("rude", walk * 3, start=40_000),
        *visits("rude", [*range(5), 200, 6, 7, 8, 9, 5]),
        *visits("rude", [*range(9), 200, *range(10, 200), 9, *range(201, 255)], start=10_000),
        *visits("rude", walk, start=20_000),
        *visits("rude", walk, start=20_030, address="192.0.2.2"),
        *visits("rude", ["/private"] * 60, start=20_200, rate=60),
        *visits("polite", ["/robots.txt", *range(9)], rate=0.1),
        *visits("careless", range(9), rate=0.1),
        *visits("unclear", [0]),
        *visits("Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0", ["/", "/a.css", "/a.png", "/a", "/b.png"], rate=1),
    ]
    Path("access.log").write_text("".join(lines))
    Path("robots.txt").write_text("User-agent: *\nDisallow: /private\nCrawl-delay: 1\n")
    found = json.loads(output("audit", "access.log", "--robots", "robots.txt", "--json"))
    yield from table("audit --json", [found])
    yield from (f"audit verdict {each['verdict']}" for each in found["crawlers"])


PARTS = [python, results, commands, settings, plugins, crawls, exports, junkyard, simulate, audit]


@contextmanager
def workplace():
    """An empty folder, and no proxy."""
    direct = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    direct["PYTHONPATH"] = str(Path(softstep.__file__).resolve().parents[1])
    with tempfile.TemporaryDirectory() as folder, chdir(folder), mock.patch.dict(os.environ, direct, clear=True):
        yield


def offered(part):
    with workplace():
        return set(part())


def breaches(released, today):
    """What is gone, and what is newly required by something that was released."""
    needs = {line for line in released | today if " requires " in line}
    known = released | {line.rpartition(": ")[0] for line in released}
    gone = [f"gone: {line}" for line in released - today - needs]
    return sorted(gone + [f"new: {line}" for line in needs - released if line.partition(" requires ")[0] in known])


@pytest.mark.parametrize("part", PARTS)
def test_what_was_released_is_still_offered(part):
    lists, today = sorted(RELEASED.glob(f"*/{part.__name__}.txt")), offered(part)
    assert lists
    found = [
        f"{path.parent.name} {line}" for path in lists for line in breaches(set(path.read_text().splitlines()), today)
    ]
    if found:
        pytest.fail("\n".join(["A program written for an earlier release would break:", *found]), pytrace=False)


def test_every_list_is_checked():
    assert {path.stem for path in RELEASED.glob("*/*")} == {part.__name__ for part in PARTS}


CHANGES = {
    "a new optional parameter is free": (lambda a, b=1, c=2, *, d=3: None, []),
    "a new default is free": (lambda a=0, b=1: None, []),
    "a new parameter needs a default": (lambda a, b=1, *, c: None, ["new: f() requires c"]),
    "a default stays": (lambda a, b: None, ["new: f() requires b"]),
    "a name stays": (lambda a, c=1: None, ["gone: f() takes argument 2: b", "gone: f() takes b="]),
    "a position stays": (lambda a, c=2, b=1: None, ["gone: f() takes argument 2: b"]),
}


@pytest.mark.parametrize(("changed", "expected"), CHANGES.values(), ids=list(CHANGES))
def test_only_a_change_that_breaks_a_caller_is_a_breach(changed, expected):
    assert breaches(set(call("f", lambda a, b=1: None)), set(call("f", changed))) == expected


if __name__ == "__main__":
    folder = RELEASED / softstep.__version__
    if folder.exists():
        sys.exit(f"{folder} is recorded already")
    parts = {part.__name__: offered(part) for part in PARTS}
    folder.mkdir(parents=True)
    for name, lines in parts.items():
        longest = lines - {line.rpartition(": ")[0] for line in lines}
        (folder / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(longest)))
