import pytest

from softstep.model.states import Kind, State
from softstep.model.url import parse_url
from softstep.policy.scope import Scope, root_of
from softstep.settings.table import Settings

CASES = [
    ("prefix", "http://www.a.test/docs/", "https://a.test/docs/x", State.QUEUED),
    ("prefix", "http://a.test/docs/", "/docs", State.QUEUED),
    ("prefix", "http://a.test/docs/", "/docs2/x", State.SCOPE),
    ("prefix", "http://a.test/docs/", "/x?to=/docs/", State.SCOPE),
    ("prefix", "http://a.test/x?in=/docs/", "/y", State.QUEUED),
    ("host", "http://a.test/", "//a.test.b.test/", State.SCOPE),
    ("domain", "http://x.a.co.uk/", "//y.a.co.uk/", State.QUEUED),
    ("domain", "http://a.co.uk/", "//b.co.uk/", State.SCOPE),
    ("domain", "http://a.github.io/", "//b.github.io/", State.SCOPE),
    ("domain", "http://127.0.0.1/", "//127.1.0.1/", State.SCOPE),
    ("web", "http://a.test/", "/a" * 41, State.URL_LIMIT),
]


@pytest.mark.parametrize(("name", "seed", "link", "state"), CASES)
def test_links_are_judged(name, seed, link, state):
    scope = Scope(Settings(scope=name), [root_of(parse_url(seed), name)])
    assert scope.check(parse_url(link, seed), Kind.PAGE, depth=1)[1] is state


LISTED = [
    ("web", "http://a.test/", "//www.facebook.com/sharer/sharer.php?u=x", Kind.PAGE, State.NOISE),
    ("web", "http://a.test/", "//twitter.com/shareholders", Kind.PAGE, State.QUEUED),
    ("web", "http://a.test/", "//ad.doubleclick.net/x", Kind.PAGE, State.NOISE),
    ("web", "http://a.test/", "//ad.doubleclick.net/x.js", Kind.ASSET, State.QUEUED),
    ("web", "http://doubleclick.net/", "/x", Kind.PAGE, State.QUEUED),
    ("domain", "http://doubleclick.net/", "//ad.doubleclick.net/x", Kind.PAGE, State.QUEUED),
]


@pytest.mark.parametrize(("name", "seed", "link", "kind", "state"), LISTED)
def test_the_built_in_list_spares_seeds_and_assets(name, seed, link, kind, state):
    scope = Scope(Settings(scope=name, assets=True), [root_of(parse_url(seed), name)])
    assert scope.check(parse_url(link, seed), kind, depth=1)[1] is state
