"""Noticing that the code which a memory names has changed."""
