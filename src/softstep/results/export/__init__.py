"""How does a crawl leave softstep? As tables and archives, streamed."""
