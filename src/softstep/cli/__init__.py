"""The command line: flags in, text out, no logic."""
