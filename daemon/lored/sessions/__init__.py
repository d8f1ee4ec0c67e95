"""Agents' sessions: what each hook event is answered with, and what has been said already."""
