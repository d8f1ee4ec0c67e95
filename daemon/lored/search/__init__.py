"""Searching and listing memories, facts, documents and sessions."""
