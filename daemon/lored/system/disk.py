"""Recognising errors that come from the disk, and explaining them in the same words whichever library raised them."""

import errno
import os
import sqlite3
import sys
from collections.abc import Collection
from pathlib import Path

# Error codes for a fault of the machine, not for damaged data. Rebuilding the data would only fail in the same way.
ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EMFILE)

_FULL = "the disk is full. Free some space"
_READ_ONLY = "the disk is read-only. Mount it for writing"
_BY_ERRNO = {errno.ENOSPC: _FULL, errno.EDQUOT: "the disk quota is used up. Free some space", errno.EROFS: _READ_ONLY}


def is_disk_fault(error: BaseException) -> bool:
    """Whether an error comes from the disk. An `OSError` without an errno, or from a connection, does not."""
    if isinstance(error, OSError):
        return error.errno is not None and not isinstance(error, ConnectionError)
    return isinstance(error, sqlite3.OperationalError)


def explain(error: BaseException) -> str:
    """Describe an error's cause and, for a fault of the disk, the remedy. The text has no final full stop."""
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
        return _FULL
    if isinstance(error, OSError) and error.errno in _BY_ERRNO:
        return _BY_ERRNO[error.errno]
    if isinstance(error, PermissionError) and error.strerror:
        return _explain_denial(error)
    if is_disk_fault(error):
        return f"{error}. Check the disk, and the home's permissions"
    return str(error) or type(error).__name__


def _explain_denial(error: PermissionError) -> str:
    cause = f"permission is denied for {error.filename or 'a file in the home'}"
    # A file's own mode gives EACCES. macOS's privacy protection gives EPERM, whatever the mode.
    if error.errno != errno.EPERM:
        return f"{cause}. Mend its owner or mode, and those of the folders above it"
    return (
        f"{cause}: the system keeps the daemon out, as macOS does with Documents, Desktop and Downloads. "
        f"There, give {os.path.realpath(sys.executable)} Full Disk Access in System Settings, under Privacy & "
        "Security, and run `lorectl stop`. Otherwise move it out of the protected folder"
    )


def denial_of(path: Path) -> PermissionError | None:
    """Return the error, if the system keeps the daemon from looking at a path, or from listing it if it is a folder.

    `os.path.isdir`, `os.walk` and their kin answer as if such a path were not there.
    """
    try:
        if path.is_dir():
            os.scandir(path).close()
    except PermissionError as error:
        return error
    except (OSError, ValueError):
        pass
    return None


def explain_denials(explanations: Collection[str]) -> str:
    """Sum up, in one message, why a job had to skip the paths that it was not permitted to read."""
    others = f" ({len(explanations) - 1:,} more are denied too)" if len(explanations) > 1 else ""
    return f"{min(explanations)}{others}. What was read from there before is kept"
