"""Bytes to values. Pure: no input makes a parser raise."""
