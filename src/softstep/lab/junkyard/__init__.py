"""Endless sites and broken answers, served to whoever comes, with a log of who came."""
