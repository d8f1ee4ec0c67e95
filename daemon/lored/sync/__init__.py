"""Backup and sync through git, team stores, and purging."""
