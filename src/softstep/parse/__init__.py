"""Bytes from the web, turned into values. It opens no file, and no input makes it raise."""
