"""The commands that run the shims, `lore-hook` and `lore-mcp`. Hosts keep old ones, which must work after upgrades."""

import os
import sys


def shim_command(shim: str, home: str) -> list[str]:
    """The argv for the `hook` or `mcp` shim of this installation.

    `-I -S` starts in half the time of a console script, but skips site-packages, so the package's folder is passed in.
    The code is given by `-c` because Python exits with 2 when a script file is missing, which would block every
    prompt of someone who removed Lore without `lorectl uninstall`.
    """
    packages = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    # The import fails while an installer is replacing the package, and a hook must then still exit silently.
    guard = "sys.excepthook=lambda *_:sys.exit();" if shim == "hook" else ""
    start = f"import sys;{guard}sys.path.append(sys.argv.pop(1));from lore_client.{shim} import main;main()"
    return [sys.executable, "-I", "-S", "-c", start, packages, "--home", home]


def for_windows_shells(argv: list[str]) -> str:
    """Build a command line that cmd, PowerShell and Git Bash all read alike, since a host may use any of them.

    Backslashes become slashes, since Bash would drop them. PowerShell reads a quoted first word as a string and not a
    program, so the program's path is quoted part by part. No quoting of `$`, `%` or a backtick suits all three shells.
    """

    def quoted(word: str) -> str:
        return word if all(letter.isalnum() or letter in "-_.:/~" for letter in word) else f'"{word}"'

    program, *arguments = (word.replace("\\", "/") for word in argv)
    if unquotable := next((word for word in argv if not set(word).isdisjoint('$%`"')), None):
        raise ValueError(
            f"not every shell on Windows can be given {unquotable}, so move it to a path without $, % or `"
        )
    return " ".join(["/".join(map(quoted, program.split("/"))), *map(quoted, arguments)])
