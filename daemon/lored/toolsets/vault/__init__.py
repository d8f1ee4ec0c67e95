"""The vault tool's nine `lore-*` tools, each with several actions. Their results are Markdown."""

from lored.toolsets.vault import memories, reading, work
from lored.toolsets.vault.asking import TOOLS

# Importing a module declares its tools.
__all__ = ["TOOLS", "memories", "reading", "work"]
