"""Crawl inside an asyncio program, with slow work on a thread: python crawl_async.py URL"""

import asyncio
import lzma
import sys

import softstep


async def main(url: str) -> None:
    crawler = softstep.Crawler("async.crawl", delay=0.5)

    @crawler.on_page
    async def measure(page: softstep.Page):
        packed = await asyncio.to_thread(lzma.compress, page.body)
        yield {"url": page.url, "bytes": len(page.body), "packed_bytes": len(packed)}

    @crawler.on_event
    async def report(event: softstep.Event) -> None:
        print(event.kind, event.url)

    summary = await crawler.arun(url)
    rows = softstep.open_crawl(summary.folder).rows()
    print(sum(row["bytes"] - row["packed_bytes"] for row in rows), "bytes could be saved")


asyncio.run(main(sys.argv[1]))
