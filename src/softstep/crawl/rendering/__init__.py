"""Pages that are read from the archive, and drawn by a browser if they need one. Start with job.py."""
