"""lorekeep's fourteen tools and its newer eight. Their `search` differs, so the fourteen are also offered alone."""

from lored.toolsets.lorekeep.tools import OLD, TOOLS

__all__ = ["OLD", "TOOLS"]
