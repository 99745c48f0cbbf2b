"""A site's terms, through real crawls. Verdicts are for search, ai-input and ai-train: y, n or - for no word."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from web import Answer, page, plain, redirect

from softstep.parse.usage import USES
from softstep.results.usage import Terms
from softstep.store.folder import Folder
from softstep.store.queries import lookup

NOAI = "<meta name=robots content=noai>"
FIRST = {"/": "y--", "/open": "y-y", "/meta": "ynn", "/copy": "ynn", "/304": "ynn", "/tdm": "y--", "/header": "n--"}
SECOND = {"/": "---", "/open": "--n", "/meta": "-nn", "/copy": "-nn", "/304": "-nn", "/tdm": "---", "/header": "---"}
FIRST |= {"/kept": "yn-", "/renewed": "y-n"}
SECOND |= {"/kept": "-n-", "/renewed": "--y"}


def validated(body, first=(), later=()):
    def answer(hit):
        if "if-none-match" in hit.headers:
            return Answer(status=304, headers={"Content-Type": None, "Content-Length": None, **dict(later)})
        return Answer(body, headers={"ETag": '"1"', **dict(first)})

    return answer


def changing_site(serve, *, robots_moved=False):
    """All its bodies stay as they are."""
    rules = [
        plain("User-agent: *\nContent-Signal: search=yes\nContent-Usage: /open train-ai=y\n"),
        plain("User-agent: *\nContent-Usage: /open train-ai=n\n"),
    ]
    elsewhere = serve({"/rules.txt": rules}, addresses=("127.0.0.2",))
    return serve(
        {
            "/robots.txt": redirect(elsewhere.url("/rules.txt")) if robots_moved else rules,
            "/": page(*FIRST),
            "/open": page(text="open"),
            "/meta": NOAI + "meta",
            "/copy": NOAI + "meta",
            "/304": validated(NOAI + "confirmed"),
            "/tdm": validated("<meta name=tdm-reservation content=0>", later={"TDM-Reservation": "1"}),
            "/header": [Answer("header", headers={"Content-Usage": "search=n"}), Answer("header")],
            "/kept": validated("one body", {"Content-Signal": "ai-input=no"}),
            "/renewed": validated("one body", {"Content-Usage": "train-ai=n"}, {"Content-Usage": "train-ai=y"}),
        }
    )


def edit(softstep, sql):
    with closing(Folder(softstep.folder).open_to_work()) as db, db.transaction():
        db.run(sql)


def recrawl(softstep):
    edit(softstep, "UPDATE robots SET fresh_until = 0")
    softstep("recrawl", softstep.folder, "--all")


def visits(softstep):
    """The verdicts on each page, for its first capture, its second and so on."""
    folder, history = Folder(softstep.folder), {}
    with closing(folder.open_to_read()) as db:
        terms = Terms(db, folder)
        for number in range(1, lookup.last_capture(db) + 1):
            if (row := lookup.capture_row(db, number)) and row.depth is not None and not row.url.endswith(".xml"):
                said = terms.of(row)
                path = row.url[row.url.index("/", 8) :]
                history.setdefault(path, []).append("".join((said[use] or "-")[0] for use in USES))
    return [dict(zip(history, each, strict=True)) for each in zip(*history.values(), strict=True)]


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def flags(request):
    database = ["--db", request.getfixturevalue("postgres").new_database()] if request.param == "postgres" else []
    return [*database, "--allow-private"]


def test_each_capture_keeps_the_terms_of_its_time_and_needs_no_archive(serve, softstep, flags):
    site = changing_site(serve)
    softstep.crawl(site.url(), *flags)
    assert set(site.targets()) - {"/sitemap.xml"} == set(FIRST)
    recrawl(softstep)
    shutil.rmtree(softstep.folder / "warc")
    assert visits(softstep) == [FIRST, SECOND]


def test_captures_with_no_terms_stored_and_their_revisits_are_read_from_the_archive(serve, softstep, flags):
    softstep.crawl(changing_site(serve, robots_moved=True).url(), *flags)
    edit(softstep, "UPDATE capture SET usage = NULL")
    recrawl(softstep)
    assert visits(softstep) == [FIRST, SECOND]
    edit(softstep, "UPDATE capture SET usage = NULL")
    assert visits(softstep) == [FIRST, SECOND | {"/renewed": "--n"}]  # the archive has no headers of a 304


@pytest.mark.slow
@pytest.mark.parametrize("robots_moved", [False, True])
def test_a_repair_restores_them(serve, softstep, robots_moved):
    softstep.crawl(changing_site(serve, robots_moved=robots_moved).url(), "--allow-private")
    recrawl(softstep)
    for file in softstep.folder.glob("crawl.db*"):
        file.unlink()
    softstep("repair", softstep.folder)
    assert visits(softstep) == [FIRST, SECOND]


@pytest.mark.slow
def test_they_outlast_a_prune_and_a_move(serve, softstep, postgres):
    softstep.crawl(changing_site(serve).url())
    edit(softstep, "UPDATE capture SET at = at - 864000")
    recrawl(softstep)
    softstep("prune", softstep.folder, "--older-than", "5d", "--yes")
    softstep("move", softstep.folder, "--db", postgres.new_database())
    assert visits(softstep) == [SECOND]


@pytest.mark.slow
def test_with_no_terms_stored_a_pruned_robots_txt_still_speaks(serve, softstep):
    softstep.crawl(changing_site(serve).url())
    edit(softstep, "UPDATE capture SET usage = NULL")
    edit(softstep, "UPDATE capture SET at = at - 864000 WHERE url LIKE '%/robots.txt'")
    softstep("prune", softstep.folder, "--older-than", "5d", "--yes")
    assert visits(softstep) == [FIRST]


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_released_crawl_has_no_word_on_any_use(softstep, monkeypatch, name, read_only):
    shutil.copytree(Path(__file__).parent.parent / "crawls" / name, softstep.folder)
    if read_only:  # permissions would not bind root
        monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)
    assert visits(softstep) == [dict.fromkeys(["/", "/a", "/copy", "/moved", "/missing"], "---")]
