"""All that the client does differently by platform. Both modules offer the same names.

The shims import this, so at the top level they use only what is built into the interpreter.
"""

import sys

if sys.platform == "win32":
    from lore_client.native.windows import *  # noqa: F403
else:
    from lore_client.native.unix import *  # noqa: F403
