"""How does Scrapy crawl one site? Run as `python scrapy_crawl.py stock|lean URL`, by the peers' Python.

Both spiders obey robots.txt, take each page's title, store no bodies, and request only URLs under the seed's directory.
"""

import re
import sys
from collections.abc import AsyncIterator, Iterator
from typing import Any
from urllib.parse import urljoin

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor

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

    def __init__(self, seed: str) -> None:
        super().__init__()
        self.seed = seed
        self.prefix = urljoin(seed, ".")
        self.seen = {seed}

    async def start(self) -> AsyncIterator[Request]:
        yield Request(self.seed, dont_filter=True)

    def parse(self, response: Response) -> Iterator[Any]:
        if not isinstance(response, HtmlResponse):
            return
        tree = response.selector.root  # lxml itself: a Selector for each link would cost more than the query
        yield {"url": response.url, "title": tree.findtext("head/title")}
        for href in {href.partition("#")[0] for href in tree.xpath("//a/@href", smart_strings=False)}:
            url = urljoin(response.url, href)
            if url not in self.seen and url.startswith(self.prefix) and url.endswith((".html", "/")):
                self.seen.add(url)
                yield Request(url, dont_filter=True)


if __name__ == "__main__":
    kind, seed = sys.argv[1:]
    spider, settings = {"stock": (Stock, COMMON), "lean": (Lean, COMMON | BROAD)}[kind]
    process = CrawlerProcess(settings)
    process.crawl(spider, seed=seed)
    process.start()
