"""Lore's data types and the rules on them. Nothing here does I/O: the time and new ids are passed in."""
