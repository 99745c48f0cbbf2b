"""Hooks and plug-ins, through the Python API and the command."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import time
from textwrap import dedent

import pytest
from web import Answer, page, plain, redirect

import softstep as api

PDF = Answer(b"%PDF-1.4 x", headers={"Content-Type": "application/pdf"})
URLS = """
def setup(crawler, word="plain"):
    @crawler.on_page
    def row(page):
        yield {"url": page.url, "word": word}
"""


@pytest.fixture
def crawler(softstep):
    return api.Crawler(softstep.folder, delay=0)


def rows(crawler):
    return list(api.open_crawl(crawler.folder).rows())


def write(softstep, name, text):
    (softstep.cwd / name).write_text(dedent(text))
    return name


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_scraper_runs_and_reprocesses(serve, softstep):
    site = serve({"/": page("/book/1", "/about"), "/book/1": page(title="Emma"), "/about": page(title="Us")})
    crawler = api.Crawler(softstep.folder, max_pages=500, delay=0.05)

    @crawler.on_page(url="*/book/*")
    def book(page: api.Page):
        yield {"url": page.url, "title": page.title}

    crawler.run(site.url())
    asked = len(site.log)
    assert crawler.reprocess().pages == 1
    assert rows(crawler) == [{"url": site.url("/book/1"), "title": "Emma"}]
    assert len(site.log) == asked


def test_every_kind_of_function_is_a_hook(serve, crawler):
    async def coroutine(page):
        await asyncio.sleep(0.01)
        return [{"n": 2}]

    def generator(page):
        yield {"n": 3}

    async def async_generator(page):
        await asyncio.sleep(0.01)
        yield {"n": 4}

    for hook in (lambda page: {"n": 1}, coroutine, generator, async_generator, lambda page: None):
        crawler.on_page(hook)
    assert crawler.run(serve({"/": page()}).url()).hook_errors == 0
    assert rows(crawler) == [{"n": n} for n in (1, 2, 3, 4)]


@pytest.mark.parametrize("resumed", [False, True])
def test_naming_a_type_downloads_it(serve, crawler, resumed):
    site = serve({"/": page("/a.pdf", "/b.png"), "/a.pdf": PDF})
    if resumed:
        crawler.run(site.url())
    crawler.on_page(type="pdf")(lambda page: {"body": page.body.decode()})
    crawler.run(site.url())
    assert rows(crawler) == [{"body": "%PDF-1.4 x"}]
    assert "/b.png" not in site.targets()


@pytest.mark.parametrize("late", [False, True], ids=["labelled first", "fetched first"])
@pytest.mark.parametrize("href", ["/item", "/moved"])
def test_a_label_reaches_its_page(serve, crawler, href, late):
    routes = {"/": page("/list"), "/list": page(), "/moved": redirect("/again"), "/again": redirect("/item")}
    site = serve({**routes, "/item": page(title="Item")})
    if late:
        crawler.run(site.url(href), site.url("/item"))
    crawler.on_page(url="/list")(lambda page: page.follow(href, tag="item", data={"n": 1}))
    crawler.on_page(tag="item")(lambda page: {"title": page.title, **page.data})
    crawler.run(site.url())
    assert rows(crawler) == [{"title": "Item", "n": 1}]
    assert site.targets().count("/item") == 1


def test_reprocess_carries_edited_labels_down_a_chain(serve, crawler):
    site = serve({f"/{n}": page(text=n) for n in "abcd"})
    start = [1]

    @crawler.on_page
    def count(page):
        n = start[0] if page.url.endswith("a") else page.data
        yield {"n": n}
        yield page.follow({"a": "b", "b": "c", "c": "d", "d": "b"}[page.url[-1]], data=n + 1)

    crawler.run(site.url("/a"))
    start[0] = 11
    crawler.reprocess()
    assert sorted(row["n"] for row in rows(crawler)) == [11, 12, 13, 14]


def test_on_link_skips_and_orders_by_text(serve, crawler, softstep):
    site = serve({"/": '<a href="/a">dull</a><a href="/b"><img alt="no"></a><a href="/c">very <b>good</b></a>'})

    @crawler.on_link
    async def choose(link):
        return {"no": api.Skip("not for us"), "very good": link.with_priority(9)}.get(link.text)

    crawler.run(site.url())
    assert [target for target in site.targets() if len(target) < 3] == ["/", "/c", "/a"]
    assert "not for us" in softstep("why", softstep.folder, site.url("/b")).stdout


def test_events_come_after_their_commit(serve, crawler):
    site, seen = serve({"/": page("/a"), "/a": page(text="a")}), []
    crawler.on_page(lambda page: {"url": page.url})
    crawler.on_event(lambda event: seen.append((event.kind, event.url, {"url": event.url} in rows(crawler))))
    crawler.run(site.url())
    assert seen == [("fetched", site.url(), True), ("fetched", site.url("/a"), True)]


def test_proposed_links_pass_scope_robots_and_the_gate(serve, softstep):
    site = serve({"/robots.txt": plain("User-agent: *\nDisallow: /secret"), "/": page()})
    crawler = api.Crawler(softstep.folder, delay=0.2, resolve=["*.test=127.0.0.1"])
    crawler.on_page(lambda page: map(page.follow, ["/secret", "/a", "/b", site.url("/far", "other.test"), "tel:1"]))
    crawler.run(site.url("/", "home.test"))
    assert {"/a", "/b", "/secret", "/far"} & set(site.targets()) == {"/a", "/b"}
    assert min(site.host_gaps()) >= 0.19


@pytest.mark.parametrize("fault", ["page.css('h9')[0]", "sys.exit(3)", "raise asyncio.CancelledError"])
def test_a_hook_that_raises_costs_only_its_own_rows(serve, softstep, fault):
    site = serve({"/": page("/a"), "/a": page(text="a")})
    bad = f"import asyncio, sys\ndef bad(page):\n    yield {{}}\n    {fault}\ndef setup(c):\n    c.on_page(bad)"
    plugins = ["--plugin", write(softstep, "bad.py", bad), "--plugin", write(softstep, "urls.py", URLS)]
    said = " ".join(softstep.crawl(site.url(), *plugins).stderr.split())
    assert f"on {site.url()}, at {softstep.cwd}/bad.py, line 4: {fault}" in said
    assert f"on {site.url('/a')}," not in said
    assert [row["url"] for row in softstep.export("rows")] == [site.url(), site.url("/a")]
    assert not site.repeats()


def run_cell(crawler, name, text):
    """As a notebook does, or Python with a script."""
    exec(compile(dedent(text), name, "exec"), {"__name__": "__main__", "crawler": crawler})


def parse(n, filters=""):
    return f"@crawler.on_page({filters})\ndef parse(page):\n    yield {{'n': {n}}}\n"


NAMESAKES = {
    "other filters in one file": [parse(1, "url='/a'") + parse(2, "url='/b'")],
    "other filters in two cells": [parse(1, "url='/a'"), parse(2, "url='/b'")],
    "the same filters in one file": [parse(1, "url='/a'") + parse(2, "url='/a'")],
    "a loop": ["for n in 1, 2:\n @crawler.on_page(url='/a')\n def parse(page, n=n):\n  yield {'n': n}"],
}


@pytest.mark.parametrize("cells", NAMESAKES.values(), ids=list(NAMESAKES))
def test_two_hooks_of_one_name_both_run(serve, crawler, caplog, cells):
    site = serve({"/": page("/a", "/b"), "/a": page(text="a"), "/b": page(text="b")})
    for number, cell in enumerate(cells):
        run_cell(crawler, f"cell{number}", cell)
    for run in (lambda: crawler.run(site.url()), crawler.reprocess):
        assert run().hook_errors == 0
        assert sorted(row["n"] for row in rows(crawler)) == [1, 2]
    assert caplog.messages == []


@pytest.mark.parametrize("again", ["cell", "edited cell"])
def test_a_cell_that_is_run_again_replaces_its_hook_and_says_so(serve, crawler, caplog, again):
    run_cell(crawler, "cell", parse(1, "url='/'"))
    crawler.run(serve({"/": page()}).url())
    run_cell(crawler, again, parse(2, "url='/'"))
    crawler.reprocess()
    assert rows(crawler) == [{"n": 2}]
    assert ["parse replaces" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("row", ["'no dict'", "{'n': object()}", "{'n': float('nan')}"])
def test_bad_rows_of_two_hooks_of_one_name_are_each_reported(serve, crawler, caplog, row):
    run_cell(crawler, "mine.py", f"@crawler.on_page\ndef parse(page):\n    yield {row}\n" * 2)
    assert crawler.run(serve({"/": page("/a"), "/a": page(text="a")}).url()).hook_errors == 4
    assert [re.findall(r"mine.py, line (\d)", message) for message in caplog.messages] == [["1"], ["4"]]


FAILING_SCRIPT = """
import sys, softstep
crawler = softstep.Crawler("test.crawl", delay=0, workers=int(sys.argv[2]))
crawler.on_page(lambda page: page.css("h9")[0])
crawler.on_link(lambda link: 1 / 0)
crawler.on_event(lambda event: event.missing)
if __name__ == "__main__":
    crawler.run(sys.argv[1])
    print("again", file=sys.stderr)
    crawler.reprocess()
"""


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_script_is_told_the_lines_at_which_its_hooks_raised(serve, softstep, workers):
    site = serve({"/": page("/a"), "/a": page(text="a")})
    words = [sys.executable, write(softstep, "mine.py", FAILING_SCRIPT), site.url(), workers]
    done = subprocess.run(words, cwd=softstep.cwd, capture_output=True, text=True, timeout=90, check=True)
    crawling, reprocessing = (
        sorted(re.findall(r"raised (\w+).*mine.py, line (\d): crawler.on_", said))
        for said in done.stderr.split("again\n")
    )
    assert crawling == [("AttributeError", "6"), ("IndexError", "4"), ("ZeroDivisionError", "5")]
    assert ("IndexError", "4") in reprocessing


def test_kills_neither_lose_nor_double_rows(serve, softstep):
    targets = [f"/p{n}" for n in range(60)]
    site = serve({"/": page(*targets), **{target: page(text=target) for target in targets}})
    words = ["crawl", site.url(), "-o", softstep.folder, "--delay", "0.02", "--plugin", write(softstep, "u.py", URLS)]
    for asked in (15, 45):
        process = softstep.start(*words)
        wait_for(lambda asked=asked: len(site.log) >= asked)
        process.kill()
        process.wait()
        assert sorted(row["url"] for row in softstep.export("rows")) == sorted(softstep.pages())
    softstep(*words)
    assert sorted(row["url"] for row in softstep.export("rows")) == sorted(map(site.url, ["/", *targets]))


@pytest.mark.parametrize("hook", ["on_page", "on_link", "on_event", "reprocess"])
def test_one_ctrl_c_gets_past_a_hanging_hook(serve, softstep, hook):
    site = serve({"/": page("/a")})
    hang = "import asyncio\nasync def hang(_):\n    open('hung', 'w').close()\n    await asyncio.sleep(999)\n"
    plugin = write(softstep, "hang.py", f"{hang}def setup(c):\n    c.{hook.replace('reprocess', 'on_page')}(hang)")
    words = ["crawl", site.url(), "-o", softstep.folder, "--delay", "0"]
    if hook == "reprocess":
        softstep(*words)
        words = ["reprocess", softstep.folder]
    process = softstep.start(*words, "--plugin", plugin)
    wait_for((softstep.cwd / "hung").exists)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    softstep.crawl("--plugin", "none")
    assert set(softstep.pages()) == {site.url(), site.url("/a")}


def test_a_second_ctrl_c_gets_past_a_blocking_hook(serve, softstep):
    block = "import time\ndef block(_):\n    open('hung', 'w').close()\n    time.sleep(999)\n"
    plugin = write(softstep, "block.py", f"{block}def setup(c):\n    c.on_page(block)")
    process = softstep.start("crawl", serve({"/": page()}).url(), "--delay", "0", "--plugin", plugin)
    wait_for((softstep.cwd / "hung").exists)
    for _ in range(2):
        process.send_signal(signal.SIGINT)
        time.sleep(1)
    assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 130


def test_cancelling_arun_commits_and_run_works_inside_a_loop(serve, crawler):
    site, hung = serve({"/": page("/a"), "/a": page(text="a")}), asyncio.Event()
    crawler.on_page(lambda page: {"url": page.url})

    @crawler.on_event
    async def hang_once(event):
        if not hung.is_set():
            hung.set()
            await asyncio.sleep(999)

    async def main():
        running = asyncio.create_task(crawler.arun(site.url()))
        await asyncio.wait_for(hung.wait(), 30)
        running.cancel()
        await asyncio.wait([running], timeout=30)
        assert running.cancelled()
        assert {"url": site.url()} in rows(crawler)
        crawler.run()

    asyncio.run(main())
    assert rows(crawler) == [{"url": site.url()}, {"url": site.url("/a")}]


def test_reprocess_replaces_only_that_plug_ins_rows(serve, softstep):
    site = serve({"/": page()})
    softstep.crawl(site.url(), "--plugin", write(softstep, "a.py", URLS), "--plugin", write(softstep, "b.py", URLS))
    asked = len(site.log)
    for name in ("a.py", "b.py"):
        write(softstep, name, URLS.replace("plain", "fancy"))
    softstep("reprocess", softstep.folder, "--plugin", "b.py")
    crawl = api.open_crawl(softstep.folder)
    assert [[row["word"] for row in crawl.rows(name)] for name in "ab"] == [["plain"], ["fancy"]]
    assert len(site.log) == asked


@pytest.mark.parametrize(("given", "name"), [("lib/mine.py", "mine"), ("mine", "mine"), ("listed", "listed")])
def test_a_plug_in_and_its_options_are_remembered(serve, softstep, given, name):
    site = serve({"/": page("/a"), "/a": page(text="a")})
    (softstep.cwd / "lib/mine-1.dist-info").mkdir(parents=True)
    write(softstep, "lib/mine.py", URLS)
    write(softstep, "lib/mine-1.dist-info/METADATA", "Name: mine\nVersion: 1\n")
    write(softstep, "lib/mine-1.dist-info/entry_points.txt", "[softstep.plugins]\nlisted = mine:setup\n")
    config = write(softstep, "c.toml", f'[plugins.{name}]\nword = "set"')
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(softstep.cwd / "lib"), *sys.path])}
    softstep.crawl(site.url(), "--plugin", given, "--config", config, "--max-pages", "1", env=env)
    softstep.crawl("--max-pages", "9", env=env)
    assert [row["word"] for row in softstep.export("rows")] == ["set", "set"]


BAD_PLUG_INS = {
    "x = 1": "no function setup",
    "def setup(:": "line 1",
    "import sys\nsys.exit(0)": "line 2",
    "async def setup(crawler): pass": "plain function",
    "def setup(crawler, needed): pass": "needed",
    "def setup(crawler): crawler.on_page('*/book/*')": "url=",
}


@pytest.mark.parametrize(("source", "cause"), BAD_PLUG_INS.items())
def test_a_bad_plug_in_is_refused_before_anything_is_made(serve, softstep, source, cause):
    site = serve({})
    assert cause in softstep.crawl(site.url(), "--plugin", write(softstep, "bad.py", source), code=2).stderr
    assert not softstep.folder.exists()
    assert not site.log


def test_reading_a_crawl_imports_no_plug_in(serve, softstep):
    site, mark = serve({"/": page()}), softstep.cwd / "imported"
    softstep.crawl(site.url(), "--plugin", write(softstep, "loud.py", "open('imported', 'w').close()" + URLS))
    mark.unlink()
    for command, *words in (["status"], ["why", site.url()], ["cat", site.url()], ["verify"], ["traps"], ["export"]):
        softstep(command, softstep.folder, *words)
    assert softstep.export("rows")
    assert not mark.exists()


@pytest.mark.slow
def test_a_users_program_is_checked_by_mypy(softstep):
    program = """
        from collections.abc import Iterator
        import softstep

        crawler = softstep.Crawler("books.crawl", max_pages=500)

        @crawler.on_page(url="*/book/*")
        def book(page: softstep.Page) -> Iterator[dict[str, str | None] | softstep.Follow]:
            yield {"title": page.css("h1")[0].text}
            yield page.follow(page.css("a")[0].attr("href"), tag="next")

        @crawler.on_link
        async def choose(link: softstep.Link) -> softstep.Link | softstep.Skip:
            return link.with_priority(1) if link.text else softstep.Skip("mute")

        crawler.on_event(book)  # type: ignore[type-var]
        requests: int = crawler.run("https://books.example/").requests
        rows: list[dict[str, object]] = list(softstep.open_crawl("books.crawl").rows())
    """
    words = [sys.executable, "-m", "mypy", "--strict", write(softstep, "program.py", program)]
    done = subprocess.run(words, cwd=softstep.cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_a_watch_shows_hooks_a_label_that_came_late(serve, tmp_path):
    import softstep

    site = serve({"/": [page("/a", text="old"), page("/a", text="new words")], "/a": page()})
    crawler = softstep.Crawler(tmp_path / "c", delay=0, max_time=30)
    crawler.run(site.url())

    @crawler.on_page
    def label(found):
        if found.tag:
            crawler.stop()
            seen.append(found.url)
        else:
            yield found.follow("/a", tag="late")

    seen = []
    assert crawler.recrawl(all=True, watch=True).ending is softstep.Ending.STOPPED
    assert seen == [site.url("/a")]
