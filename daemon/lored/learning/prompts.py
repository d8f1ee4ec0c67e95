"""The sentences of a prompt that the user has written themselves, and not pasted or quoted."""

import re

# A longer prompt is a specification or a paste, whose "always" is about the thing to be built.
_PROMPT_CHARACTERS = 1_200
_PASTED = re.compile(
    r"```.*?(?:```|\Z)|<(\w[\w-]*)[ >].*?</\1>"
    # All that follows a line which announces a paste.
    r"|^(?:(?i:here(?: is|[’']s| are))\b[^\n]*|[^\n]*\b(?i:logs?|output|error|says|said|prints|got|this):)\n.*"
    # A line that is quoted, indented, part of a diff or a listing, or labelled as a tool's message.
    r"|^(?:[ \t]*[>|⎿❯+]| {2}|\t|\S+:\d+|(?:\w+ )?(?:warning|error|hint|WARN\w*|ERR\w*)[: ])[^\n]*",
    re.DOTALL | re.MULTILINE,
)
_QUOTATION = re.compile(r'"[^"\n]{12,}"|“[^”\n]*”|`[^`\n]*`')
_BOUNDARY = re.compile(r"(?<!e\.g)(?<!i\.e)(?<!\bvs)(?<!etc)(?<=[.!?])\s+|(?<=[。！？])|\n+")
_FILLER = re.compile(
    r"(?i)^(?:[-*•]\s+|\d+[.)]\s+|(?:also|and|but|so|oh|ok(?:ay)?|hey|hmm+|btw|fyi|please|pls|again|actually|ugh|wait|"
    r"note|important|by the way|one more thing|thanks|yeah|yes|yep)\b[\s,:!-]*)+"
)
FOR_NOW = re.compile(
    r"(?i)\b(?:for now|right now|this time|this once|just once|today|tonight|yet|at the moment|for the moment|"
    r"temporarily|until|this (?:one|pr|task|session|change|commit|fix|ticket|bug|run|branch|function|case))\b"
)


def own_sentences(prompt: str) -> list[str]:
    """Return none for a long prompt."""
    if len(prompt) > 10 * _PROMPT_CHARACTERS or prompt.count("<") > 100:
        return []
    own = _PASTED.sub("", prompt)
    sentences = (sentence.strip() for sentence in _BOUNDARY.split(own))
    return list(filter(None, sentences)) if len(own) <= _PROMPT_CHARACTERS else []


def without_filler(sentence: str) -> str:
    return _FILLER.sub("", sentence)


def without_quotations(sentence: str) -> str:
    return _QUOTATION.sub("that", sentence)


def is_question(sentence: str) -> bool:
    return sentence.rstrip(" )").endswith(("?", "？"))
