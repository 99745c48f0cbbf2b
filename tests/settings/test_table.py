import pytest

from softstep.model.errors import UsageError
from softstep.settings.table import DEFAULTS, Settings, read_settings

READ = [
    ("delay", "0.5", 0.5),
    ("max_time", "10m", 600),
    ("max_time", "30d", 30 * 86400),
    ("timeout", "none", None),
    ("max_size", "10MB", 10_000_000),
    ("max_size", "10MiB", 10 << 20),
    ("max_depth", 0, 0),
    ("include", "/a", ("/a",)),
    ("include", ["none"], ()),
    ("dns", "::1", ("[::1]:53",)),
    ("resolve", "*.A.test=127.0.0.1", ("*.a.test=127.0.0.1",)),
]
REFUSED = {
    "delay": [-1, "nan", "inf", "none", True, "1 week"],
    "timeout": [0],
    "max_pages": [0, 1.5, True],
    "max_size": ["0", "big"],
    "rate": [0],
    "scope": ["site"],
    "include": ["re:(", ""],
    "user_agent": ["a\r\nX: y"],
    "header": ["no colon", "A: b\nC: d", "Host: a.test"],
    "dns": ["name.test", "127.0.0.1:0"],
    "resolve": ["a.test", "a.test=b.test"],
    "allow_private": ["false"],
}


@pytest.mark.parametrize(("name", "given", "value"), READ)
def test_values_are_read(name, given, value):
    assert read_settings({name: given}) == {name: value}


@pytest.mark.parametrize(("name", "given"), [(name, each) for name, values in REFUSED.items() for each in values])
def test_a_bad_value_is_refused_by_its_flags_name(name, given):
    with pytest.raises(UsageError, match="^--" + name.replace("_", "-")):
        read_settings({name: given})


def test_a_bad_header_is_not_echoed():
    with pytest.raises(UsageError) as raised:
        read_settings({"header": "Bearer s3cret"})
    assert "s3cret" not in str(raised.value)


def test_the_defaults_are_polite_and_valid():
    usual = Settings(**read_settings(DEFAULTS))
    assert (usual.delay, usual.ip_gap_s, usual.per_host, usual.allow_private) == (1, 0.25, 1, False)


def test_a_browsers_user_agent_keeps_our_robots_token():
    assert Settings(user_agent="Mozilla/5.0 (X11; Linux x86_64) Firefox/130.0").token == "softstep"
