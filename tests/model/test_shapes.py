"""The shapes of URLs, as docs/views.md describes them."""

import pytest

from softstep.model import shapes

FITS = [
    ("/index.php?title=Fox&action=edit", "/index.php?action=edit&title=*"),
    ("/index.php?action=edit;title=Red+fox", "/index.php?action=edit&title=*"),
    ("/index.php?title=Fox&oldid=12", "/index.php?oldid=*&title=*"),
    ("/repo/log/src/main.py", "/repo/log/**"),
    ("/repo/tree/src/main.py?id=0a1b2c", "/repo/tree/**?id=*"),
    ("/users/17/history", "/users/*/history"),
    ("/files/docs/?C=N;O=D", "/**?C=*&O=*"),
]
DIFFERS = [
    ("/index.php?title=Fox&action=history", "/index.php?action=edit&title=*"),
    ("/index.php?title=Fox", "/index.php?action=edit&title=*"),
    ("/repo/tree/src/main.py", "/repo/tree/**?id=*"),
    ("/list?page=1", "/list?page=*"),  # a copy of /list, which must not count against the later pages
    ("/repo/*/x", "/repo/log/**"),
]


@pytest.mark.parametrize(("path", "pattern"), FITS)
def test_a_url_has_the_shape_of_its_action(path, pattern):
    assert shapes.fits(path, pattern)


@pytest.mark.parametrize(("path", "pattern"), DIFFERS)
def test_and_not_that_of_another(path, pattern):
    assert not shapes.fits(path, pattern)


@pytest.mark.parametrize(
    ("page", "link", "echoes"),
    [
        ("/wiki/Red_fox", "/history/Red_fox", True),
        ("/wiki/Caf%C3%A9", "/index.php?title=Caf%C3%A9&action=edit", True),
        ("/commit?id=0123456789abcdef0123", "/diff/0123456789ab", True),
        ("/wiki/Red_fox", "/wiki/Red_fox_cub", False),
        ("/wiki/Red_fox", "/wiki/Wolf", False),
    ],
)
def test_a_link_echoes_the_name_of_its_page(page, link, echoes):
    assert shapes.echoes(link, shapes.own_names(page)) is echoes


def test_a_url_of_very_many_parts_has_few_shapes():
    path = "/word" * 40 + "?" + "&".join(f"{name}=word" for name in "abcdefghijklmnopqrstuvwxyz")
    assert len(shapes.all_shapes(path)) <= 20
    assert len(shapes.with_less(path)) <= 13
