from softstep.model.states import Kind, State
from softstep.model.url import parse_url
from softstep.policy.scope import Scope, root_of
from softstep.settings.table import Settings


def test_a_moved_root_widens_a_seeds_site_and_opens_no_other():
    """A seed may redirect to a sitemap on another site."""
    seed, elsewhere = parse_url("http://a.test/maps/all.xml"), parse_url("http://b.test/maps/all.xml")
    scope = Scope(Settings(scope="prefix"), [root_of(seed, "prefix")])
    for sitemap, state in ((seed, State.QUEUED), (elsewhere, State.SCOPE)):
        home = parse_url("/", sitemap.href)
        scope.move_root(root_of(sitemap, "prefix"), root_of(home, "prefix"))
        assert scope.check(home, Kind.PAGE, depth=1)[1] == state
