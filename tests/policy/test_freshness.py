import math

import pytest

from softstep.model.frontier import LAST_BAND, URGENT_BAND, USUAL_BAND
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


def test_a_change_in_no_time_gives_no_rate():
    assert change_rate(seen(1, 1, every_s=0)) == 0


IMPORTANCE = {
    "the usual band at depth 3 is the unit": (USUAL_BAND, 3, 1),
    "depth 0 doubles it": (USUAL_BAND, 0, 2),
    "depth 9 halves it": (USUAL_BAND, 9, 0.5),
    "it falls until depth 12": (USUAL_BAND, 12, 0.4),
    "and no further": (USUAL_BAND, 99, 0.4),
    "four bands up double it": (USUAL_BAND - 4, 3, 2),
    "eight bands down quarter it": (USUAL_BAND + 8, 3, 0.25),
    "the urgent band counts as the usual one": (URGENT_BAND, 3, 1),
}


@pytest.mark.parametrize(("band", "depth", "weight"), IMPORTANCE.values(), ids=list(IMPORTANCE))
def test_importance(band, depth, weight):
    assert importance(band, depth) == pytest.approx(weight)


WAITS = {
    "a new page is due after a day": (History(), 1, 1),
    "four times the importance halves the wait": (History(), 4, 0.5),
    "three days without a change double it": (seen(3, 0), 1, 2),
    "99 days make it ten times as long": (seen(99, 0), 1, 10),
}


@pytest.mark.parametrize(("history", "weight", "days"), WAITS.values(), ids=list(WAITS))
def test_a_page_that_has_not_changed_waits(history, weight, days):
    assert wait_s(history, weight) == pytest.approx(days * DAY_S)


@pytest.mark.parametrize("changes_per_wait", [0.05, 0.2, 0.5, 1, 1.5])
def test_the_wait_is_near_the_optimum_for_changes_at_random_times(changes_per_wait):
    # The optimum solves 1 - (1 + rate * wait) * exp(-rate * wait) = rate * 6 hours. Here it is solved for the rate.
    rate = (1 - (1 + changes_per_wait) * math.exp(-changes_per_wait)) / (DAY_S / 4)
    half_life_s = math.log(2) / rate
    assert wait_s(seen(2000, 1000, half_life_s)) == pytest.approx(changes_per_wait / rate, rel=0.06)


def test_a_very_busy_page_is_not_given_up():
    hourly, by_the_minute = (History(n, n // 2, 50 * DAY_S, 50 * DAY_S) for n in (2400, 144_000))
    # The optimum above is shortest at 1.8 changes for each wait, where it is 3.35 times 6 hours.
    assert wait_s(by_the_minute) == wait_s(hourly) == pytest.approx(3.35 * DAY_S / 4, rel=0.02)


@pytest.mark.parametrize(("visits", "changes", "stretch"), [(29, 29, 1), (30, 30, 3), (31, 30, 1)])
def test_the_wait_is_tripled_for_a_page_that_changed_at_each_of_30_visits(visits, changes, stretch):
    assert wait_s(seen(visits, changes)) == pytest.approx(stretch * wait_s(seen(20, 20)))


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
