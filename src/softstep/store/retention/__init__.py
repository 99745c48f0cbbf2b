"""Pruning: removing old captures from the archive and the database."""
