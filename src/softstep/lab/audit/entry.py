"""What does every format's reader give for one line? A plain tuple, which is what a pattern's groups come as."""

Entry = tuple[str | tuple[str, str], str, str, str, str, str | tuple[str, str]]
"""The host and the address; time; method; target; status; and the User-Agent and X-Forwarded-For.

A line of text gives each of the two pairs as it stands, to be taken apart once for all the lines that share it.
"""
