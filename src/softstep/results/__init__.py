"""Reading a crawl, also while it runs."""
