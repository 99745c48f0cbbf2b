import math

import pytest

from softstep.model.frontier import LAST_BAND, USUAL_BAND
from softstep.model.recrawl import History
from softstep.policy.freshness import change_rate, importance, interval_s

DAY_S = 86400


def seen(visits, changes, every_s=DAY_S):
    history = History()
    for number in range(visits):
        history = history.after(every_s, changed=number < changes)
    return history


def wait_s(history, weight=1.0):
    return interval_s(history, weight, least_s=1, greatest_s=math.inf)


@pytest.mark.parametrize("every_s", [60, DAY_S])
@pytest.mark.parametrize(("n", "x"), [(1, 0), (1, 1), (10, 0), (10, 3), (10, 10), (500, 499)])
def test_even_intervals_give_cho_and_garcia_molinas_estimate(n, x, every_s):
    assert change_rate(seen(n, x, every_s)) == pytest.approx(-math.log((n - x + 0.5) / (n + 0.5)) / every_s)


def test_a_change_in_a_short_interval_says_more_than_one_in_a_long():
    quick = History().after(60, changed=True).after(DAY_S, changed=True)
    assert change_rate(quick) > change_rate(seen(2, 2))


@pytest.mark.parametrize("weight", [0.05, 1, 30])
@pytest.mark.parametrize("every_s", [0, 0.1, 3600, DAY_S, 30 * DAY_S])
@pytest.mark.parametrize("visits", [1, 3, 20, 300])
def test_no_page_waits_longer_than_one_that_never_changed(visits, every_s, weight):
    still_s = wait_s(seen(visits, 0, every_s), weight)
    assert all(wait_s(seen(visits, changes, every_s), weight) <= still_s for changes in (1, visits // 2, visits))


def test_a_page_that_changes_comes_sooner():
    assert wait_s(seen(30, 10)) < wait_s(seen(30, 2)) < wait_s(seen(30, 0)) < wait_s(seen(90, 0))
    assert wait_s(seen(90, 90)) < wait_s(seen(90, 0)) / 2


def test_slow_pages_wait_by_the_square_root_of_their_rate():
    assert wait_s(seen(10_000, 50)) / wait_s(seen(10_000, 200)) == pytest.approx(2, rel=0.05)


def test_important_pages_come_sooner():
    places = [(USUAL_BAND - 8, 0), (USUAL_BAND, 0), (USUAL_BAND, 5), (LAST_BAND, 5)]
    waits = [wait_s(seen(30, 2), importance(*place)) for place in places]
    assert waits == sorted(set(waits))


def test_the_bounds_hold():
    assert interval_s(seen(9, 0), 1, least_s=1, greatest_s=60) == 60
    assert interval_s(seen(9, 9), 1, least_s=99 * DAY_S, greatest_s=100 * DAY_S) == 99 * DAY_S
