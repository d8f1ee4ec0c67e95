"""The daemon's life cycle, and the transports that reach its operations."""
