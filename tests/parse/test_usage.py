"""Each verdict is written as three letters, for search, ai-input and ai-train: y, n or - for no word."""

import pytest

from softstep.model.http import read_head
from softstep.parse import usage
from softstep.parse.html import MAX_TREE_BYTES, Markup
from softstep.parse.robots import Robots


def letters(said):
    return "".join((verdict or "-")[0] for verdict in usage.verdicts(said))


def in_head(lines, media_type="text/html"):
    return usage.in_head(read_head(f"HTTP/1.1 200 OK\n{lines}".encode()), "bot", media_type)


HEADERS = {
    "Content-Usage: train-ai=n, search=y, ai-use=n;why=1, other=n": "ynn",
    "Content-Usage: train-ai=n\nContent-Usage: train-ai=y": "--y",
    'Content-Usage: train-ai="n", search=no, ai-use=(n)': "---",
    "Content-Usage: train-ai=n, Search=y": "---",
    "Content-Usage: train-ai=n, é": "---",
    "Content-Usage: train-ai=n, a=@999999999999999": "---",
    "Content-signal: Search = yes,ai-train=no, use=reference,": "y-n",
    "Content-Signal: research=no, ai-train=nope": "---",
    "Content-Signal: ai-train=yes, search=no\nContent-Usage: train-ai=n, search=y": "n-n",
    "TDM-Reservation: 1\nContent-Signal: ai-input=yes": "-nn",
    "TDM-Reservation: 0": "---",
    "TDM-Reservation: 10": "---",
    "X-Robots-Tag: noindex, NoAI": "-nn",
    "X-Robots-Tag: other: noai": "---",
    "X-Robots-Tag: noimageai": "---",
}


@pytest.mark.parametrize(("lines", "expected"), HEADERS.items())
def test_headers(lines, expected):
    assert letters(in_head(lines)) == expected


def test_noimageai_is_for_pictures():
    assert letters(in_head("X-Robots-Tag: noimageai", "image/png")) == "-nn"


META = [
    ("", '<meta name=robots content="index, noai">', "-nn"),
    ("", "<meta name=other content=noai>", "---"),
    ("TDM-Reservation: 0", "<meta name=TDM-Reservation content=1>", "-nn"),
    ("TDM-Reservation: 1", "<meta name=tdm-reservation content=0>", "---"),
    ("TDM-Reservation: 1", "<meta name=tdm-reservation content=maybe>", "-nn"),
    ("X-Robots-Tag: noai", "<meta name=tdm-reservation content=0>", "-nn"),
]


@pytest.mark.parametrize("padding", [0, MAX_TREE_BYTES], ids=["tree", "tokens"])
@pytest.mark.parametrize(("lines", "html", "expected"), META)
def test_meta_tags(lines, html, expected, padding):
    markup = Markup(html.encode() + b" " * padding, None, "bot")
    assert letters(in_head(lines) | usage.in_meta(markup.directives, markup.reservations)) == expected


ROBOTS = """Content-Signal: ai-input=no
User-agent: *
Content-Usage: search=n
Allow: /

User-agent: bot
User-agent: friend
Content-Usage: train-ai=n # by default
Content-Usage: /open/\ttrain-ai=y
Content-Usage: /open/*.pdf$ train-ai=n
Content-Usage: /caf%C3%A9 search=y
Content-Usage: /café search=n
Content-Usage: /silent
Content-Signal: /open/ search=yes

User-agent: other
Content-Signal: ai-input=no
Disallow: /private
"""
PATHS = {"/": "--n", "/open/a": "y-y", "/open/a.pdf": "y-n", "/caf%C3%A9": "n--", "/silent": "---"}


@pytest.mark.parametrize(("target", "expected"), PATHS.items())
def test_robots_txt_by_our_group_and_the_longest_path(target, expected):
    assert letters(Robots(ROBOTS, "bot").terms.usage(target)) == expected
    assert letters(Robots(ROBOTS, "stranger").terms.usage(target)) == "n--"


def test_terms_do_not_end_a_group_for_disallow():
    assert not Robots(ROBOTS, "bot").allows("/private")
    assert Robots(ROBOTS, "bot").allows("/open/a")
