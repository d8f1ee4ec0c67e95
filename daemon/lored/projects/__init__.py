"""The projects that this device knows: a map of each, and what its git history says."""
