"""The one pass over stored pages. Each distinct body is read once, on all cores. Read contents.py first."""
