"""Lore's clients: `lore-hook`, `lore-mcp` and `lorectl`. Every hook imports this file.

`native` is this platform's module, `native_unix` or `native_windows`. Both offer the same names, and at their top
level import only what is built into the interpreter. Putting them in a subpackage would slow each hook by 2%.
"""

import sys

if sys.platform == "win32":
    from lore_client import native_windows as native
else:
    from lore_client import native_unix as native

__all__ = ["__version__", "native"]
__version__ = "0.2.0"
