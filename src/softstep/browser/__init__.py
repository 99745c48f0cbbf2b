"""Chromium, with no network of its own. Only a crawl that renders imports this."""
