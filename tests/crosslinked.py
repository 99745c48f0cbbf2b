"""A web of cross-linked hosts that share addresses, and what must hold after any crawl of it."""

import os
import random
from pathlib import Path

from web import page

# A plug-in that has a worker treat its links as a busy one does in a large frontier.
LARGE_FRONTIER = """
from softstep.store.inbox import merging

def setup(crawler):
    merging.SMALL_FRONTIER, merging.BUSY_LINKS_PER_S, merging.INBOX_SHARE = 0, 0, 1
"""


def fault_seeds():
    """`FAULT_SEEDS=1-50` or `FAULT_SEEDS=7,9` asks for other runs than the usual one."""
    spans = [each.split("-") for each in (os.environ.get("FAULT_SEEDS") or "0").split(",")]
    return [seed for span in spans for seed in range(int(span[0]), int(span[-1]) + 1)]


def workers_of(process):
    """The ids of its child processes."""
    lists = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    return sorted(map(int, lists.read_text().split()))


class Crosslinked:
    def __init__(self, serve, *, hosts=12, addresses=6, pages=8, seed=0):
        """`serve` starts a `web.Site`. Every page has text of its own, and is reached from the first."""
        self.places = {f"h{n}.test": f"127.0.0.{10 + n % addresses}" for n in range(hosts)}
        self.site = serve(routes := {}, addresses=sorted(set(self.places.values())))
        chance, names = random.Random(seed), list(self.places)
        self.urls = sorted(self.site.url(f"/{n}", host) for host in names for n in range(pages))
        self.links = {}
        for host in names:
            for n in range(pages):
                links = [f"/{each}" for each in (2 * n + 1, 2 * n + 2) if each < pages] + chance.sample(self.urls, 3)
                links += [self.site.url("/0", other) for other in names] * (n == 0)
                self.links[f"{host}/{n}"] = [self.site.url(each, host) if each[0] == "/" else each for each in links]
                words = " ".join(f"w{chance.randrange(10**6)}" for _ in range(60))
                routes[f"{host}/{n}"] = page(*links, title=f"{host} page {n}", text=f"heron {words}")
        self.home = self.site.url("/0", names[0])

    def flags(self, delay=0.1, ip_delay=0.04):
        self.delay, self.ip_delay = delay, ip_delay
        fixed = [f"--resolve={host}={address}" for host, address in self.places.items()]
        return [self.home, *fixed, "--scope=web", "--allow-private", f"--delay={delay}", f"--ip-delay={ip_delay}"]

    def assert_polite(self):
        assert min(self.site.host_gaps()) >= self.delay, sorted(self.site.host_gaps())[:5]
        assert min(self.site.address_gaps()) >= self.ip_delay, sorted(self.site.address_gaps())[:5]

    def assert_whole(self, softstep):
        """Every page is stored once, and the archive is sound."""
        assert sorted(row["url"] for row in softstep.export("captures") if row["status"] == 200) == self.urls
        assert softstep.json("verify")["problems"] == []
        assert softstep.json("status")["state"] == "finished"
