"""`check` finds what is wrong with real sites, and nothing else."""

import json
from collections import defaultdict

import pytest
from link_oracle import Oracle
from real_sites import serving

pytestmark = [pytest.mark.slow, pytest.mark.isolated]
ITS_OWN_ALONE = ("--exclude", r"re:^(?!http://127\.0\.0\.1:8100/)")


def findings(softstep, url):
    done = softstep("check", url, *ITS_OWN_ALONE, "--delay", 0, "--json", code=None, timeout=800)
    found = json.loads(done.stdout)["findings"]
    assert done.returncode == any(each["kind"].startswith("broken_") for each in found)
    return {(each["kind"], each["url"], each["source"]) for each in found}


def test_the_nine_faults_of_a_mkdocs_site(softstep):
    with serving("mkdocs") as site:
        found, confirmed = findings(softstep, site.url()), Oracle(site.url()).findings
    planted = {
        ("broken_link", "/nowhere/", "/faults/"),
        *(("broken_asset", f"/nowhere.{ending}", "/faults/") for ending in ("png", "js", "css")),
        ("broken_anchor", "/export/#no-such-anchor", "/faults/"),
        ("broken_anchor", "/faults/#nope", "/faults/"),
        ("redirect_chain", "/hop1", "/faults/"),
        ("duplicate_title", "/faults/", "/twin/"),
        ("orphan", "/orphan/", "/sitemap.xml"),
    }
    assert found == confirmed | {(kind, site.url(url), site.url(source)) for kind, url, source in planted}


@pytest.mark.parametrize("manual", ["python", "pg", "manual", "django", "sqlite"])
def test_a_manuals_findings_are_those_of_an_independent_check(softstep, manual):
    with serving("apache") as apache:
        found, oracle = findings(softstep, start := apache.url(f"/{manual}/")), Oracle(start)
    assert sum(map(len, oracle.titles.values())) > 500
    assert {each for each in found if "title" not in each[0]} == oracle.findings
    untitled = {body: url for url, body in oracle.titles.pop("", [])}
    assert len([each for each in found if each[0] == "missing_title"]) == len(untitled)
    namesakes, body_of = defaultdict(set), {url: body for pages in oracle.titles.values() for url, body in pages}
    for _, first, other in (each for each in found if each[0] == "duplicate_title"):
        namesakes[first] |= {body_of[first], body_of[other]}
    groups = [frozenset(body for _, body in pages) for pages in oracle.titles.values()]
    assert set(map(frozenset, namesakes.values())) == {group for group in groups if len(group) > 1}
