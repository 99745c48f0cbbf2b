"""Scrape a paginated catalogue: python scrape_books.py URL"""

import sys

import softstep

crawler = softstep.Crawler("books.crawl", delay=0.5)


@crawler.on_page
def catalogue(page: softstep.Page):
    for link in page.css("article.book a"):
        yield page.follow(link.attr("href"), tag="book", data={"listed_on": page.url})
    for link in page.css("a.next"):
        yield page.follow(link.attr("href"))


@crawler.on_page(tag="book")
def book(page: softstep.Page):
    yield {"title": page.css("h1")[0].text, "price": page.css(".price")[0].text, **page.data}


crawler.run(sys.argv[1])
for row in softstep.open_crawl("books.crawl").rows():
    print(row["title"], row["price"], row["listed_on"], sep="\t")
