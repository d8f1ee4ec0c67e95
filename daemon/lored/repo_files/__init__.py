"""A repository's own memory files, in its `.lore/` folder."""
