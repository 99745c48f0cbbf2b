"""What a worker knows of a host while it holds the lease. host.py owns that state."""
