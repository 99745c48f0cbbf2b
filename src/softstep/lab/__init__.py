"""The site owner's side. It shares no code with the crawler's policies."""
