"""The one way in: screen, append, fsync, index, reply."""
