"""`lorectl`. It parses, asks the daemon, and prints."""
