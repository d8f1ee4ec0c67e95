"""What is read from a project's own folder: its map, its commits, and candidates for rules."""
