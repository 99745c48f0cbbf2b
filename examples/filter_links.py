"""Choose links by what they say: python filter_links.py URL"""

import sys

import softstep

crawler = softstep.Crawler("filtered.crawl", delay=0.5)


@crawler.on_link
def choose(link: softstep.Link) -> softstep.Link | softstep.Skip | None:
    if "print version" in link.text.lower():
        return softstep.Skip("a copy for printing")
    if "release notes" in link.text.lower():
        return link.with_priority(10)
    return None


crawler.run(sys.argv[1])
for page in softstep.open_crawl("filtered.crawl").pages():
    print(page["status"], page["url"])
