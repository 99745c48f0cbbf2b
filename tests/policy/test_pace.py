import pytest

from softstep.model.http import Fault, Payload, Reply, read_head
from softstep.model.states import Wait
from softstep.policy.pace import Blame, Signs, blame, count_failures, host_gap, is_hopeless

WAITS = {
    "a healthy host gets the usual gap": (1, Signs(elapsed_s=0.1), (1, Wait.DELAY)),
    "Crawl-delay outranks our delay": (1, Signs(crawl_delay_s=30), (30, Wait.CRAWL_DELAY)),
    "Crawl-delay never shortens it": (1, Signs(crawl_delay_s=0.1), (1, Wait.DELAY)),
    "Crawl-delay holds without a delay": (0, Signs(crawl_delay_s=2), (2, Wait.CRAWL_DELAY)),
    "Retry-After is never shortened": (1, Signs(retry_after_s=86400, failures=3), (86400, Wait.RETRY_AFTER)),
    "a slow answer earns a longer rest": (1, Signs(elapsed_s=3), (6, Wait.SLOW)),
    "but not without a delay": (0, Signs(elapsed_s=3), (0, Wait.DELAY)),
    "each failure doubles the gap": (1, Signs(failures=3), (8, Wait.ERRORS)),
    "up to a ceiling": (1, Signs(failures=5000), (60, Wait.ERRORS)),
    "that is above any delay": (100, Signs(failures=9), (200, Wait.ERRORS)),
    "failures slow a crawl without a delay": (0, Signs(page_error=True), (0.2, Wait.ERRORS)),
}


@pytest.mark.parametrize(("delay_s", "signs", "gap"), WAITS.values(), ids=list(WAITS))
def test_host_waits(delay_s, signs, gap):
    assert host_gap(delay_s, signs) == gap


BLAMED = {
    "404 x": Blame.NOTHING,
    "500 x": Blame.PAGE,
    "503 x": Blame.EITHER,
    "503 x\r\nRetry-After: 1": Blame.HOST,
    "429 x": Blame.HOST,
    Fault.CONNECT: Blame.HOST,
    Fault.TIMEOUT: Blame.EITHER,
}


@pytest.mark.parametrize(("answer", "blamed"), BLAMED.items())
def test_blame(answer, blamed):
    fault = answer if isinstance(answer, Fault) else None
    head = None if fault else read_head(f"HTTP/1.1 {answer}".encode())
    assert blame(Reply(None, 0, 0, True, head, Payload(), fault=fault)) is blamed


def test_one_bad_page_is_no_outage_but_many_are():
    one_page = many_pages = 0
    for tries in range(30):
        one_page = count_failures(one_page, Blame.EITHER, tries)
        many_pages = count_failures(many_pages, Blame.EITHER, 0)
    assert not is_hopeless(one_page, 0) and is_hopeless(many_pages, 1000)
    assert count_failures(many_pages, Blame.NOTHING, 0) == 0
