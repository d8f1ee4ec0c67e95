"""Removing something for good, with all that was derived from it."""
