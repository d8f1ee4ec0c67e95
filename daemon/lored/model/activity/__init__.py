"""What agents do in a shell, as far as hooks and the index have to read it. `learning` parses commands in full."""
