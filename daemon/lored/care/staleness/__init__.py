"""Noticing that the code which a memory names has changed, and that a memory's branch has been merged."""
