"""The public calls that change a crawl: crawl, recrawl, reprocess, prune and move."""
