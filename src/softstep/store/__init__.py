"""What survives a crash: the database and the archive. All SQL lives here."""
