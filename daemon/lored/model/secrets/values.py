"""Judging a value that stands where a secret could."""

import re

# Longer than any placeholder, path or expression that people write.
_LONGEST_INNOCENT = 300

_PLACEHOLDER = re.compile(
    r"\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+|env:\w+)|\$[({].*|%\w+%|%s|\{\{.*|\{[\w.\[\]]*\}?|<[\w .-]*>?|\[[A-Za-z ]*\]?"
    r"|[*.…xX•_-]+|[|>][+-]?|(?i:your[_-][a-z_-]+)"
    r"|(?i:true|false|none|null|nil|undefined|str|string|bytes|bool|int|yes|no|required|optional|await|new"
    r"|include|omit|same-origin|dummy|test|fake|example|placeholder|redacted)"
)
# Says where a secret is kept.
_REFERENCE = re.compile(
    r"(?:~|\.{1,2}|[A-Za-z]:)?(?:[/\\][\w.@-]++)++[/\\]?|[a-z_./-]+\.(?:json|pem|key|txt|ya?ml|env)"
    r"|(?:https?|op|vault)://[\w./#-]+|id=[\w,=./~$-]+|1Password"
)
_CODE = re.compile(
    r"[A-Za-z_][A-Za-z_.:]*+(?:[(\[]|[(\[](?![\d])[\w.,= ]*+[)\]]++(?:\.[\w.()]*+)?|\([a-z_]+)"
    r"|(?:self|this|os|env|process|settings|config|secrets|args|request|var|import)\.[A-Za-z_.]+"
    r"|Secret(?:Str|String|Bytes)|(?:[A-Z][a-z]+)+Token(?:\.[A-Za-z]+)?"
)
_RANDOM_RUN = re.compile(r"(?=[a-z0-9]{0,20}[A-Z])(?=[A-Z0-9]{0,20}[a-z])(?=[A-Za-z]{0,20}\d)[A-Za-z0-9]{10}")
# Digits among letters, as words and version numbers do not have them, or a run too long for a word.
_JUMBLE = re.compile(
    r"[A-Za-z]{2}\d+[A-Za-z]{2}|\d[A-Za-z]+\d|[A-Za-z]\d+[A-Za-z]+\d|(?=[A-Za-z]{0,30}\d)[A-Za-z\d]{16}"
)
_CASE_CHANGE = re.compile(r"[a-z][A-Z]")
_WORDS = re.compile(r"[A-Za-z][a-z]*+(?:[-/][a-z]++)*+|[A-Z]++(?:_[A-Z]++)*+|[^\x00-\x7f]++|\W++")


def stands_in(value: str) -> bool:
    """Whether a value is a placeholder, or says where the secret is."""
    if len(value) > _LONGEST_INNOCENT:
        return False
    if _PLACEHOLDER.fullmatch(value) or value.startswith("arn:"):
        return True
    return _REFERENCE.fullmatch(value) is not None and not _RANDOM_RUN.search(value)


def is_code(value: str) -> bool:
    return len(value) <= _LONGEST_INNOCENT and _CODE.fullmatch(value) is not None


def is_word(value: str) -> bool:
    return len(value) < 20 and _WORDS.fullmatch(value) is not None


def is_opaque(value: str) -> bool:
    """Whether a value looks generated. That alone makes no secret, but it settles a doubtful position."""
    start = value[:_LONGEST_INNOCENT]
    if len(start) < 8 or " " in start or "/" in start.partition(".")[2]:
        return False
    return _JUMBLE.search(start) is not None or (len(start) >= 20 and len(_CASE_CHANGE.findall(start)) * 5 > len(start))
