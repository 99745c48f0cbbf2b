"""Making the database agree with the archive, which is the truth."""
