import pytest

from softstep.model.url import parse_url

KEYS = {
    "/p?PHPSESSID=abc&id=1": "/p?id=1",
    "/p;jsessionid=A1.node2?id=1": "/p?id=1",
    "/p?ASPSESSIONIDQQGG=ABC": "/p",
    "/p?CFID=1&CFTOKEN=2": "/p",
    "/p?sid=0123456789abcdef0123456789abcdef": "/p",
    "/p?sid=42": "/p?sid=42",
    "/p?sid=12345678901234567890": "/p?sid=12345678901234567890",
    "/p?q=PHPSESSID=abc": "/p?q=PHPSESSID=abc",
    "/p;v=2": "/p;v=2",
}


@pytest.mark.parametrize("target", KEYS)
def test_a_token_leaves_the_key_and_stays_on_the_wire(target):
    url = parse_url(target, "http://a.test/")
    assert (url.path, url.target) == (KEYS[target], target)
