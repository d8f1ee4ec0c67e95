"""Host settings: how Lore is to be wired into one host, and the hook and server commands that follow from that."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from lore_client import native
from lore_client.setup.versions import Version
from lore_client.shims import shim_command

Hooks = Literal["all", "read-only", "none"]

# A repository's settings are shared, so cannot name one user's home. Its hook and server find that by these variables.
HOME_VARIABLES = ("LORED_HOME", "XDG_DATA_HOME")
# A shell script that runs `lore-mcp`. If Lore is not installed, the script acts as a server with no tools, since a
# host reports an error for a server that does not start.
_SERVER_IF_INSTALLED = (
    'command -v lore-mcp >/dev/null 2>&1 && exec lore-mcp "$@"; while read -r frame; do case $frame in '
    """*'"initialize"'*) a='"result":{"protocolVersion":"2025-06-18","capabilities":{},"""
    """"serverInfo":{"name":"lore","version":"0"}}';; *tools/list*) a='"result":{"tools":[]}';; """
    """*) a='"error":{"code":-32601,"message":"Lore is not installed"}';; esac; """
    r"""printf '%s\n' "$frame" | sed -n 's/.*"id": *\([^,}]*\).*/{"jsonrpc":"2.0","id":\1,'"$a"'}/p'; done"""
)
_AT_A_TURNS_END = ("Stop", "stop", "AfterAgent")


@dataclass(frozen=True)
class HostSettings:
    host: str
    home: str
    # The host's folder of settings for this user, or a repository's root.
    folder: Path
    for_project: bool = False
    # The oldest version of the host that has to understand the wiring.
    version: Version = ()
    # False removes all of Lore's entries.
    wired: bool = True
    hooks: Hooks = "all"
    # Whether `--hooks` was passed in this run, which restores any hook that the user has removed by hand.
    hooks_chosen: bool = False
    # Whether the hooks on tool calls run a command, as the other hooks do, instead of using the MCP server or socket.
    by_command: bool = False
    # Whether agents may use Lore's tools without asking. None leaves the host's setting as it is.
    approve: bool | None = None
    # The server entry for a daemon's HTTP listener, in a repository's `.mcp.json`. None leaves it as it is.
    listener: dict[str, Any] | None = None

    @property
    def hook_argv(self) -> list[str]:
        if self.for_project:
            return ["lore-hook", "--wiring", "project", self.host]
        return [*shim_command("hook", self.home), self.host]

    @property
    def hook_command(self) -> str:
        """The hook as a shell command. Codex and Cursor accept no argv, and Cursor also reads Claude Code's hooks."""
        if self.for_project:  # A teammate may not have Lore.
            command = f"command -v lore-hook >/dev/null 2>&1 && {shlex.join(self.hook_argv)} || true"
            # Copilot on Windows runs Claude Code's hooks in PowerShell, where this fails and would deny every call.
            return f"{command}; exit 0" if self.host == "claude" else command
        return native.shell_command(self.hook_argv)

    @property
    def mcp_argv(self) -> list[str]:
        shared = ["lore-mcp"] if os.name == "nt" else ["sh", "-c", _SERVER_IF_INSTALLED, "lore-mcp"]
        return [*(shared if self.for_project else shim_command("mcp", self.home)), "--host", self.host]

    @property
    def init_command(self) -> str:
        return f"lorectl init --host {self.host}" + (" --project" if self.for_project else "")

    @property
    def avoids_processes(self) -> bool:
        """Whether hooks may use the MCP server or socket. Not in a repository: a teammate may not run Lore's server."""
        return not (self.by_command or self.for_project)

    def wants_hook(self, event: str) -> bool:
        """Whether an event gets a hook. `read-only` leaves out `Stop`, the only hook that makes the model act."""
        return self.wired and self.hooks != "none" and (self.hooks == "all" or event not in _AT_A_TURNS_END)
