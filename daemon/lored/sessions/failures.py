"""Telling whether two failures are the same error."""

import re

from lored.hosts.events import Event
from lored.model.entries import derive_id
from lored.model.memories import one_line
from lored.recall.search import abridge

# What differs between two runs into one error: temporary paths, ids, addresses, times and line numbers.
_INCIDENTAL = re.compile(
    r"(?:/tmp|/var/folders)/\S*+|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|\b(?:0x)?(?=[a-f]{0,64}\d)[0-9a-f]{6,}+\b"
    # The number of a status or a port is what the error is about.
    r"|(?<![a-z\d])(?<!error: )(?<!error )(?<!status )(?<!code )(?<!http )(?<!port )\d++(?:[.:]\d++)*+",
    re.IGNORECASE,
)


def signature(event: Event) -> str:
    """A digest, since an error may hold a secret. A command that fails without a word is known by its own."""
    error = abridge(event.text.strip() or event.command, 4_000)
    return derive_id("failure", event.file or "", one_line(_INCIDENTAL.sub("#", error)), digits=16)
