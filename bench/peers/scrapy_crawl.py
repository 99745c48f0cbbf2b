"""How does Scrapy crawl? Run by the peers' Python, as one of:

    python scrapy_crawl.py stock|lean URL
    python scrapy_crawl.py broad SEEDS_FILE NAME_SERVER:PORT DELAY_S SECONDS

All spiders obey robots.txt, take each page's title, store no bodies, and request only URLs under a seed's directory.
"""

import re
import sys
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor
from scrapy.resolver import CachingThreadedResolver, dnscache
from twisted.internet import defer
from twisted.names import client

COMMON = {
    "CONCURRENT_REQUESTS_PER_DOMAIN": 8,
    "DOWNLOAD_DELAY": 0,
    "LOG_LEVEL": "INFO",
    "ROBOTSTXT_OBEY": True,
    "TELNETCONSOLE_ENABLED": False,
}
# Scrapy's advice for broad crawls, and no bookkeeping that this job can do without.
BROAD = {
    "CONCURRENT_REQUESTS": 100,
    "COOKIES_ENABLED": False,
    "METAREFRESH_ENABLED": False,
    "REACTOR_THREADPOOL_MAXSIZE": 20,
    "REDIRECT_ENABLED": False,
    "REFERER_ENABLED": False,
    "RETRY_ENABLED": False,
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.DownloaderAwarePriorityQueue",
}


class Stock(Spider):
    name = "stock"

    def __init__(self, seed: str) -> None:
        super().__init__()
        self.seed = seed
        self.links = LinkExtractor(allow="^" + re.escape(urljoin(seed, ".")))

    async def start(self) -> AsyncIterator[Request]:
        yield Request(self.seed)

    def parse(self, response: Response) -> Iterator[Any]:
        if isinstance(response, HtmlResponse):
            yield {"url": response.url, "title": response.css("title::text").get()}
            yield from response.follow_all(self.links.extract_links(response))


class Lean(Spider):
    name = "lean"

    def __init__(self, *seeds: str) -> None:
        super().__init__()
        self.seeds = seeds
        self.prefixes = {seed.split("/")[2]: urljoin(seed, ".") for seed in seeds}
        self.seen = set(seeds)

    async def start(self) -> AsyncIterator[Request]:
        for seed in self.seeds:
            yield Request(seed, dont_filter=True)

    def in_scope(self, url: str) -> bool:
        prefix = self.prefixes.get(url.partition("//")[2].partition("/")[0])
        return prefix is not None and url.startswith(prefix) and url.endswith((".html", "/"))

    def parse(self, response: Response) -> Iterator[Any]:
        if not isinstance(response, HtmlResponse):
            return
        tree = response.selector.root  # lxml itself: a Selector for each link would cost more than the query
        yield {"url": response.url, "title": tree.findtext("head/title")}
        for href in dict.fromkeys(href.partition("#")[0] for href in tree.xpath("//a/@href", smart_strings=False)):
            url = urljoin(response.url, href)
            if url not in self.seen and self.in_scope(url):
                self.seen.add(url)
                yield Request(url, dont_filter=True)


class OwnResolver(CachingThreadedResolver):
    """Asks the benchmark's name server, and no other."""

    @classmethod
    def from_crawler(cls, crawler: Any, reactor: Any) -> "OwnResolver":
        resolver = super().from_crawler(crawler, reactor)
        address, port = crawler.settings["NAME_SERVER"].split(":")
        resolver.client = client.Resolver(servers=[(address, int(port))], reactor=reactor)
        return resolver

    def getHostByName(self, name: str, timeout: Any = ()) -> "defer.Deferred[str]":
        if name in dnscache:
            return defer.succeed(dnscache[name])
        found = self.client.lookupAddress(name).addCallback(lambda records: records[0][0].payload.dottedQuad())
        return found.addCallback(self._cache_result, name)


def many_hosts(name_server: str, delay_s: str, seconds: str) -> dict[str, Any]:
    """Breadth first, with softstep's delay and as many requests in flight."""
    return {
        "CLOSESPIDER_TIMEOUT": float(seconds),
        "CONCURRENT_REQUESTS": 256,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
        "DEPTH_PRIORITY": 1,
        "DOWNLOAD_DELAY": float(delay_s),
        "DOWNLOAD_DELAY_JITTER": 0,
        "NAME_SERVER": name_server,
        "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
        "TWISTED_DNS_RESOLVER": OwnResolver,
    }


if __name__ == "__main__":
    kind, seed, *rest = sys.argv[1:]
    if kind == "broad":
        spider, settings, seeds = Lean, COMMON | BROAD | many_hosts(*rest), Path(seed).read_text().split()
    else:
        spider, settings, seeds = {"stock": (Stock, COMMON, [seed]), "lean": (Lean, COMMON | BROAD, [seed])}[kind]
    process = CrawlerProcess(settings)
    process.crawl(spider, *seeds)
    process.start()
