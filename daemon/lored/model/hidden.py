"""Finding the characters that a model reads and a person does not see."""

import unicodedata
from collections.abc import Callable

import regex

_HIDDEN = (
    r"[[\p{Default_Ignorable_Code_Point}\p{Cc}\p{Noncharacter_Code_Point}"
    r"\N{BRAILLE PATTERN BLANK}\ufff9-\ufffc\U0001d159]--[\t\n\r]]"
)
_JOINING_SCRIPTS = (
    "Arabic Syriac Nko Mongolian Mandaic Adlam Hebrew Devanagari Bengali Gurmukhi Gujarati Oriya Tamil Telugu Kannada "
    "Malayalam Sinhala Tibetan Myanmar Khmer"
)
_JOINING = "[" + "".join(rf"\p{{Script_Extensions={script}}}" for script in _JOINING_SCRIPTS.split()) + r"--\p{Latin}]"
_UNSPACED = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_RIGHT_TO_LEFT = r"[[\p{Bidi_Class=R}\p{Bidi_Class=AL}]&&\p{L}]"
_EMOJI = r"\p{Extended_Pictographic}"
# The flags of England, Scotland and Wales are a black flag emoji followed by invisible tag characters. Any other run of
# those could carry arbitrary text.
_FLAGS = "|".join("".join(chr(0xE0000 + ord(c)) for c in name) for name in ("gbeng", "gbsct", "gbwls"))

# The places where ordinary writing needs one hidden character. No pattern allows a run, which could encode a message.
_NEEDED = (
    rf"(?<={_EMOJI}[\ufe0f\p{{Emoji_Modifier}}]?)\u200d(?={_EMOJI})",
    rf"(?<={_EMOJI})[\ufe0e\ufe0f]",
    r"(?<=[0-9#*])\ufe0f(?=\u20e3)",
    rf"(?<=\U0001f3f4)(?:{_FLAGS})\U000e007f",
    rf"(?<=[{_JOINING}--{_HIDDEN}])[\u200c\u200d]",
    rf"(?<={_UNSPACED})\u200b(?={_UNSPACED})",
    r"(?<=\p{Han})[\ufe00-\ufe02\U000e0100-\U000e01ef]",
    r"(?<=[\p{Mongolian}&&\p{L}])[\u180b-\u180f]",
    rf"(?<={_RIGHT_TO_LEFT}[^\n\u200e\u200f\u061c]{{0,40}})[\u200e\u200f\u061c]",
    rf"[\u200e\u200f\u061c](?={_RIGHT_TO_LEFT})",
)
_SUSPECT = regex.compile(_HIDDEN, regex.V1)
_ALLOWED = regex.compile("|".join(_NEEDED), regex.V1)
_CONTROL_NAMES = {0x00: "NULL", 0x08: "BACKSPACE", 0x0C: "FORM FEED", 0x1B: "ESCAPE", 0x7F: "DELETE"}


def find_hidden(text: str) -> str | None:
    """Describe the first hidden character that is not allowed, with its line and column. None if there is none."""
    position = 0
    while suspect := _SUSPECT.search(text, position):
        allowed = _ALLOWED.match(text, suspect.start())
        if allowed is None:
            code = ord(suspect[0])
            unnamed = _CONTROL_NAMES.get(code, "CONTROL CHARACTER" if code < 0xA0 else "UNASSIGNED CHARACTER")
            name = unicodedata.name(suspect[0], unnamed)
            line = text.count("\n", 0, suspect.start()) + 1
            column = suspect.start() - text.rfind("\n", 0, suspect.start())
            return f"the hidden character U+{code:04X} {name} at line {line}, column {column}"
        position = allowed.end()
    return None


def strip_hidden(text: str) -> str:
    """Take out the hidden characters that writing does not need."""
    return _replace_hidden(text, lambda _: "")


def mark_hidden(text: str) -> str:
    """Replace each hidden character that writing does not need with a visible mark, such as `<U+200B>`."""
    return _replace_hidden(text, lambda character: f"<U+{ord(character):04X}>")


def has_marks(text: str) -> bool:
    return regex.search(r"<U\+[0-9A-F]{4,6}>", text) is not None


def _replace_hidden(text: str, substitute: Callable[[str], str]) -> str:
    parts, position = [], 0
    while suspect := _SUSPECT.search(text, position):
        allowed = _ALLOWED.match(text, suspect.start())
        parts += [text[position : suspect.start()], allowed[0] if allowed else substitute(suspect[0])]
        position = (allowed or suspect).end()
    return "".join(parts) + text[position:]
