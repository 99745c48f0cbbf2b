"""Who crawls a site, how hard and in what way? From its log alone, and with no code of the crawler's policies."""
