from itertools import permutations

import pytest

from softstep.inputs.blocklist import read_blocklist
from softstep.model.errors import UsageError
from softstep.model.url import host_id, parse_url
from softstep.parse.html import Markup
from softstep.parse.noise import glance

ESSAY = "<p>" + "A server answers so when it has nothing at an address. " * 30


def links(labels):
    return "".join(f'<a href="http://site{n}.test/">{label}</a> ' for n, label in enumerate(labels))


PAGES = {
    "nothing": ("", "empty"),
    "only code and adverts": ("<script>go()</script><style>p{}</style><div class=ad>Buy</div>", "empty"),
    "for sale": ("<title>a.test</title><h1>This domain is for sale!</h1><a href=/x>Offers</a>", "parked_domain"),
    "spam links": (links(f"cheap pills {n}" for n in range(80)), "link_farm"),
    "stuffed links": (links(map(" ".join, permutations(["best", "roof", "repair", "city", "now"]))), "link_farm"),
    "not found": ("<title>Page not found | Shop</title><a href=/>Home</a>", "soft_404"),
    "a short page": ("Hello", None),
    "a frameset": ("<frameset><frame src=a.html></frameset>", None),
    "a picture": ("<img src=a.jpg>", None),
    "a refresh": ("<meta http-equiv=Refresh content='0;url=/a'>", None),
    "a blogroll": (links(f"The blog of writer{n}" for n in range(200)), None),
    "a list of mirrors": (links(["Download here"] * 200), None),
    "an article about 404": (f"<title>404 Not Found - HTTP</title>{ESSAY}", None),
    "an article about parking": (f"<h1>This domain is for sale: what it means</h1>{ESSAY}", None),
    "comic number 404": ("<title>404</title><h1>404</h1><img src=404.png><a href=405>Next</a>", None),
}


@pytest.mark.parametrize(("html", "noise"), PAGES.values(), ids=list(PAGES))
def test_pages_at_a_glance(html, noise):
    markup = Markup(html.encode(), None)
    assert glance(markup, html.encode(), None, parse_url("http://a.test/")) == noise
    assert markup.tree is not None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_blocklist_as_people_save_it(tmp_path, encoding):
    lines = ["# ads", "::1 localhost", "0.0.0.0\ta.test B.test # two", "*.c.test.", "||d.test^", "http://bücher.test/"]
    (tmp_path / "list").write_text("\r\n".join(lines), encoding)
    names = ["a.test", "b.test", "c.test", "d.test", "xn--bcher-kva.test"]
    assert list(read_blocklist(str(tmp_path / "list")).hosts) == sorted(map(host_id, names))


@pytest.mark.parametrize("line", ["a.test/ads/", "a.test##.banner", "<html>", "com"])
def test_a_line_that_names_no_host_is_refused(tmp_path, line):
    (tmp_path / "list").write_text(f"b.test\n{line}\n")
    with pytest.raises(UsageError, match="line 2"):
        read_blocklist(str(tmp_path / "list"))
