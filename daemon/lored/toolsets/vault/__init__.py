"""The nine `lore-*` MCP tools of the vault tool, another memory program. Each has actions, and returns Markdown."""

from lored.toolsets.vault import memories, reading, work
from lored.toolsets.vault.common import TOOLS

# Importing a module declares its tools.
__all__ = ["TOOLS", "memories", "reading", "work"]
