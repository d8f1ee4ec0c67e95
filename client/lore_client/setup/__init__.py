"""Wiring Lore into agent hosts' settings, and taking it out again."""
