"""Sockets: DNS and HTTP."""
