import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softstep.model.seed import read_seed
from softstep.model.url import parse_url, plain_url

SAME = {
    "host case": "http://A.Test/p?q=1",
    "trailing dot": "http://a.test./p?q=1",
    "default port": "http://a.test:80/p?q=1",
    "escapes": "http://a.test/%70?q=%31",
    "dot segments": "http://a.test/x/%2e%2e/./p?q=1",
    "fragment": "http://a.test/p?q=1#top",
    "tracking": "http://a.test/p?utm_source=x&q=1&fbclid=y",
    "session": "http://a.test/p;jsessionid=AB12?q=1&sid=0123456789abcdef",
    "login": "http://ann:pw@a.test/p?q=1",
}


@pytest.mark.parametrize("text", SAME.values(), ids=list(SAME))
def test_spellings_share_a_key(text):
    assert parse_url(text).key == "http://a.test/p?q=1"


@pytest.mark.parametrize("pair", ["/p /P", "/p /p/", "/a/b /a%2Fb", "?a=+ ?a=%2B", "?a&b ?a%26b", "?sid=1 ?sid=2"])
def test_different_pages_stay_apart(pair):
    one, other = (parse_url(text, "http://a.test/") for text in pair.split())
    assert one.fp != other.fp


def test_the_wire_keeps_the_sites_spelling():
    assert parse_url("http://Bücher.test/%7Ea?utm_source=x#b").href == "http://xn--bcher-kva.test/%7Ea?utm_source=x"


def test_only_the_query_is_escaped_in_the_pages_encoding():
    assert parse_url("/é?é", "http://a.test/", "windows-1252").target == "/%C3%A9?%E9"


@pytest.mark.parametrize("text", ["mailto:a@a.test", "ftp://a.test/", "http://", "http://./", "http://a.test:99999/"])
def test_what_is_no_web_url(text):
    assert parse_url(text, "https://a.test/") is None


@settings(deadline=None, derandomize=True, database=None, max_examples=300)
@given(st.lists(st.sampled_from([*"/.%?#&;=:@\\ é2e", "%2e", "//", "utm_a=", ";jsessionid="])).map("".join))
def test_a_stored_url_reads_back_as_itself(text):
    url = parse_url(text, "http://a.test/b/c")
    assert url is None or parse_url(url.href) == url


@pytest.mark.parametrize(
    ("text", "href", "guessed"),
    [("a.test:8080/x", "https://a.test:8080/x", True), (" HTTP://a.test\n", "http://a.test/", False)],
)
def test_seeds(text, href, guessed):
    seed = read_seed(text, typed=True)
    assert (seed.url.href, seed.guessed_scheme) == (href, guessed)


_BITS = [
    "/",
    "/",
    ".",
    "..",
    "a",
    "B1",
    "?",
    "&",
    "=",
    ";",
    ":",
    "@",
    "%",
    "%2e",
    "%2E",
    "%41",
    "-",
    "'",
    " ",
    "\\",
    "_",
    "~",
]
_STARTS = [
    "",
    "",
    "/",
    "//",
    "http://A.test",
    "https://b.test:443",
    "http://0x7f.1",
    "http://a.test.:80",
    "http:",
    "ftp://a",
]


@settings(max_examples=1000)
@given(
    st.sampled_from(_STARTS), st.lists(st.sampled_from(_BITS), max_size=6), st.sampled_from(["/", "/d/", "/a%20b//"])
)
def test_the_short_cut_for_plain_links_agrees_with_the_parser(start, bits, directory):
    text, origin = start + "".join(bits), "https://site.test:8443"
    assert plain_url(text, origin, directory) in (None, parse_url(text, f"{origin}{directory}page?q"))


def test_usual_links_take_the_short_cut():
    hrefs = [plain_url(text, "http://a.test", "/d/").href for text in ("x.html", "/y?z=1", "https://b.test/")]
    assert hrefs == ["http://a.test/d/x.html", "http://a.test/y?z=1", "https://b.test/"]


def test_a_long_origin_stays_out_of_the_short_cut_and_its_cache():
    text = f"http://{'a.' * 400}test/"
    assert plain_url(text, "http://a.test", "/") is None
    assert parse_url(text).href == text
