"""The table of the daemon's operations, and the thin handlers of those that span several features."""
