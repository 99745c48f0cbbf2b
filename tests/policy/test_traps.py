"""The promises of docs/judgement.md. Its figures are written out, so that changing a constant breaks a test."""

import json
from datetime import UTC, datetime

import pytest

from softstep.model.traps import Brood, Family, Reason, Record, Ruling, Survey
from softstep.policy.breeding import count_page, dive, hear
from softstep.policy.novelty import Novelty, Shown
from softstep.policy.traps import Sighting, classify, should_examine, weigh

NOW = datetime(2030, 5, 10, tzinfo=UTC).timestamp()  # 400 days later is 14 June 2031
NEW, FAINT, OPAQUE, THIN, STALE, COPY = Shown.NEW, Shown.FAINT, Shown.OPAQUE, Shown.THIN, Shown.STALE, Shown.COPY
DAY = "/on/2020-01-01"


def a_family(fetched=0, reason=None, ruling=None, **record):
    return Family(1, 1, "/*", fetched, reason, ruling=ruling, record=Record(**record))


def page(path="/p/1", *, doubtful=True, bred=1, onward=None):
    return Sighting(path, doubtful, bred, bred if onward is None else onward)


def show(family, kind, sighting, *, amount=0, times=1):
    """Returns whether the last page's links are doubtful."""
    return [weigh(family, Novelty(kind, amount), sighting, now=NOW) for _ in range(times)][-1]


# What a page showed

KINDS = {
    "new text is new under any URL": (NEW, page("/a/a/calendar?y=2020", onward=9), NEW),
    "a host's first page is not judged": (Shown.UNKNOWN, page(DAY), Shown.UNKNOWN),
    "a copy is a copy, even with a date": (COPY, page(DAY), COPY),
    "nothing new, with no other sign, is thin": (STALE, page(bred=2), THIN),
    "nothing new and one way on is a list that has run out": (STALE, page(), STALE),
    "a path that repeats itself counts as a copy": (FAINT, page("/shop/help/shop/"), COPY),
    "a repeated number is no repeated path": (STALE, page("/p/1/1", bred=2), THIN),
    "an undated edition is an edition": (Shown.EDITION, page("/v2/a/b", onward=9), Shown.EDITION),
    "a dated edition is a calendar's page": (Shown.EDITION, page(DAY), STALE),
    "a stub under a name of three words is faint": (STALE, page("/wiki/Red_fox-cub", onward=9), FAINT),
    "four words are no plain name": (STALE, page("/wiki/a_red_fox_cub", bred=2), THIN),
    "a query with three ways on is a filter": (FAINT, page("/shop?size=m", onward=3), STALE),
    "a query with only previous and next is not": (FAINT, page("/shop?size=m", onward=2), FAINT),
    "three segments with three ways on are a filter": (STALE, page("/shop/red/large", onward=3), STALE),
    "two segments and a number are not": (STALE, page("/shop/red/7", bred=3), THIN),
    "a page drawn by a script is no filter": (OPAQUE, page("/shop?size=m", onward=3), OPAQUE),
}


@pytest.mark.parametrize(("text", "sighting", "kind"), KINDS.values(), ids=list(KINDS))
def test_classify(text, sighting, kind):
    assert classify(Novelty(text), sighting) is kind


@pytest.mark.parametrize("path", ["/x/2020-05", "/x/1999/5/7", "/x/20200507", "/x?yr=2020", "/Calendar/7", "/x?week=3"])
def test_a_date_or_a_calendar_word_in_the_url_marks_a_calendar(path):
    assert classify(Novelty(FAINT), page(path)) is STALE


@pytest.mark.parametrize("path", ["/x/2020", "/x/2020-13", "/x/120200507", "/x?key=2020", "/update/7", "/calcium/7"])
def test_other_numbers_and_words_do_not(path):
    assert classify(Novelty(FAINT), page(path)) is FAINT


def test_a_date_in_the_text_marks_a_calendar():
    assert classify(Novelty(FAINT, dated=True), page()) is STALE


# Barren families

DEBTS = {
    "known words in a new order": (FAINT, page(), 0.04),
    "a page drawn by a script": (OPAQUE, page(), 0.04),
    "a thin page": (STALE, page(bred=2), 0.25),
    "a calendar's page": (STALE, page(DAY), 1),
    "a copy": (COPY, page(), 4),
    "an edition is free": (Shown.EDITION, page(), 0),
    "a page that is not doubtful is free": (COPY, page(doubtful=False), 0),
    "an undated page that leads nowhere is free": (COPY, page(bred=0), 0),
    "a dated page that leads nowhere is not": (STALE, page(DAY, bred=0), 1),
    "a link to a waiting doubtful URL leads somewhere": (STALE, page(bred=0, onward=1), 0.25),
}


@pytest.mark.parametrize(("text", "sighting", "debt"), DEBTS.values(), ids=list(DEBTS))
def test_debt(text, sighting, debt):
    show(family := a_family(), text, sighting)
    assert family.record.debt == debt


LINKS = {
    "a barren page makes its links doubtful": (STALE, False, True),
    "new content clears the doubt": (NEW, True, False),
    "an edition passes doubt on": (Shown.EDITION, True, True),
    "an edition raises no doubt": (Shown.EDITION, False, False),
    "a host's first page raises no doubt": (Shown.UNKNOWN, False, False),
}


@pytest.mark.parametrize(("text", "doubtful", "links_doubtful"), LINKS.values(), ids=list(LINKS))
def test_doubt(text, doubtful, links_doubtful):
    assert show(a_family(), text, page(doubtful=doubtful)) is links_doubtful


def test_an_empty_calendar_is_parked_at_its_200th_day():
    show(family := a_family(), STALE, page(DAY, bred=2), times=199)
    assert family.reason is None
    show(family, STALE, page(DAY, bred=2))
    assert family.reason == Reason.BARREN
    assert family.evidence.startswith("200 pages")
    assert family.evidence.endswith("400 more URLs")


@pytest.mark.parametrize(("renewal", "reason"), [(0.55, None), (0.65, Reason.BARREN)])
def test_a_family_is_parked_only_if_each_page_leads_to_six_tenths_of_another(renewal, reason):
    show(family := a_family(debt=199, barren=199, renewal=renewal), STALE, page(DAY))
    assert family.reason == reason


def test_a_family_that_has_lately_stopped_growing_is_left_to_run_out():
    show(family := a_family(), STALE, page(DAY), times=150)
    show(family, STALE, page(DAY, bred=0), times=50)
    assert (family.record.debt, family.reason) == (200, None)


def test_debt_does_not_replace_another_verdict():
    show(family := a_family(reason=Reason.BREEDING), COPY, page(), times=50)
    assert family.reason == Reason.BREEDING


PAYMENTS = {
    "each new word takes 4 off, and 100 is not yet enough": (25, True, 100, Reason.BARREN),
    "under 100 the family is released": (26, True, 96, None),
    "no credit is saved up": (500, True, 0, None),
    "a page that is not doubtful pays nothing": (500, False, 200, Reason.BARREN),
}


@pytest.mark.parametrize(("words", "doubtful", "debt", "reason"), PAYMENTS.values(), ids=list(PAYMENTS))
def test_new_content_in_a_parked_family(words, doubtful, debt, reason):
    show(family := a_family(), COPY, page(), times=60)  # the debt stops at 200
    show(family, NEW, page(doubtful=doubtful), amount=words)
    assert (family.record.debt, family.reason, bool(family.evidence)) == (debt, reason, bool(reason))


def test_new_content_does_not_release_a_breeding_family():
    show(family := a_family(reason=Reason.BREEDING), NEW, page(), amount=500)
    assert family.reason == Reason.BREEDING


def test_the_evidence_starts_afresh_once_the_debt_is_paid():
    show(family := a_family(), COPY, page(), times=10)
    show(family, NEW, page(), amount=10)
    show(family, COPY, page(), times=50)
    assert family.evidence.startswith("50 pages")
    assert family.evidence.endswith(" 50 more URLs")


@pytest.mark.parametrize(("bred", "led_on"), [(0, False), (1, True)])
def test_a_family_remembers_that_a_barren_page_led_to_a_new_url(bred, led_on):
    show(family := a_family(), STALE, page(bred=bred))
    show(family, STALE, page(bred=0))
    assert family.record.led_on is led_on


@pytest.mark.parametrize(
    ("path", "barren"),
    [("/on/2031-06-30", False), ("/on/2031-07-01", True), ("/on?year=2031", False), ("/on?year=2032", True)],
)
def test_new_text_is_barren_from_the_month_after_400_days_ahead(path, barren):
    assert show(a_family(), NEW, page(path), amount=99) is barren


def test_after_30_pages_from_the_far_future_no_dated_page_is_believed():
    show(family := a_family(), NEW, page("/on/2040-01-01"), amount=99, times=29)
    assert not show(family, NEW, page(DAY), amount=99)
    show(family, NEW, page("/on/2040-01-01"), amount=99)
    assert not show(family, NEW, page("/on/about"), amount=99)
    assert show(family, NEW, page(DAY), amount=99, times=200)
    assert "its text is generated" in family.evidence


# Which pages are read

VOUCHED_FOR = page(doubtful=False)
RICH, POOR = (NEW, 24), (NEW, 23)
READING = {
    "seven rich pages earn no trust": ([RICH] * 7, True),
    "eight do": ([RICH] * 8, False),
    "a page with little that is new breaks the run": ([RICH] * 7 + [POOR] + [RICH] * 7, True),
    "after a barren page, 49 new ones are not enough": ([(STALE, 0)] + [RICH] * 49, True),
    "50 are": ([(STALE, 0)] + [RICH] * 50, False),
    "the page after an edition is read": ([RICH] * 8 + [(Shown.EDITION, 0)], True),
    "but only that one": ([RICH] * 8 + [(Shown.EDITION, 0), RICH], False),
}


@pytest.mark.parametrize(("shown", "is_read"), READING.values(), ids=list(READING))
def test_reading(shown, is_read):
    family = a_family(fetched=10)  # between two samples
    for kind, amount in shown:
        show(family, kind, VOUCHED_FOR, amount=amount)
    assert should_examine(family, VOUCHED_FOR) is is_read


def test_a_trusted_family_has_two_pages_in_32_read():
    read = [n for n in range(10, 70) if should_examine(a_family(n, fertile_run=8), VOUCHED_FOR)]
    assert read == [32, 33, 64, 65]


HOSTS = {
    "three rich pages earn trust on a host with eight": (3, [a_family(fertile_run=5)], False),
    "two do not": (2, [a_family(fertile_run=50)], True),
    "nor three on a host with seven": (3, [a_family(fertile_run=4)], True),
    "the host's first page is not held against it": (3, [a_family(fertile_run=5), a_family(alert=1)], False),
    "a barren page is": (7, [a_family(fertile_run=50), a_family(alert=50)], True),
    "so is a debt": (7, [a_family(fertile_run=50), a_family(debt=1)], True),
    "and a parked family": (7, [a_family(fertile_run=50, reason=Reason.BREEDING)], True),
    "eight of its own are enough on any host": (8, [a_family(alert=50)], False),
}


@pytest.mark.parametrize(("run", "others", "is_read"), HOSTS.values(), ids=list(HOSTS))
def test_trust_in_a_host(run, others, is_read):
    family = a_family(fetched=10, fertile_run=run)
    assert should_examine(family, VOUCHED_FOR, [family, *others]) is is_read


RELEARNING = {
    "a family's first three pages in a fresh memory pay no debt": (2, {"barren": 150}, 150),
    "the fourth does": (3, {"barren": 150}, 0),
    "so does any, if the memory is as old as the debt": (2, {"barren": 2}, 0),
    "or if the family is parked": (0, {"barren": 150, "reason": Reason.BARREN}, 0),
}


@pytest.mark.parametrize(("peers", "record", "debt"), RELEARNING.values(), ids=list(RELEARNING))
def test_new_text_after_a_host_was_forgotten(peers, record, debt):
    family = a_family(debt=150, **record)
    assert weigh(family, Novelty(NEW, 300, peers=peers), page(DAY), now=NOW) is (debt > 0)
    assert family.record.debt == debt


def test_a_doubtful_page_is_read_even_in_a_trusted_family():
    assert should_examine(a_family(10, fertile_run=8), page())


# When a trial is due

TRIALS = {
    "1.3 new URLs a page bring a trial at page 800": ({}, [2] * 240 + [1] * 560, [800]),
    "one URL fewer does not": ({}, [2] * 239 + [1] * 561, []),
    "the next check is 400 pages later, and counts those alone": ({}, [0] * 800 + [2] * 400, [1200]),
    "early growth is not held against a family twice": ({}, [9] * 800 + [1] * 400, [800]),
    "a parked family is not tried": ({"reason": Reason.BARREN}, [9] * 800, []),
    "nor is one that the user has allowed": ({"ruling": Ruling.ALLOW}, [9] * 800, []),
}


@pytest.mark.parametrize(("state", "bred", "due_at"), TRIALS.values(), ids=list(TRIALS))
def test_count_page(state, bred, due_at):
    family = a_family(**state)
    assert [family.fetched for new_urls in bred if count_page(family, new_urls)] == due_at


# The survey


def url(number):
    return f"https://site.test/n/{number}.html"


def tree(sizes=(10,) * 100):
    """Pages with these numbers of children, and no second route. By default they have 1,000 links in all."""
    return [
        Brood(url(10_000 + at), [f"https://site.test/n/{at}-{child}-0" for child in range(size)], [])
        for at, size in enumerate(sizes)
    ]


def with_routes(broods, routes, target=lambda at: 500_000 + at):
    """The first few pages also link to a URL that was found elsewhere.

    With 1,000 links in all, the estimated size is 1,000² / (2 * routes).
    """
    return [brood._replace(shared=[url(target(at))] * (at < routes)) for at, brood in enumerate(broods)]


def heard(broods, pending=1000, **record):
    family = a_family(800, **record)
    hear(family, Survey(1, 1, pending, broods))
    return family


HELD = {
    "a strict tree goes on to the dives": (tree(), True),
    "19 pages with children are too few to judge by": (tree([10] * 19 + [0] * 9), False),
    "20 are enough": (tree([10] * 20), True),
    "two second routes give no estimate": (with_routes(tree(), 2), True),
    "three give one, and acquit": (with_routes(tree(), 3), False),
    "3 million pages are taken for real": (with_routes(tree([60] * 100), 6), False),  # 6,000² / 12
    "more are not": (with_routes(tree([60] * 99 + [61]), 6), True),
    "three links to one URL are routes": (with_routes(tree(), 3, lambda at: 7), False),
    "four make it a hub": (with_routes(tree(), 4, lambda at: 7), True),
    "links two numbers ahead are no routes": (with_routes(tree(), 50, lambda at: 10_000 + at + 2), True),
    "nor are links to the previous number": (with_routes(tree(), 50, lambda at: 10_000 + at - 1), True),
    "links three numbers ahead are": (with_routes(tree(), 50, lambda at: 10_000 + at + 3), False),
}


@pytest.mark.parametrize(("broods", "held"), HELD.values(), ids=list(HELD))
def test_survey(broods, held):
    family = heard(broods)
    assert (family.reason, family.record.on_trial) == ((Reason.BREEDING, True) if held else (None, False))


@pytest.mark.parametrize(("pending", "reason"), [(99, None), (100, Reason.BREEDING)])
def test_a_family_is_judged_only_with_100_urls_waiting(pending, reason):
    assert heard(tree(), pending).reason == reason


def test_an_acquitted_family_keeps_its_estimate_and_is_checked_again_when_it_has_doubled():
    record = heard(with_routes(tree(), 50)).record
    assert (record.population, record.next_trial) == (10_000, 1600)


OUTGROWN = {
    "three times the earlier estimate is forgiven": ([10] * 100, 1000, None),
    "more is not, in a uniform family": ([10] * 100, 1001, Reason.BREEDING),
    "an uneven family may outgrow it": ([5, 15] * 50, 1001, None),
}


@pytest.mark.parametrize(("sizes", "pending", "reason"), OUTGROWN.values(), ids=list(OUTGROWN))
def test_a_family_that_was_estimated_at_600_pages_and_has_800_fetched(sizes, pending, reason):
    assert heard(with_routes(tree(sizes), 50), pending, population=600).reason == reason


SHAPES = {
    "over 90% of pages alike": (tree([2] * 91 + [30] * 9), True),
    "only 90% alike": (tree([2] * 90 + [30] * 10), False),
    "within 19% of the mean": (tree([81, 119] * 10), True),
    "21% off the mean": (tree([79, 121] * 10), False),
}


@pytest.mark.parametrize(("broods", "uniform"), SHAPES.values(), ids=list(SHAPES))
def test_uniformity(broods, uniform):
    assert heard(broods).record.uniform is uniform


# The dives

LEAF, ENDLESS = [], [2] * 99


def on_trial(**record):
    return a_family(800, Reason.BREEDING, **{"on_trial": True, "pending": 100, "next_trial": 1600, **record})


def descend(family, branching):
    """Dive through pages with these numbers of children, and then a leaf. Returns how many links were followed."""
    at = 0
    for steps, children in enumerate([*branching, 0]):
        if (at := dive(family, at, [at + 1 + child for child in range(children)])) is None:
            return steps
    raise AssertionError("the dive went on from a leaf")


DEPTHS = {
    "a dive ends at a leaf": ([3, 3], 2),
    "or after 25 links": ([1] * 99, 25),
    "or before a level of 3 million pages": ([1000, 1000, 3, 1], 2),
    "but not before a narrower one": ([1000, 999, 3, 1], 4),
}


@pytest.mark.parametrize(("branching", "steps"), DEPTHS.values(), ids=list(DEPTHS))
def test_depth_of_a_dive(branching, steps):
    assert descend(on_trial(), branching) == steps


def test_a_dive_goes_by_fingerprint_and_not_by_the_order_of_the_links():
    assert dive(on_trial(), 1, [50, -7, 20]) == -7


def test_dives_are_kept_apart_and_in_the_form_that_stored_crawls_hold():
    family = on_trial(dives=json.loads('{"7": [1, 3, 3], "8": [2, 6, 8]}'))
    dive(family, 7, [70, 71])
    dive(family, 8, [])
    assert json.dumps([family.record.dives, family.record.landings]) == '[{"70": [2, 6, 9]}, [[2, 8, false]]]'


def test_there_is_no_verdict_before_the_fourth_dive_ends():
    family = on_trial()
    for _ in range(3):
        descend(family, LEAF)
    assert (family.reason, family.record.on_trial) == (Reason.BREEDING, True)


# 100 URLs are waiting. A dive through 50 and then 49 children finds 50 + 50 * 49 = 2,500 pages below each.
VERDICTS = {
    "two dives without a bottom park the family": ([ENDLESS, LEAF] * 2, {}, "2 of 4 dives into it found no bottom"),
    "one does not": ([ENDLESS, LEAF, LEAF, LEAF], {}, None),
    "a long chain under 1,000 pages wide is not bottomless": ([[999] + [1] * 99] * 4, {}, None),
    "at 1,000 it is": ([[1000] + [1] * 99] * 4, {}, "4 of 4 dives"),
    "a uniform tree of 250,000 pages is released": ([[50, 49]] * 4, {"uniform": True}, None),
    "a larger one stays parked": ([[50, 49]] * 4, {"uniform": True, "pending": 101}, "about 250,000 pages"),
    "the dives are averaged": ([[100, 119], LEAF, LEAF, LEAF], {"uniform": True}, "about 300,000 pages"),
    "an uneven tree with a bottom is released at any size": ([[1000, 1000]] * 4, {}, None),
}


@pytest.mark.parametrize(("dives", "record", "evidence"), VERDICTS.values(), ids=list(VERDICTS))
def test_verdict(dives, record, evidence):
    family = on_trial(**record)
    for branching in dives:
        descend(family, branching)
    assert (family.record.on_trial, family.record.landings) == (False, [])
    assert family.reason == (Reason.BREEDING if evidence else None)
    assert evidence in family.evidence if evidence else not family.evidence


@pytest.mark.parametrize(("children", "next_trial"), [(2, 800 + 100 + 200), (50, 1600)])
def test_a_released_family_is_checked_again_when_it_should_have_ended_or_has_doubled(children, next_trial):
    family = on_trial()
    for _ in range(4):
        descend(family, [children])
    assert family.record.next_trial == next_trial
