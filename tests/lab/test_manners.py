import pytest

from softstep.lab.manners import judge
from softstep.lab.server import Hit, Request

POLITE = [("a", "/robots.txt", 0), ("b", "/robots.txt", 0.25), ("a", "/", 1.125)]
ONE_MORE = {
    "a polite request": (("b", "/staff/", 1.5), []),
    "the host's gap counts from the answer": (("a", "/x", 2.2), ["least host gap"]),
    "another name on the same address": (("c", "/robots.txt", 1.25), ["least address gap"]),
    "a page twice": (("a", "/", 5), ["repeats"]),
    "a page before robots.txt": (("c", "/", 5), ["robots.txt first"]),
    "a disallowed page": (("a", "/staff/x", 5), ["robots.txt obeyed"]),
}


def broken(requests):
    log = [Hit(Request("GET", host, target, {}), 200, at, at + 0.125) for host, target, at in requests]
    checks = judge(log, host_gap_s=1, address_gap_s=0.25, disallowed={"a": "/staff/"})
    return [check.name for check in checks if not check.ok]


@pytest.mark.parametrize(("extra", "names"), ONE_MORE.values(), ids=list(ONE_MORE))
def test_each_fault_breaks_its_own_check(extra, names):
    assert broken([extra, *POLITE]) == names


def test_an_empty_log_proves_nothing():
    assert broken([]) == ["least host gap", "least address gap"]
