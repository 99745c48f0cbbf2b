import pytest

from softstep.model.http import read_head
from softstep.parse.headers import link_relations, location, refresh_target, retry_after_s, robots_directives


def head(lines, status=302):
    return read_head(f"HTTP/1.1 {status} X\n{lines}".encode("latin-1"))


WAITS = {
    "Retry-After: 120": 120,
    "Retry-After: 5\nRetry-After: 9": 9,
    "Retry-After: Thu, 01 Jan 1970 00:02:00 GMT": 20,
    "Retry-After: Thu, 01 Jan 1970 00:02:00 GMT\nDate: Thu, 01 Jan 1970 00:01:00 GMT": 60,
    "Retry-After: Thu Jan  1 00:02:00 1970": 20,
    "Retry-After: -5": 0,
    "Retry-After: soon": 0,
}


@pytest.mark.parametrize("lines", WAITS)
def test_retry_after(lines):
    assert retry_after_s(head(lines), now=100) == WAITS[lines]


@pytest.mark.parametrize(
    ("value", "status", "target"), [("/\xc3\xa9", 301, "/é"), ("/\xe9", 308, "/%E9"), ("/a", 201, None)]
)
def test_location(value, status, target):
    assert location(head(f"Location: {value}", status)) == target


DIRECTIVES = {
    "NoIndex, nofollow": {"noindex", "nofollow"},
    "otherbot: noindex, nofollow": set(),
    "otherbot: noindex\nX-Robots-Tag: softstep: nofollow": {"nofollow"},
    "max-snippet: 20, noindex": {"noindex"},
}


@pytest.mark.parametrize("value", DIRECTIVES)
def test_robots_tag(value):
    assert robots_directives(head(f"X-Robots-Tag: {value}"), "softstep") == DIRECTIVES[value]


@pytest.mark.parametrize("value", ["0;url=/a", " 1.5 , URL = '/a' x", "0 /a", '0; url="/a'])
def test_refresh(value):
    assert refresh_target(value) == "/a"


@pytest.mark.parametrize("value", ["30", "url=/a", ""])
def test_refresh_without_a_target(value):
    assert refresh_target(value) is None


def test_link():
    lines = 'Link: </a,b>; title="x, <y>"; rel="Next last", </c>\nLink: </d>;rel=prev'
    assert link_relations(head(lines)) == [("/a,b", ["next", "last"]), ("/c", []), ("/d", ["prev"])]
