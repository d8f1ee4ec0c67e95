"""lorekeep's tools, in two sets, because its older and newer versions each have a different `search`.

`OLD_TOOLS` has the fourteen older tools. `TOOLS` has those and the eight newer ones, with the newer `search`.
"""

from lored.toolsets.lorekeep.tools import OLD_TOOLS, TOOLS

__all__ = ["OLD_TOOLS", "TOOLS"]
