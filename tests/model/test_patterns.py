import pytest

from softstep.model.patterns import compile_patterns
from softstep.model.url import parse_url

CASES = [
    ("/docs", "/docs/a", True),
    ("/docs", "/old/docs", False),
    ("/*/edit", "/a/b/edit?x", True),
    ("/a.c", "/abc", False),
    ("/admin", "/%61dmin", True),
    ("/café", "/caf%c3%a9", True),
    ("*.html", "/a.html?x", False),
    ("*.html", "/a.html?utm_source=x", True),
    ("http://a.test/a", "/ab", False),
    (r"re:\d{4}", "/2024/a", True),
    ("*a*a*a*a*a*a*a*a*b", "/" + "a" * 200, False),
]


@pytest.mark.parametrize(("pattern", "target", "matches"), CASES, ids=[case[0] for case in CASES])
def test_patterns(pattern, target, matches):
    assert compile_patterns([pattern])(parse_url(target, "http://a.test/")) == (pattern if matches else None)
