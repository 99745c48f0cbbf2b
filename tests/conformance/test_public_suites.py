"""Public test suites, run through our own code. Their URLs are strings to parse and are never requested.

docs/conformance.md credits the suites and explains the cases that fail on purpose.
"""

import json
from base64 import b64decode
from pathlib import Path

import pytest
import webencodings

from softstep.lab.audit.rules import Rules
from softstep.model.errors import UsageError
from softstep.model.url import parse_url
from softstep.parse.html import MAX_TREE_BYTES, Markup
from softstep.parse.robots import Robots, robots_text
from softstep.parse.sitemap import read_sitemap

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "conformance"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="the public suites are not in ../shared/conformance")

NO_HOST = "without its trailing dots, the host is empty or a broken IPv4 address"
BAD_PUNYCODE = "our URL library refuses an xn-- label that is no valid international name"
OLDER_TABLE = "our URL library maps this character by an older IDNA table"
URLS_FAILED_ON_PURPOSE = {
    **dict.fromkeys(["http://./", "http://../", "http://foo.09.."], NO_HOST),
    **{f"http://a.b.c.{mark}--pokxncvks": BAD_PUNYCODE for mark in ("xn", "XN", "Xn")},
    **{f"http://10.0.0.{mark}--pokxncvks": BAD_PUNYCODE for mark in ("xn", "XN", "xN")},
    "https://xn--/": BAD_PUNYCODE,
}
HOSTS_FAILED_ON_PURPOSE = {
    **dict.fromkeys(["xn--a", "xn--a.xn--zca", "xn--ls8h=", "xn--1ug.example"], BAD_PUNYCODE),
    **dict.fromkeys(["xn--a-yoc", "xn--zn7c.com", "xn--0.com"], BAD_PUNYCODE),
    **dict.fromkeys(["look\u180eout.net", "look\u206bout.net", "\u04c0.com", "\U0002f868.com"], OLDER_TABLE),
    **dict.fromkeys(["\u2183.com", "\u1e9e.com", "\u1e9e.foo.com"], OLDER_TABLE),
}


def cases(name):
    text = (FOLDER / name).read_text(encoding="utf-8")
    found = map(json.loads, text.splitlines()) if name.endswith(".jsonl") else json.loads(text)
    found = [case for case in found if isinstance(case, dict)]
    assert found
    return found


def wire_url(case):
    """The suite's answer without userinfo, fragment and the host's trailing dots. None unless it is http(s)."""
    if case.get("failure") or case["protocol"] not in ("http:", "https:"):
        return None
    port = case["port"] and ":" + case["port"]
    query = "?" + case["search"][1:] if "?" in case["href"].partition("#")[0] else ""
    return f"{case['protocol']}//{case['hostname'].rstrip('.')}{port}{case['pathname']}{query}"


def test_urls():
    wrong = {}
    for case in cases("urltestdata.json"):
        url = parse_url(case["input"], case["base"])
        if (url and url.href) != wire_url(case):
            wrong[case["input"]] = url and url.href, wire_url(case)
    assert wrong.keys() == URLS_FAILED_ON_PURPOSE.keys(), wrong


def test_international_hosts():
    wrong = {}
    for case in cases("toascii.json"):
        url = parse_url(f"https://{case['input']}/x")
        if (url and url.host) != (case["output"] and case["output"].rstrip(".")):
            wrong[case["input"]] = url and url.host, case["output"]
    assert wrong.keys() == HOSTS_FAILED_ON_PURPOSE.keys(), wrong


def test_robots():
    def allows(case):
        return Robots(robots_text(b64decode(case["robots_b64"])), case["agent"]).allows(parse_url(case["url"]).target)

    assert [case for case in cases("robots.jsonl") if allows(case) != case["allowed"]] == []


def test_robots_as_the_audit_reads_them(tmp_path):
    def allows(case):
        (path := tmp_path / "robots.txt").write_bytes(b64decode(case["robots_b64"]))
        try:
            return not Rules(str(path)).forbids(case["agent"], parse_url(case["url"]).target)
        except UsageError as error:
            return "it has no User-agent line" in str(error)

    assert [case for case in cases("robots.jsonl") if allows(case) != case["allowed"]] == []


@pytest.mark.parametrize("padding", [b"", b" " * MAX_TREE_BYTES], ids=["tree", "tokens"])
def test_encodings(padding):
    wrong = {}
    for case in cases("encoding.jsonl"):
        body = b64decode(case["html_b64"])
        ours = Markup(body + padding, None).encoding
        # With no declaration, any guess that reads the same text is right.
        is_fallback = case["encoding"].lower() == "windows-1252"
        same_text = webencodings.decode(body, ours)[0] == webencodings.decode(body, case["encoding"])[0]
        if webencodings.lookup(ours) != webencodings.lookup(case["encoding"]) and not (is_fallback and same_text):
            wrong[case["id"]] = ours, case["encoding"]
    assert wrong == {}


def test_sitemaps():
    ours, theirs = {}, {}
    for case in cases("sitemaps.json"):
        listing = read_sitemap((FOLDER / case["file"]).read_bytes())
        ours[case["file"]] = len(listing.pages), len(listing.sitemaps)
        count = 1 if case["count"] is None else case["count"]  # upstream rejects that file; we recover its URL
        theirs[case["file"]] = (0, count) if case["type"] == "index" else (count, 0)
    assert ours == theirs
