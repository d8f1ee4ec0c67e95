"""Showing and changing the settings."""
