"""Access to this machine: Lore's home, the settings, git repositories, and what differs by platform."""
