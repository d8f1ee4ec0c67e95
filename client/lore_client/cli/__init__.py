"""The `lorectl` command line. Each command parses its arguments, calls the daemon, and prints the reply."""
