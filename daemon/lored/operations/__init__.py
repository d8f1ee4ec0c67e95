"""What can be asked of the daemon, each declared once with a typed request and reply."""
