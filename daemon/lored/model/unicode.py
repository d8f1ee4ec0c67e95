"""Unicode normalisation that takes linear time on any input."""

import unicodedata
from typing import Literal

import regex

# Python sorts a run of combining marks in quadratic time, so runs are cut to 30, Unicode's bound for real writing (UAX
# #15). The two half-width sound marks are included because NFKC turns them into combining marks.
_LONG_RUN_OF_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]++")
# A text up to this length is cheap whatever it holds, so it is not cut. Keys and scopes thus keep every mark.
_SHORT = 1_000


def normalise_unicode(form: Literal["NFC", "NFKC"], text: str) -> str:
    if len(text) > _SHORT and not text.isascii():
        text = _LONG_RUN_OF_MARKS.sub(r"\1", text)
    return unicodedata.normalize(form, text)
