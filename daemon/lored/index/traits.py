"""What a turn is like, whatever its subject. Turns that tell something are asked for more often than those that ask."""

import enum
import re

_END_CHARACTERS = 160
_START_CHARACTERS = 1_000
_A_TIME = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|since|just|[a-z]+day|(?:19|20)\d\d|(?:last|next|this|past) "
    r"(?:\w+ )?(?:night|week|weekend|month|year|summer|winter|spring|autumn|fall|mon|tues?|fri|sat))\b"
)
_ONESELF = re.compile(r"\b(?:i|my|we|our|me)\b")
# A name within a sentence, unless it is someone who is being addressed; a quotation; or a number.
_A_PARTICULAR = re.compile(r"(?<=[a-z] )[A-Z]\w++(?![!,?])|(?<=[a-z] )(?<!ey )(?<!hi )(?<!ks )[A-Z][a-z]{2}|[\"`]\w|\d")


class Trait(enum.IntFlag):
    ASKS = 1
    NAMES_A_TIME = 2
    OF_ONESELF = 4
    PARTICULAR = 8


def traits_of(text: str) -> int:
    start = text[:_START_CHARACTERS]
    found = (
        "?" in text[-_END_CHARACTERS:],
        _A_TIME.search(lowered := start.lower()),
        _ONESELF.search(lowered),
        _A_PARTICULAR.search(start),
    )
    return sum(trait for trait, holds in zip(Trait, found, strict=True) if holds)
