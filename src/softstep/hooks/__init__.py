"""The user's code: hooks, what they are given, and plug-ins."""
