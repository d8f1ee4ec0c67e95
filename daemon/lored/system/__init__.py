"""This machine: the home, config, repositories and workers."""
