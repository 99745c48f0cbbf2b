"""The user's files: config files, seed lists and blocklists. Bad input raises UsageError."""
