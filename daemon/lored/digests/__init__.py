"""Digests of a period, and lessons that a model draws from finished sessions."""
