"""What waits to be merged into the URLs of a host, and when that is done."""
