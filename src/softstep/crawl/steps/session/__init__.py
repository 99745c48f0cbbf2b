"""Being logged in: the login itself, noticing that it has ended, and keeping its secrets out of the crawl."""
