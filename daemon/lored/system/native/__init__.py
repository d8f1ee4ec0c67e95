"""All that the daemon does differently by platform. Both modules offer the same names."""

import sys

if sys.platform == "win32":
    from lored.system.native.windows import *  # noqa: F403
else:
    from lored.system.native.unix import *  # noqa: F403
