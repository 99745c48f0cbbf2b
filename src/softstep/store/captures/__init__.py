"""Fetched pages: writing them, reading them back, comparing them and planning revisits."""
