import pytest

from softstep.model.states import Wait
from softstep.policy.pace import Signs, host_gap

WAITS = {
    "a healthy host gets the usual gap": (1, Signs(elapsed_s=0.1), (1, Wait.DELAY)),
    "Crawl-delay outranks our delay": (1, Signs(crawl_delay_s=30), (30, Wait.CRAWL_DELAY)),
    "Crawl-delay never shortens it": (1, Signs(crawl_delay_s=0.1), (1, Wait.DELAY)),
    "Crawl-delay holds without a delay": (0, Signs(crawl_delay_s=2), (2, Wait.CRAWL_DELAY)),
    "Retry-After is never shortened": (1, Signs(retry_after_s=86400, failures=3), (86400, Wait.RETRY_AFTER)),
    "a quota outranks our delay": (1, Signs(quota_gap_s=7), (7, Wait.RATE_LIMIT)),
    "a slow answer earns a longer rest": (1, Signs(elapsed_s=3), (6, Wait.SLOW)),
    "but not without a delay": (0, Signs(elapsed_s=3), (0, Wait.DELAY)),
    "each failure doubles the gap": (1, Signs(failures=3), (8, Wait.ERRORS)),
    "up to a ceiling": (1, Signs(failures=5000), (60, Wait.ERRORS)),
    "that is above any delay": (100, Signs(failures=9), (200, Wait.ERRORS)),
    "failures slow a crawl without a delay": (0, Signs(failures=1), (0.2, Wait.ERRORS)),
}


@pytest.mark.parametrize(("delay_s", "signs", "gap"), WAITS.values(), ids=list(WAITS))
def test_host_waits(delay_s, signs, gap):
    assert host_gap(delay_s, signs) == gap
