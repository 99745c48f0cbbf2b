"""What a rendering needs is fetched again only if the rendering has seen that it is too old."""

from contextlib import closing

import pytest

from softstep import Crawler
from softstep.model.frontier import Need
from softstep.model.states import State
from softstep.model.url import parse_url
from softstep.store.captures import needs
from softstep.store.db.sqlite import Sqlite


@pytest.mark.parametrize("is_recorded", [True, False], ids=["in an earlier commit", "in the same commit"])
def test_a_need_that_crosses_its_answer_causes_no_second_request(serve, tmp_path, is_recorded):
    url = parse_url(serve({"/": "Home"}).url())
    Crawler(tmp_path, delay=0).run(url.href)
    key, need = (url.host_id, url.fp), Need(url.host_id, url.fp, url.href, url.host, 1, None, None, None)
    with closing(Sqlite(tmp_path / "crawl.db", writable=True)) as db, db.transaction():
        latest = needs.held(db, [key])[key].latest
        db.run("UPDATE url SET capture = ?", latest if is_recorded else None)
        needs.queue(db, [need])
        assert needs.held(db, [key])[key].state == State.FETCHED
        db.run("UPDATE url SET capture = ?", latest)
        needs.queue(db, [need._replace(stale=latest)])
        assert needs.held(db, [key])[key].state == State.QUEUED
