"""The values that all packages share. No I/O."""
