"""Hosts' sessions and memory files, on their way into the `device` store."""
