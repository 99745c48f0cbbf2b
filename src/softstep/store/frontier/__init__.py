"""Every known URL, where it stands, and what has been learned about its host."""
