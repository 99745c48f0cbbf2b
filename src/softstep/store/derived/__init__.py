"""`derived.db`: what readers work out from the archive, and can work out again."""
