"""The nouns that every room shares. Pure."""
