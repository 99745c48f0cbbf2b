"""Whole crawls whose links wait in the inbox, as those of a busy worker do in a large frontier."""

import pytest
from crosslinked import LARGE_FRONTIER, Crosslinked
from evidence import wait_until


@pytest.fixture(params=["sqlite", "postgresql"])
def flags(request, softstep):
    (softstep.cwd / "large.py").write_text(LARGE_FRONTIER)
    store = ["--db", request.getfixturevalue("postgres").new_database()] if request.param == "postgresql" else []
    return ["--plugin", "large.py", *store]


def killed_with_an_inbox(softstep, serve, flags):
    web = Crosslinked(serve, hosts=4, addresses=4, pages=60)
    crawl = softstep.start("crawl", "-o", softstep.folder, *web.flags(delay=0.3), *flags)
    wait_until(lambda: len(web.site.log) > 24 and softstep.json("status")["inbox"] > 5, crawl)
    crawl.kill()
    crawl.communicate()
    assert "yet to be merged into the frontier" in softstep("status", softstep.folder).stdout
    return web


@pytest.mark.slow
def test_every_page_is_fetched_once(softstep, serve, flags):
    web = Crosslinked(serve, hosts=16, addresses=8, pages=40)
    softstep.crawl(*web.flags(), *flags, "--workers", 3)
    assert web.site.repeats() == {}
    web.assert_polite()
    web.assert_whole(softstep)


@pytest.mark.slow
def test_a_run_that_reaches_a_limit_merges_all_that_it_found(softstep, serve, flags):
    web = Crosslinked(serve, pages=40)
    softstep.crawl(*web.flags(), *flags, "--max-pages", 60, "--workers", 2)
    status = softstep.json("status")
    linked = {link for hit in web.site.log for link in web.links.get(f"{hit.host}{hit.target}", ())}
    assert (status["inbox"], status["fetched"], status["queued"]) == (0, 60, len(linked) - 60)


@pytest.mark.slow
def test_a_kill_loses_none_of_the_inbox(softstep, serve, flags):
    web = killed_with_an_inbox(softstep, serve, flags)
    softstep.crawl("--delay", 0, "--ip-delay", 0)
    web.assert_whole(softstep)


@pytest.mark.slow
def test_a_new_scope_holds_for_links_in_the_inbox(softstep, serve, flags):
    web = killed_with_an_inbox(softstep, serve, flags)
    before = len(web.site.log)
    softstep.crawl("--delay", 0, "--ip-delay", 0, *(f"--exclude=*//h{n}.test*" for n in (1, 2, 3)))
    assert {hit.host for hit in web.site.log[before:]} == {"h0.test"}


@pytest.mark.slow
def test_the_inbox_moves_to_postgresql(softstep, serve, postgres):
    (softstep.cwd / "large.py").write_text(LARGE_FRONTIER)
    web = killed_with_an_inbox(softstep, serve, ["--plugin", "large.py"])
    softstep("move", softstep.folder, "--db", postgres.new_database())
    softstep.crawl("--delay", 0, "--ip-delay", 0, "--plugin", "large.py")
    web.assert_whole(softstep)
