"""The commands by which hosts run the shims. Their form is a promise: hosts' settings keep them across upgrades."""

import os
import sys


def shim_command(shim: str, home: str) -> list[str]:
    """The argv for the `hook` or `mcp` shim of this installation.

    `-I -S` halves the time that a console script takes, so the package's folder has to be named.
    It is `-c` and not a script because Python exits with 2 when a script is missing, which would block every
    prompt of someone who removed Lore without `lorectl uninstall`.
    """
    packages = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    start = f"import sys;sys.path.append(sys.argv.pop(1));from lore_client.{shim} import main;main()"
    return [sys.executable, "-I", "-S", "-c", start, packages, "--home", home]
