from datetime import UTC, datetime

import pytest

from softstep.model.recrawl import same_gist
from softstep.parse.change_digest import gist_of

FIRST = datetime(2024, 3, 9, 12, 5, 7, tzinfo=UTC).timestamp()
SECOND = datetime(2024, 4, 11, 15, 42, 31, tzinfo=UTC).timestamp()

PASSING = [
    ("It is 12:05", "It is 15:42"),
    ("7:05 AM in Lima", "10:42 AM in Lima"),
    ("5:35 pm", "9:12 pm"),
    ("03:11:09", "08:01:59"),
    ("2024-03-09T12:05:07.123Z", "2024-04-11T15:42:31.9Z"),
    ("Sat, 09 Mar 2024 12:05:07 GMT", "Thu, 11 Apr 2024 15:42:31 GMT"),
    ("Today is Saturday, March 9th, 2024", "Today is Thursday, April 11th, 2024"),
    ("09.03.2024", "11.04.2024"),
    ("3/9/24", "4/11/24"),
    (f"now {FIRST:.0f}", f"now {SECOND:.3f}"),
    ("posted 3 minutes ago", "posted about a month ago"),
    ("just now", "5h ago"),
    ("Generated in 0.031 seconds with 12 queries", "Generated in 14 ms with 9 queries"),
    ("Visitors: 999", "Visitors: 1,002"),
    ("You are visitor number 41", "You are visitor number 42"),
    ("17 views", "1.2k views"),
    ("Request ID: a81f3", "Request ID: zz9-plural"),
    ("5f2b8c0e9d1a4e7f", "0c9e77aa41b3d2f8"),
]
LASTING = [
    ("$12.05", "$15.42"),
    ("Open 9:00-17:00", "Open 9:00-18:00"),
    ("Opens at 12:05", "Opens at 15:42"),
    ("Lunch is at 12:05", "Lunch is at 16:42"),
    ("Concert on 9 March 2024", "Concert on 12 May 2024"),
    ("Starts 2024-06-01 19:00:00", "Starts 2024-06-01 20:00:00"),
    ("Starts 2024-06-01 19:00:00", "Starts 2024-06-02 19:00:00"),
    ("in stock at 12:05", "sold out at 15:42"),
    ("Ready in 20 minutes", "Ready in 30 minutes"),
    ("1,000 views per month", "2,000 views per month"),
    ("Call 1800555012", "Call 1800555013"),
    ("model thinkpad-x1-carbon-11", "model thinkpad-x1-carbon-12"),
]
PASSING_MARKUP = [
    '<input type="hidden" name="csrf" value="{}">',
    '<script nonce="{0}">start("{0}")</script><!-- {0} -->',
    '<link rel="stylesheet" href="/a.css?v={0}"><img src="/a.png?v={0}"><img src="/chart?id=1&_={0}">',
    '<a href="/a?PHPSESSID={0}">a</a><a href="/b;jsessionid={0}">b</a>',
    '<a href="/out?csrf_token={0}&to=1">out</a>',
    "Hits: <b>{}</b>",
    '<img src="/task.php?id=a&1{0:.9}"><a href="/ping?0.{0}">a</a>',
    '<div class=breadcrumbs>Trace: <span class=breadcrumb><a href="/{0}">{0}</a></span></div><a href=/4711>menu</a>',
    '<section aria-label="Recently viewed"><a href="/item/{0}"><img src="/{0}.jpg"></a> ${0}</section>',
]
LASTING_MARKUP = [
    '<a href="/article/{}">more</a>',
    '<a href="/watch?v={}">more</a>',
    '<a href="mailto:{}@a.test">write</a>',
    '<img src="/{}.jpg">',
    '<img src="/photo?id={}">',
    "<title>{}</title>",
    '<a href="/doku.php?id=a&rev=1{0:.9}">version</a>',
    "<div class=has-breadcrumbs><h1>Prices</h1>${}</div>",
    "<div class=with-breadcrumb>" + "Long text. " * 200 + "${}</div>",
]


def same(old, new, media_type="text/html", at=(FIRST, SECOND)):
    bodies = (f"Welcome. {text} Goodbye.".encode() for text in (old, new))
    return same_gist(*(gist_of(b, media_type, None, "http://a.test/", t) for b, t in zip(bodies, at, strict=True)))


@pytest.mark.parametrize("media_type", ["text/html", "text/plain"])
@pytest.mark.parametrize("pair", PASSING + LASTING, ids=" / ".join)
def test_text(pair, media_type):
    assert same(*pair, media_type) == (pair in PASSING)


@pytest.mark.parametrize("markup", PASSING_MARKUP + LASTING_MARKUP)
def test_markup(markup):
    assert same(markup.format("4815162342"), markup.format("9021077345")) == (markup in PASSING_MARKUP)


def test_a_fixed_time_that_was_once_the_present_is_no_change():
    assert same("Lunch on 9 March 2024 at 12:05. It is 12:05", "Lunch on 9 March 2024 at 12:05. It is 15:42")


def test_a_moved_hour_shows_to_a_crawl_that_runs_on_the_hour():
    noon = FIRST - 307
    assert not same("Breakfast at 9:00", "Breakfast at 10:00", at=(noon, noon + 86400))


def test_other_types_are_compared_byte_for_byte():
    assert not same("12:05", "15:42", "text/csv")


def test_a_gist_is_short_however_many_clocks_a_page_has():
    assert len(gist_of(b"12:05:07 " * 5000, "text/plain", None, "http://a.test/", FIRST)) < 2000


def test_a_long_text_may_have_counters_at_its_ends_and_a_change_anywhere():
    long = "Hits: {0} " + "word " * 9000 + "{1} " + "word " * 9000 + "Hits: {0}"
    assert same(long.format(9, "old"), long.format(1000, "old"))
    assert not same(long.format(9, "old"), long.format(9, "new"))
