"""Reads a value that might be a secret, and classifies it: as a placeholder, code, words, a password or a key."""

import re
from typing import NamedTuple

from lored.model.secrets.common import SecretSpan

# How many characters of a value are examined. No placeholder, path or expression that people write is this long.
_MAX_CHECKED = 200

# A value without quotes ends at a space, or at the next field of a query or a connection string.
_BARE = re.compile(
    r"""(?:[^\s"'`。，&;,\\<]++|(?i:(?!&[a-z_]{2,30}=|[;,][a-z_ ]{3,30}=|\\[nr"]|</))[&;,\\<]|(?<=\w)["'](?=\w))++"""
)
# What must follow an opening quote. A quote before a space or a bracket closes a string, as in `input("Password: ")`.
_OPENS = r"""(?:(?![\s,;)\]}]|[+.%] )|(?=[)\]}][^\s"',;]{7}))"""
_QUOTED = re.compile(
    rf"""\\"{_OPENS}(?P<escaped>[^"\\\n]{{1,4096}}+)\\"|[“‘](?P<curly>[^“‘”’\n]{{1,{_MAX_CHECKED}}}+)[”’]"""
    rf"""|[bruN@]?(?:"{_OPENS}(?P<double>(?:[^"\\\n]|\\.){{1,4096}}+)"|'{_OPENS}(?P<single>[^'\n]{{1,4096}}+)')"""
    rf"""|`{_OPENS}(?P<ticked>[^\s`"']{{1,4096}}+)`|\*\*(?P<bold>[^\s*]{{1,{_MAX_CHECKED}}}+)\*\*"""
)
_UNCLOSED_QUOTE = re.compile(r"""\\?["'](?=\w)""")

_PLACEHOLDER = re.compile(
    # Variables, in shells and templates.
    r"\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+|[A-Za-z]*(?:Password|Secret|Token|Key)|\d|env:\w+)(?:(?:->|[\[/:])[\w$/'\]]*)?"
    r"|(?:[\w./: -]*[_./: -])?(?:\$[({]|\{\{|#\{|<%|%\()(?:[\s=.]*+(?:[A-Za-z_]{2}|\d[:}]).*)?"
    r"|%[A-Za-z_]+\d?%|%[sdrv]|\{[A-Za-z_.\[\]()]*\d?\]?\}?|\{[a-z_.]++[}!:].*"
    # Blanks to be filled in, and values that are already redacted.
    r"|<[\w .:/'-]*>|<[A-Za-z_-]*|\[[A-Za-z _-]*\]?|\W{1,5}|[xX*•._-]+|__\w+__"
    r"|.{0,12}(?:\.\.\.|…|\*{3,}|x{4,}|X{4,})(?:[xX*._-]*|(?<=\*{3})\w{1,4})"
    r"|(?i:(?:your|insert|enter|replace|paste|put)[_ -][a-z_ -]+|[a-z_-]+[_-]here|change[_-]?me)"
    r"|(?i:(?:your|(?:[a-z]+[_-])*(?:test|fake|dummy|mock|example|sample)[_-])[a-z_-]*(?:key|token|secret|password))"
    # Keywords and types of programming languages, and what people write for "there is none".
    r"|(?i:true|false|none|null|nil|undefined|str|string|bytes|bool|boolean|int|integer|number|text|any|object|yes|no"
    r"|on|off|required|optional|await|new|include|omit|same-origin|dummy|test|fake|example|placeholder|redacted"
    r"|hidden|empty|unset|todo|tbd|n/a)\??|Secret(?:Str|String|Bytes)"
    # YAML's tags, SQL's parameters, a range of versions, and a regular expression.
    r"|!(?:vault|secret|Ref|Sub|GetAtt)|[:@][a-z_]*(?:password|pwd|secret|token|key)|[~^]\d+\.[\d.]*"
    r"|[~^]?\d++\.\d++\.\d++-(?:alpha|beta|rc|next|canary|dev)[.\d]*+"
    r"|/\^.*|.*\[.*(?:a-z|A-Z|0-9|\\[wd]).*"
)
# A path, URL or reference that says where a secret is stored.
_LOCATION = re.compile(
    r"(?:~|\.{1,2}|[A-Za-z]:)?(?:[/\\][\w.@-]++)++[/\\]?|[\w./-]+\.(?:json|pem|key|txt|ya?ml|env|csv|md|p12|jks|crt)"
    r"|[\w./-]+\.[a-z]{1,4}(?::\d+)+|(?:https?|op|vault|file|s3|gs)://[\w./#:-]+|(?:env|file|vault|ssm):[\w./#:-]+"
    r"|id=[\w,=./~$-]+|1Password|arn:.*|projects/.*/secrets/.*"
)
# Code that no one would choose as a password: an attribute of a well-known object, or a call with a plain name.
_PLAIN_CODE = re.compile(
    r"[&*!(]*+(?:\$?this|self|cls|os|env|process|import|settings|config|secrets|args|options|req|request|var)"
    r"(?:\??\.|->)[A-Za-z_][\w.?()\[\]]*+"
    r"|\$[a-z_][A-Za-z_]*+->[A-Za-z_][\w()\[\]>-]*+"
    r"|[a-z_][a-z_.]++(?:[A-Z][a-z.]++)*+[(\[](?:[a-z_.]*+[)\]])?|[a-z_]++\.[a-z_][\w.]*+\((?:\w*+\))?"
)
_EXPRESSION = re.compile(
    # A call or an index, perhaps cut short at a quote or a space.
    r"[&*!(\[]*+[A-Za-z_][\w.:?>!-]*?(?:[(\[]|[(\[<](?!\d{3})[\w.,=:*&$+ \[(<-]*+(?:[)\]>]++(?:[.\[(][\w.()\[\]]*+)?)?)"
    # A chain of attributes.
    r"|[&*!(]*+[A-Za-z_]\w*+(?:(?:\??\.|->|::)[A-Za-z_]\w*+)++[!?]?|[&*(\[{]++[A-Za-z_]*+"
)
# Digits that are normal in code: an index or an argument, and names such as `sha256`, `b64` and `v2`.
_DIGITS_OF_CODE = re.compile(
    r"(?<=[(\[,:=-])\d++\b|(?i:sha|md|base|utf|auth|u?int|argon|pbkdf|pkcs_?|rfc|win|ed|\b[bsvx]|_[bsv])\d++"
)
_CAMEL_CASE = re.compile(r"(?=.*[A-Z][a-z]{3})[A-Z]?[a-z]{2,}+(?:[A-Z]{1,2}[a-z]{2,}+|[VS]?\d{1,3}+)++")
_WORDS = re.compile(r"[_-]*+[^\W\d_]++(?:[_/.' -]++[^\W\d_]++)*+[_?]*+")
_ADDRESS = re.compile(r"[\w.+-]++@[\w-]++(?:\.[a-z]++)++|.*://.*")
_HASH_OR_UUID = re.compile(r"[0-9a-f]{7,12}|[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Terms with a digit that describe a password or a token, such as its encoding or its lifetime.
_TERM = re.compile(
    r"(?:^|[-_/])(?:(?:sha|md|aes|rsa|[rhep]s|base|utf|ucs|oauth|argon|pbkdf|pkcs|x|ed|tls|ssl|ipv|http|python|latin"
    r"|u?int|float|iso|rfc|win|cp|fido|wpa|ntlmv|log)-?\d{1,5}[a-z]{0,3}|v\d[\d.]*|[a-z]2[a-z]|[a-z]\d|k8s|2fa|auth0)"
    r"(?:$|[-_/])|^[\d.+-]++(?:[a-z]{1,2}|(?:bit|byte|char|digit|min|sec|hour|day|week|month|year)[a-z]*+)?$"
    r"|^\d++\+?-[a-z-]++$|^(?-i:[A-Z]{2,10}-\d{1,5})$",
    re.IGNORECASE,
)
_TERM_CHARACTERS = re.compile(r"[\w./+-]{1,40}")
_ALGORITHM = re.compile(r"(?i:ed25519|x25519|sha256|sha512|base64)|PKCS\d++")
_JUMBLE = re.compile(r"[A-Za-z]{2}\d++[A-Za-z]{2}|\d[A-Za-z]++\d")
_ODD_CAPITAL = re.compile(r"(?<=[a-z])[A-Z](?![a-z]{0,2}[aeiouy]|[a-z]{3})|[A-Z][a-z]?(?=[A-Z][a-z][A-Z])")
_RUN = re.compile(r"[A-Za-z0-9]{6,}")
_SYLLABLE = re.compile(r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])|\d++")


class Value(NamedTuple):
    start: int
    # The value without its quotes. An unquoted one is cut at `_MAX_CHECKED`, and loses a sentence's final punctuation.
    text: str
    is_quoted: bool
    is_truncated: bool = False

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def span(self, whole_text: str, kind: str) -> SecretSpan:
        """Return the span of the whole value, even if `text` is truncated."""
        if self.is_truncated and (rest := _BARE.match(whole_text, self.end)):
            return SecretSpan(self.start, rest.end(), kind)
        return SecretSpan(self.start, self.end, kind)


def value_at(text: str, position: int) -> Value | None:
    """Read the quoted or unquoted value that starts at `position`."""
    if quoted := _QUOTED.match(text, position):
        group = quoted.lastgroup or 0
        return Value(quoted.start(group), quoted[group], is_quoted=True)
    if quote := _UNCLOSED_QUOTE.match(text, position):
        position = quote.end()
    if not (bare := _BARE.match(text, position, position + _MAX_CHECKED)):
        return None
    if len(bare[0]) == _MAX_CHECKED:
        return Value(position, bare[0], is_quoted=False, is_truncated=True)
    value = bare[0]
    if not value.endswith("..."):
        has_bracket = "(" in value or "[" in value or "{" in value
        value = value.rstrip(".,;:\\" if has_bracket else ".,;:\\)]}")
    return Value(position, value, is_quoted=False) if value else None


def is_placeholder(value: str) -> bool:
    """Whether a value stands in for a secret, or says where it is kept."""
    if len(value) >= _MAX_CHECKED:
        return False
    if _PLACEHOLDER.fullmatch(value):
        return True
    # Base64 can start with a slash, and then has the form of a path.
    return _LOCATION.fullmatch(value) is not None and not (is_random_base64(value) and "." not in value)


def is_random_base64(value: str) -> bool:
    start = value[:_MAX_CHECKED]
    return looks_generated(start) and not start.isupper() and sum(map(str.isupper, start)) * 6 > len(start)


def is_expression(value: str) -> bool:
    """Whether a value is code, such as `req.body.password` or `getpass()`."""
    if len(value) >= _MAX_CHECKED or not _EXPRESSION.fullmatch(value):
        return False
    if _PLAIN_CODE.fullmatch(value) or value.endswith("("):
        return True
    has_other_digits = any(map(str.isdigit, _DIGITS_OF_CODE.sub("", value)))  # Such as the 0 in `Str0ng.Pass`.
    return not (has_other_digits or has_odd_capitals(value) or looks_generated(value))


def is_literal(value: str) -> bool:
    """Whether a value is neither a placeholder nor obvious code.

    This is the test for places that take a string as it is written: `NAME=…`, a URL, a command line. There `john.doe`
    and `MY_PASS` are passwords, though elsewhere they would be code.
    """
    return not is_placeholder(value) and not (len(value) < _MAX_CHECKED and _PLAIN_CODE.fullmatch(value))


def is_literal_password(value: str) -> bool:
    """Whether a value is literal, and not the stand-in word of an example such as `curl -u user:password`."""
    return is_literal(value) and value.lower() not in ("password", "pass", "passwd", "pwd", "token")


def is_words(value: str) -> bool:
    """Whether a value is made of words alone, as prose and most identifiers are."""
    return _WORDS.fullmatch(value[:_MAX_CHECKED]) is not None and not looks_generated(value)


def is_term(value: str) -> bool:
    """Whether a value is a measure or a technical term, such as `30d` or `base64url-encoded`."""
    return _TERM_CHARACTERS.fullmatch(value) is not None and bool(_TERM.search(value)) and not looks_generated(value)


def is_hash_or_uuid(value: str) -> bool:
    return _HASH_OR_UUID.fullmatch(value) is not None


def looks_generated(value: str) -> bool:
    """Whether a value changes between digits, capitals and small letters more often than words do.

    Hashes and ids look generated too, so callers also need a context that suggests a secret.
    """
    start = value[:_MAX_CHECKED]
    if len(start) < 8 or " " in start:
        return False
    runs = _RUN.findall(_ALGORITHM.sub(" ", start))
    characters = sum(map(len, runs))
    syllables = _SYLLABLE.findall(" ".join(runs))
    if characters < 8 or len(syllables) < 4:
        return False
    syllable_length = characters / len(syllables)
    if all(map(str.isalpha, runs)):
        # A name in camel case changes often too, but its syllables have vowels.
        without_vowels = sum(set(syllable).isdisjoint("aeiouyAEIOUY") for syllable in syllables)
        return characters >= 10 and syllable_length < 3.5 and without_vowels >= (2 if syllable_length < 3 else 3)
    # A long key in one case changes only at its digits, so its syllables may be longer.
    is_long_in_one_case = any(len(run) >= 16 and (run.islower() or run.isupper()) and not run.isalpha() for run in runs)
    return len(syllables) >= 5 and syllable_length < (7 if is_long_in_one_case else 3)


def looks_like_password(value: str) -> bool:
    """Whether a value could be a password and is unlikely to be anything else: `Summer2024!`, but not `stored`."""
    start = value[:_MAX_CHECKED]
    if len(start) < 6 or " " in start or re.match("--|-[a-z]$|-[a-z]+[=-]", start) or not re.search("[A-Za-z]", start):
        return False
    if not (re.search(r"\d|[!@#$%^&*+~]-?\w|[A-Z].*[!#$%]$", start) or looks_generated(start)):
        return False
    return not (is_placeholder(start) or is_expression(start) or is_term(start) or _ADDRESS.fullmatch(start))


def has_odd_capitals(value: str) -> bool:
    """Whether a value has capitals that start no word, as random letters have: `yFfvOXVdxu`."""
    return len(value) >= 10 and " " not in value and len(_ODD_CAPITAL.findall(value[:_MAX_CHECKED])) >= 2


def is_jumbled(value: str) -> bool:
    """Whether a value has digits between its letters, like a short key and unlike a name such as `build-v2`."""
    is_name = _CAMEL_CASE.fullmatch(value[:_MAX_CHECKED]) or "/" in value
    return len(value) >= 8 and bool(_JUMBLE.search(value[:_MAX_CHECKED])) and not is_name and looks_like_password(value)


def looks_like_key(value: str) -> bool:
    """Whether a value is long and generated, and is not a path, an address or a name such as `useAuth0V2Client`."""
    if len(value) < 12 or not looks_generated(value) or is_placeholder(value):
        return False
    if _ADDRESS.fullmatch(value[:_MAX_CHECKED]) or _CAMEL_CASE.fullmatch(value[:_MAX_CHECKED]):
        return False
    if re.match(r"[\w.-]{1,40}=\w", value):
        return False  # This is `name=value`, which `assignments` judges by its name.
    return is_random_base64(value) or not re.search(r"[a-z]{3}/|[(\[]", value[:_MAX_CHECKED])
