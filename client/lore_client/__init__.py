"""Lore's clients: the hook and MCP shims, and `lorectl`. Every hook imports this file, so it holds nothing else."""

__version__ = "0.1.0"
