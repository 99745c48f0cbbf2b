"""The built-in plug-ins. They use the public API alone."""
