"""The MCP tools of other memory programs, implemented with Lore's operations. A set is imported on first use."""

import importlib

from lored.toolsets.base import ToolSet

NAMES = ("lorekit", "lorekeep", "lorekeep-old", "vault", "rules")


def tool_set(name: str) -> ToolSet:
    """Return the set with this name from `NAMES`: its module's `TOOLS`, or `OLD_TOOLS` for a name ending in `-old`."""
    module = importlib.import_module(f"{__name__}.{name.removesuffix('-old')}")
    tools: ToolSet = module.OLD_TOOLS if name.endswith("-old") else module.TOOLS
    return tools
