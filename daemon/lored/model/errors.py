"""Failures that a caller is told about. A message names the cause and the next step."""

from msgspec import Struct


class LoreError(Exception):
    code = "failed"


class Invalid(LoreError):
    """The request is malformed."""

    code = "invalid"


class Refused(LoreError):
    """The screen (the check on incoming text) has rejected this text."""

    code = "refused"


class TooLarge(LoreError):
    code = "too_large"


class NotFound(LoreError):
    """Nothing by that name is visible to the caller, whether or not it exists."""

    code = "not_found"


class Forbidden(LoreError):
    """The caller's rights, namespaces or mode rule this out."""

    code = "forbidden"


class Conflict(LoreError):
    """The record's present state rules this out."""

    code = "conflict"


class Unavailable(LoreError):
    """The machine is at fault, not the request: a full disk, a read-only home."""

    code = "unavailable"


class Purged(Conflict):
    """An import would bring back what was purged."""

    code = "purged"


class Unreachable(LoreError):
    """A git remote does not answer."""

    code = "unreachable"


class Unauthorised(LoreError):
    """A git remote answers, and does not let this user in."""

    code = "unauthorised"


# The errors that reject only one line of an import. Any other error, such as a full disk, ends the import.
LINE_FAULTS = (Invalid, Refused, TooLarge, Forbidden, Conflict, NotFound)


class LineError(Struct, frozen=True):
    line: int
    code: str
    message: str
