"""A page's content, without what its site puts around it. Read extract.py first.

What this package gives is kept in `derived.db`, so a change to it needs a new `store.derived.database.VERSION`.
"""
