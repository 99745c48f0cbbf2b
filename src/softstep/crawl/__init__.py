"""One worker. Read pipeline.py first: it names each step of a page, in order."""
