"""Quotas, challenges and shells, as real software sends them."""

import pytest

from softstep.model.http import read_head
from softstep.parse.challenge import challenger
from softstep.parse.html import Markup
from softstep.parse.rate_limit import has_quota, quota_gap_s
from softstep.parse.shell import is_login_form, is_login_path, needs_script

NOW = 1_800_000_000


def head(*lines):
    return read_head("\r\n".join(["HTTP/1.1 200 OK", *lines]).encode("latin-1"))


QUOTAS = {
    ('RateLimit: "burst";r=50;t=30',): 0.6,
    ('RateLimit: "burst";a=0;w=30',): 30,
    ('RateLimit: "minute";r=10;t=5, "day";r=100;t=1000',): 10,
    ('RateLimit: "a";r=10;t=5', 'RateLimit: "b";r=1;t=7'): 7,
    ("RateLimit: limit=100, remaining=15, reset=30",): 2,
    ("RateLimit-Remaining: 0", "RateLimit-Reset: 12"): 12,
    ("X-RateLimit-Remaining: 60", f"X-RateLimit-Reset: {NOW + 3600}"): 60,
    ("X-Rate-Limit-Remaining: 0", f"X-Rate-Limit-Reset: {NOW + 9}000"): 9,
    ("X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 1000000060", "Date: Sun, 09 Sep 2001 01:46:40 GMT"): 60,
    ('RateLimit: "b";r=0;t=30', 'RateLimit-Policy: "b";q=9;qu="content-bytes"'): 0,
    ('RateLimit: "b";r=0;t=30', "Age: 20"): 0,
    ('RateLimit: "b";r=-1;t=30',): 0,
    ('RateLimit: "b";r="none";t=30',): 0,
    ('RateLimit: ("a" "b");r;t',): 0,
    ("RateLimit: \xe9;;=",): 0,
    ("RateLimit-Remaining: 0", "RateLimit-Reset: soon"): 0,
}


@pytest.mark.parametrize(("lines", "gap_s"), QUOTAS.items(), ids=[" ".join(lines) for lines in QUOTAS])
def test_a_quota_is_spread_over_its_window(lines, gap_s):
    assert has_quota(head(*lines))
    assert quota_gap_s(head(*lines), now=NOW) == pytest.approx(gap_s)


CHALLENGES = [
    ("CF-Mitigated: challenge", "", "Cloudflare"),
    ("x-amzn-waf-action: captcha", "", "AWS WAF"),
    ("Server: x", '<script id="anubis_challenge" type="application/json">{}</script>', "Anubis"),
    ("Server: x", '<script async type="module" src="/a/.within.website/x/cmd/anubis/static/js/main.mjs">', "Anubis"),
    ("Server: cloudflare", '<p>It adds &lt;script id="anubis_challenge"&gt; and /.within.website/x/cmd/anubis/', None),
]


@pytest.mark.parametrize(("line", "html", "maker"), CHALLENGES)
def test_a_challenge_is_known_and_a_page_about_one_is_not(line, html, maker):
    assert challenger(head(line), html.encode()) == maker


PROSE = "<p>" + "The heron stands in the pond and waits for a fish. " * 5
SHELLS = {
    '<script type="module" src="/assets/index.js"></script><div id="root"></div>': True,
    '<div id="app">Loading...</div><script src="//cdn.test/docsify.js"></script>': True,
    '<app-root></app-root><script src="main.js"></script>': True,
    '<nav><a href="/a">A</a></nav><noscript>Please enable JavaScript.</noscript><script src="a.js"></script>': True,
    "<body><script>document.write('<h1>Shop</h1>')</script>": True,
    f'<div id="root">{PROSE}</div><div id="modal"></div><script src="a.js"></script>': False,
    '<h1>Coming soon</h1><script src="analytics.js"></script>': False,
    '<div id="x"></div><script type="application/ld+json">{}</script>': False,
    '<meta http-equiv="refresh" content="0; url=/new"><script>location = "/new"</script>': False,
}


@pytest.mark.parametrize(("html", "is_shell"), SHELLS.items())
def test_a_page_that_a_script_draws(html, is_shell):
    assert needs_script(Markup(html.encode(), None), html.encode(), None) is is_shell


@pytest.mark.parametrize(("text", "is_wall"), [("<h1>Sign in</h1>", True), (PROSE * 5, False)])
def test_a_login_form_is_a_wall_only_on_its_own(text, is_wall):
    html = f'{text}<form><input name="u"><input type="password"></form>'.encode()
    assert is_login_form(Markup(html, None), html, None) is is_wall


def test_login_paths():
    paths = [
        "/accounts/login/?next=/",
        "/index.php?title=Special:UserLogin",
        "/users/sign_in",
        "/designing",
        "/lessons",
    ]
    assert [is_login_path(path) for path in paths] == [True, True, True, False, False]
