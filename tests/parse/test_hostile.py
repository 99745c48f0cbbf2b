"""Each hostile file is read in a process of its own, which must stay small, end, and find the good link."""

import subprocess
import sys

import pytest

READER = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from softstep.parse.css import css_references
from softstep.parse.html import Markup
from softstep.parse.robots import Robots
from softstep.parse.sitemap import read_sitemap
kind, body = sys.argv[1], sys.stdin.buffer.read()
if kind == "html":
    assert all("good" in Markup(b"<a href=good></a>" + body, None, assets=each).hrefs for each in (False, True))
elif kind == "css":
    assert css_references(b"url(good)" + body, None)[0] == "good"
elif kind == "sitemap":
    assert read_sitemap(b"<urlset><url><loc>good</loc></url>" + body).pages[0].href == "good"
else:
    robots = Robots("User-agent: *\\nDisallow: /*bad\\n" + body.decode(), "softstep")
    assert all(robots.allows("/" + "a" * size) for size in range(1900, 2000))
    assert robots.deciding_rule("/" + "a" * 2000 + "bad").line == 2
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def numbered(pattern, count):
    return b"".join(pattern % number for number in range(count))


FILES = {
    "html: 200,000 nested tags": lambda: b"<div>" * 200_000,
    "html: nested tags in a tree": lambda: b"<div>" * 39_000,
    "html: reopened tags": lambda: b"<p>" + numbered(b"<b x=%d>", 5000) + b"<p>x" * 50_000,
    "html: reopened tags in a tree": lambda: b"<p>" + numbered(b"<b x=%d>", 4000) + b"<p>x" * 35_000,
    "html: a reopened long link": lambda: b"<p><a href=" + b"x" * 1_000_000 + b">" + b"<p>x" * 30_000,
    "html: a reopened long style": lambda: b"<p><b style=" + b"(x" * 50_000 + b">" + b"<p>x" * 30_000,
    "html: reopened attributes": lambda: b"<p><b" + numbered(b" a%d", 1000) + b">" + b"<p>x" * 30_000,
    "html: a million links": lambda: b"<a href=/x>" * 1_000_000,
    "html: a giant attribute": lambda: b"<img srcset='" + b"x" * 10_000_000 + b"'>",
    "html: a giant tag": lambda: b"<a" + numbered(b" a%d", 1_500_000) + b">",
    "html: a giant tag in a tree": lambda: b"<a" + numbered(b" a%d", 380_000) + b">",
    "css: nothing closes": lambda: b'image-set("\\' * 100_000 + b"url( " * 500_000,
    "css: open comments": lambda: b"/* " * 1_000_000,
    "sitemap: nested tags": lambda: b"<url>" + b"<a>" * 5_000_000,
    "sitemap: empty entries": lambda: b"<url>" * 4_000_000,
    "sitemap: open comments": lambda: b"<!-- " * 1_000_000,
    "robots: a thousand wildcard rules": lambda: numbered(b"Disallow: /" + b"*a" * 50 + b"*z%d$\n", 1000),
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
@pytest.mark.parametrize("name", FILES)
def test_is_bounded(name):
    command = [sys.executable, "-c", READER, name.partition(":")[0]]
    done = subprocess.run(command, input=FILES[name](), capture_output=True, timeout=240)
    assert done.returncode == 0, done.stderr.decode()
    assert int(done.stdout) < 250 * 1024
