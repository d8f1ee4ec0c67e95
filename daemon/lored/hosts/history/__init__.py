"""Readers for what each host keeps on disk: its transcripts, and its own memory files."""
