"""Importing other tools' stores, and Lore's own export and import."""
