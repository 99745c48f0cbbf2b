"""Many workers without faults, judged from the server's log."""

from itertools import pairwise
from statistics import median

import pytest
from crosslinked import Crosslinked
from evidence import star


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request):
    if request.param == "sqlite":
        return []
    return ["--db", request.getfixturevalue("postgres").new_database()]


def test_four_workers_repeat_nothing_and_break_no_gap(softstep, serve, store):
    web = Crosslinked(serve, hosts=16, addresses=8, pages=20)
    softstep.crawl(*web.flags(), *store, "--workers", 4)
    assert web.site.repeats() == {}
    web.assert_polite()
    web.assert_whole(softstep)
    writers = {path.name.split("-")[2] for path in (softstep.folder / "warc").iterdir()}
    assert len(writers) > 1


@pytest.mark.slow
def test_the_rate_is_even_over_all_workers(softstep, serve, store):
    web = Crosslinked(serve, hosts=8, addresses=8, pages=8)
    softstep.crawl(*web.flags(), *store, "--workers", 4, "--rate", 4, "--max-pages", 32)
    starts = sorted(hit.began for hit in web.site.log)
    gaps = [later - earlier for earlier, later in pairwise(starts)]
    assert min(gaps) > 0.125
    assert median(gaps) == pytest.approx(0.25, abs=0.02)
    assert all(later - earlier > 1.85 for earlier, later in zip(starts, starts[8:], strict=False))
    assert len(web.site.targets()) == 32


def test_the_archive_can_be_in_s3(softstep, serve, store, s3):
    web, place = Crosslinked(serve), s3.new_place()
    softstep.crawl(*web.flags(), *store, "--workers", 2, "--archive", place)
    web.assert_whole(softstep)
    assert not (softstep.folder / "warc").exists()
    assert {name.rpartition("-")[2][5:] for name in s3.names(place)} == {".warc.gz", "ve.txt"}


@pytest.mark.slow
def test_the_page_limit_is_exact_and_copies_are_found_across_workers(softstep, serve, store):
    addresses = [f"127.0.0.{n}" for n in range(10, 18)]
    site = serve(star(30, lambda number: f"the same on every host: {number}"), addresses=addresses)
    seeds = [site.url(host=address) for address in addresses]
    softstep.crawl(*seeds, *store, "--workers", 3, "--max-pages", 101, "--delay", 0.1, "--traps", "off")
    assert len(site.targets()) == 101
    softstep.crawl("--max-pages", "none", "--delay", 0.1)
    pages = softstep.export()
    assert (len(pages), site.repeats()) == (8 * 31, {})
    assert sorted(row["digest"] for row in pages if not row["duplicate_of"]) == sorted({row["digest"] for row in pages})
    assert softstep.json("status")["duplicates"] == 7 * 31
