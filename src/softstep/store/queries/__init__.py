"""Questions about a crawl. They only read it."""
