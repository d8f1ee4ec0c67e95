"""Which folders have to be polled on WSL, where Linux is not told of the changes that Windows programs make."""

import os
import platform
import re
from collections.abc import Iterable
from pathlib import Path

MOUNTS = Path("/proc/self/mounts")
# The file systems by which Windows' drives and network shares are mounted.
_SHARED = ("9p", "drvfs", "virtiofs", "cifs", "smb3", "nfs", "nfs4")


def without_events(folders: Iterable[str]) -> list[str]:
    """Return those of the folders, given by their real paths, that are on a drive shared with WSL or contain one."""
    return on_shared_drives(folders) if "microsoft" in platform.release().lower() else []


def on_shared_drives(paths: Iterable[str]) -> list[str]:
    """Return those of the real paths that are on a drive that another system can write to, or contain one."""
    try:
        rows = [line.split() for line in MOUNTS.read_bytes().splitlines()]
    except OSError:
        return list(paths)
    drives = [_unescape(mount_point) for _, mount_point, kind, *_ in rows if os.fsdecode(kind) in _SHARED]
    return [
        path
        for path in paths
        if any(Path(path).is_relative_to(drive) or drive.is_relative_to(path) for drive in drives)
    ]


def _unescape(mount_point: bytes) -> Path:
    """The kernel writes white space and backslashes in octal."""
    return Path(os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), mount_point)))
