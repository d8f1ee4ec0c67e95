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
    # While an installer replaces the package there is none to import, and a hook must still leave in silence.
    guard = "sys.excepthook=lambda *_:sys.exit();" * (shim == "hook")
    start = f"import sys;{guard}sys.path.append(sys.argv.pop(1));from lore_client.{shim} import main;main()"
    return [sys.executable, "-I", "-S", "-c", start, packages, "--home", home]


def for_windows_shells(argv: list[str]) -> str:
    """One command line that cmd, PowerShell and Git Bash all read alike, since a host may use any of them.

    Bash would drop backslashes. PowerShell takes a quoted first word for a text, so only that word's odd parts are
    quoted. No quoting of `$`, `%` or a backtick suits all three.
    """

    def quoted(word: str) -> str:
        return word if all(letter.isalnum() or letter in "-_.:/~" for letter in word) else f'"{word}"'

    program, *arguments = (word.replace("\\", "/") for word in argv)
    if odd := next((word for word in argv if not set(word).isdisjoint('$%`"')), None):
        raise ValueError(f"not every shell on Windows can be given {odd}, so move it to a path without $, % or `")
    return " ".join(["/".join(map(quoted, program.split("/"))), *map(quoted, arguments)])
