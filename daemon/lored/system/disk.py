"""Telling a fault of the disk from one of Lore, in the same words whichever library ran into it."""

import errno
import sqlite3

# The machine is at fault, and not the data: making that anew would fail for the same reason.
ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EMFILE)

_FULL = "the disk is full. Free some space"
_READ_ONLY = "the disk is read-only. Mount it for writing"
_BY_ERRNO = {errno.ENOSPC: _FULL, errno.EDQUOT: "the disk quota is used up. Free some space", errno.EROFS: _READ_ONLY}


def is_disk_fault(error: BaseException) -> bool:
    """A timeout, a broken connection and Lore's own words are OSErrors too."""
    if isinstance(error, OSError):
        return error.errno is not None and not isinstance(error, ConnectionError)
    return isinstance(error, sqlite3.OperationalError)


def explain(error: BaseException) -> str:
    """The cause, and for a disk's fault the next step. It has no full stop."""
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
        return _FULL
    if isinstance(error, OSError) and error.errno in _BY_ERRNO:
        return _BY_ERRNO[error.errno]
    if isinstance(error, PermissionError) and error.strerror:
        return f"permission is denied for {error.filename or 'a file in the home'}. Mend its owner or mode"
    if is_disk_fault(error):
        return f"{error}. Check the disk, and the home's permissions"
    return str(error) or type(error).__name__
