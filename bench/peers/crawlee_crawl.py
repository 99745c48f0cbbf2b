"""Crawlee's Playwright crawler, with its defaults: python crawlee_crawl.py BROWSER URL

It waits for the network to be idle, which a page that scripts draw needs, and writes each page to pages.jsonl.
"""

import asyncio
import json
import os
import sys

from crawlee.crawlers import PlaywrightCrawler, PlaywrightCrawlingContext


async def main(browser: str, url: str) -> None:
    options = {"executable_path": browser, "chromium_sandbox": os.geteuid() != 0}
    crawler = PlaywrightCrawler(browser_launch_options=options)

    @crawler.router.default_handler
    async def take(context: PlaywrightCrawlingContext) -> None:
        await context.page.wait_for_load_state("networkidle")
        with open("pages.jsonl", "a") as file:
            print(json.dumps({"url": context.request.url, "text": await context.page.inner_text("body")}), file=file)
        await context.enqueue_links()

    await crawler.run([url])


asyncio.run(main(*sys.argv[1:]))
