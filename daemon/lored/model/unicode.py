"""Unicode's normal forms, at a cost that stays linear."""

import unicodedata
from typing import Literal

import regex

# Python sorts a run of combining marks in quadratic time. Unicode's own bound for real writing is 30 (UAX #15).
# The two half-width sounds become marks in the form NFKC.
_PILE = regex.compile(r"([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]++")
# Up to this length no pile costs much, so a key or a scope keeps every mark.
_SHORT = 1_000


def normal(form: Literal["NFC", "NFKC"], text: str) -> str:
    if len(text) > _SHORT and not text.isascii():
        text = _PILE.sub(r"\1", text)
    return unicodedata.normalize(form, text)
