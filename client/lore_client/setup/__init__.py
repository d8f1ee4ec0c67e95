"""Adding Lore's hooks, MCP server and skills to a host's settings (called "wiring"), and removing them again."""
