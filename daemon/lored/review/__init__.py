"""Keeping memories tidy: the inbox, lint, duplicates, lifetimes and suggestions."""
