import pytest

from softstep.model.url import stored_url
from softstep.policy import aliases

OLD, NEW = "http://old.test", "https://new.test"


def moved(*paths, to=NEW):
    return [(path, to + path) for path in paths]


def after(answers, has_pages=False):
    alias = None
    for path, target in answers:
        alias = aliases.observe(alias, stored_url(OLD + path), target and stored_url(target), has_pages=has_pages)
        has_pages |= alias is None
    return alias


def share_rewritten(alias, section):
    return sum(bool(alias) and aliases.applies(alias, stored_url(f"{OLD}{section}p{n}")) for n in range(2000)) / 2000


THREE = moved("/a", "/b", "/c")
BELIEFS = {
    "three samples are enough": (THREE, "/", True),
    "two are not": (THREE[:2], "/", False),
    "the home page may go elsewhere first": ([("/", NEW + "/en/"), *THREE], "/", True),
    "or later": ([*THREE, ("/", NEW + "/en/")], "/", True),
    "a home page of its own rules it out": ([("/", None), *THREE], "/", False),
    "a page of its own disproves it for good": ([*THREE, ("/d", None), *THREE], "/", False),
    "so does another path": ([*THREE, ("/d", NEW + "/e")], "/", False),
    "so does another target": ([*THREE, *moved("/d", to="http://third.test")], "/", False),
    "everything sent to one page": ([(path, NEW + "/") for path in ("/", "/a", "/b", "/c")], "/", False),
    "a dropped query": ([(f"/a?n={n}", NEW + "/a") for n in range(5)], "/", False),
    "a sampled section": (moved("/blog/a", "/blog/b", "/blog/c"), "/blog/", True),
    "an unsampled section": (moved("/blog/a", "/blog/b", "/blog/c"), "/shop/", False),
    "numbered sections are one": (moved("/2001/a", "/2002/b", "/2003/c"), "/2004/", True),
    "many sections speak for the rest": (moved(*(f"/{name}/a" for name in "abcdefgh")), "/shop/", True),
}


@pytest.mark.parametrize(("answers", "section", "believed"), BELIEFS.values(), ids=list(BELIEFS))
def test_belief(answers, section, believed):
    share = share_rewritten(after(answers), section)
    assert 0.97 < share < 1 if believed else share == 0


def test_a_host_with_pages_can_only_be_an_alias_of_its_own_https_side():
    assert after(THREE, has_pages=True) is None
    secured = after(moved("/a", "/b", "/c", to="https://old.test"), has_pages=True)
    assert share_rewritten(secured, "/") > 0.97
    assert not aliases.leads_away(secured)
    assert aliases.leads_away(after(THREE))


def test_likeness_ignores_the_hosts_in_links_and_nothing_else():
    page = aliases.likeness(b'<a href="http://a.test/x">one</a>', "")
    assert page == aliases.likeness(b'<a href="http://mirror.b.test:81/x">one</a>', "")
    assert page != aliases.likeness(b'<a href="http://a.test/y">one</a>', "")
    assert page != aliases.likeness(b'<a href="http://a.test/x">two</a>', "")
