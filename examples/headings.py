"""A plug-in that lists headings: softstep crawl URL --plugin headings.py

Its option goes in the file that --config names:

    [plugins.headings]
    selector = "h1, h2, h3"
"""

import softstep


def setup(crawler: softstep.Crawler, selector: str = "h1, h2") -> None:
    @crawler.on_page
    def headings(page: softstep.Page):
        for heading in page.css(selector):
            yield {"url": page.url, "level": heading.tag, "text": heading.text}
