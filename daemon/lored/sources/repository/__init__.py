"""A repository's own memory files, in `.lore/` or `.lorekit/` at its root."""
