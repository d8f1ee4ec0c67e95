"""Flags for the style of a turn in a conversation. Ranking uses them to favour turns that state something specific."""

import re

# Plain numbers, because ranking tests them for every turn and `enum.IntFlag` is many times slower.
ASKS = 1
NAMES_A_TIME = 2
FIRST_PERSON = 4
HAS_DETAIL = 8

_END_CHARACTERS = 160
_START_CHARACTERS = 1_000
_A_TIME = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|since|just|[a-z]+day|(?:19|20)\d\d|(?:last|next|this|past) "
    r"(?:\w+ )?(?:night|week|weekend|month|year|summer|winter|spring|autumn|fall|mon|tues?|fri|sat))\b"
)
_FIRST_PERSON = re.compile(r"\b(?:i|my|we|our|me)\b")
# A specific detail: a quotation, a number, or a name within a sentence, unless the name addresses someone ("hey Ann!").
_DETAIL = re.compile(r"(?<=[a-z] )[A-Z]\w++(?![!,?])|(?<=[a-z] )(?<!ey )(?<!hi )(?<!ks )[A-Z][a-z]{2}|[\"`]\w|\d")


def traits_of(text: str) -> int:
    start = text[:_START_CHARACTERS]
    lowered = start.lower()
    tests = (
        (ASKS, "?" in text[-_END_CHARACTERS:]),
        (NAMES_A_TIME, _A_TIME.search(lowered)),
        (FIRST_PERSON, _FIRST_PERSON.search(lowered)),
        (HAS_DETAIL, _DETAIL.search(start)),
    )
    return sum(flag for flag, applies in tests if applies)
