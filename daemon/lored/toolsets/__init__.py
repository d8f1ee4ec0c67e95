"""Other tools' MCP tools, mapped onto the operations. A set is imported only when a shim asks for it."""

import importlib

from lored.toolsets.declaring import ToolSet

_MODULES = {
    "lorekit": "lorekit",
    "lorekeep": "lorekeep",
    "lorekeep-old": "lorekeep",
    "vault": "vault",
    "rules": "rules",
}
NAMES = tuple(_MODULES)


def tool_set(name: str) -> ToolSet:
    module = importlib.import_module(f"{__name__}.{_MODULES[name]}")
    return next(its for its in vars(module).values() if isinstance(its, ToolSet) and its.name == name)
