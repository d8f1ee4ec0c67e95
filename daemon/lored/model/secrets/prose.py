"""Finds secrets in sentences: "the password for the staging db is …", "use … as the token".

A "link" is the text between a name and its value: an optional aside, such as "for the staging db", and then a verb.
"""

import re
from collections.abc import Iterator

from lored.model.secrets.common import SecretSpan, Subject
from lored.model.secrets.english import is_common_word
from lored.model.secrets.names import Holds, Name
from lored.model.secrets.values import (
    Value,
    is_expression,
    is_hash_or_uuid,
    is_jumbled,
    is_placeholder,
    looks_like_key,
    looks_like_password,
    value_at,
)

# The words that can start an aside: "for the staging db", "I gave you", "has been changed". After any other word, the
# sentence is not about the secret itself: "the password field is …".
_ASIDE_START = (
    r"(?=,? (?:for|of|on|to|in|at|from|that|which|i|we|you|he|she|they|has|had|was|is|got|should|will|must|here|now"
    r"|back|used|changed|set|reset to|rotated|updated|\(\w+)\b)"
)
_ASIDE_WORD = r"[ ,]{1,2}+\(?[\w@'’/-]{1,40}+(?:[.:][\w-]{1,30}+){0,4}+\)?"
_VERB = r"(?P<verb>['’]s| (?:is|was|are|be|to|as|ist|est|es|é|=|->|→|-|–|—)(?=[ :\n])|(?=[:：,]))"
_FILLER = r"(?: (?:now|still|just|actually|currently|simply|probably|set to|literally|this)\b){0,2}+"
_LINK_END = rf"{_VERB}{_FILLER}(?:[:：,]?\s{{1,4}}+(?:```\w{{0,10}}+\n)?)"
_FIRST_LINK = re.compile(rf"[`'\"]?(?:{_ASIDE_START}(?:{_ASIDE_WORD}){{1,8}}?)??{_LINK_END}", re.IGNORECASE)
_NEXT_LINK = re.compile(rf"(?:{_ASIDE_WORD}){{0,8}}?{_LINK_END}", re.IGNORECASE)
_HAS_ASIDE = re.compile(rf"[`'\"]?{_ASIDE_START}", re.IGNORECASE)
# A value right after its name: "with password hunter2", "密码是hunter2". A plain word there does not count.
_NO_LINK = re.compile(r"(?: \(?|[是为は] ?)(?![a-z]++(?:\s|$))")
_VALUE_FIRST = re.compile(
    r"""(?<!\S)[`"']?(?P<value>[^\s`"']{6,200}+)[`"']? (?:is|as|for) (?:the|my|your|our|a|an)(?: [\w-]{1,20}){0,3} $"""
)
_END_OF_CLAUSE = re.compile(r"""[`"'”’*]*+(?:\s*+$|[.,;!)](?:\s|$)| (?:btw|and|but|for|if|now|on|\(|-|—)(?!\w))""")
_PHRASE = re.compile(r"[a-z]{4,12}+(?: [a-z]{4,12}+){3,23}+(?=\.?[ \t]*+(?:\n|$))")
_ABOUT_A_COMMIT = re.compile(r"\b(?:commit|fix|fixed|revert|reverted)\b[^.]*$", re.IGNORECASE)
_PGP_FINGERPRINT = re.compile(r"(?:0x)?(?:[0-9A-F]{16}|[0-9A-F]{40})")
# How many verbs after one name are tried: "the password to the vault is …" has two.
_MAX_LINKS = 3
_FORMS_OF_IS = ("is", "was", "ist", "est", "es", "é", "=")


def secret_in_sentence(subject: Subject, name: Name) -> SecretSpan | None:
    text = subject.text
    link = _NO_LINK.match(text, name.end)
    if link and (value := value_at(text, link.end())) and _is_secret_beside(name, value):
        return value.span(text, name.kind)
    for link in _links(text, name):
        if link["verb"] == " is" and (phrase := unquoted_passphrase(subject, name, link.end())):
            return phrase
        if (value := value_at(text, link.end())) and _is_secret_after_verb(subject, name, link["verb"], value):
            return value.span(text, name.kind)
    return _secret_before(subject, name)


def _links(text: str, name: Name) -> Iterator[re.Match[str]]:
    """Yield the links after a name, each of which may be followed by its value."""
    link = _FIRST_LINK.match(text, name.end)
    for _ in range(_MAX_LINKS):
        if not link:
            return
        yield link
        link = _HAS_ASIDE.match(text, name.end) and _NEXT_LINK.match(text, link.end() - 1)


def unquoted_passphrase(subject: Subject, name: Name, start: int) -> SecretSpan | None:
    """Find four or more words that end a line and are not a sentence, as in `MAIL_PASSWORD=abcd efgh ijkl mnop`."""
    if name.holds is not Holds.PASSWORD or not (phrase := _PHRASE.match(subject.text, start)):
        return None
    words = phrase[0].split()
    if words[0].endswith(("ed", "ing", "ly")) or sum(map(is_common_word, words)) > 1:
        return None
    return SecretSpan(*phrase.span(), name.kind)


def _is_secret_beside(name: Name, value: Value) -> bool:
    """Whether a value that directly follows its name is a secret."""
    # Without a verb, a hash is more likely a commit: "the token 9fceb02 broke".
    if is_hash_or_uuid(value.text) and (len(value.text) <= 12 or name.holds is not Holds.SECRET):
        return False
    if name.holds is Holds.PASSWORD:
        is_quoted_word = value.is_quoted and _is_plain_password(value.text)
        return is_quoted_word or looks_like_password(value.text)
    return _is_key(name, value.text)


def _is_secret_after_verb(subject: Subject, name: Name, verb: str, value: Value) -> bool:
    says_is = verb.strip().lower() in _FORMS_OF_IS
    # Take a hash for a commit id, unless it is long and the sentence says outright that it is the secret.
    if is_hash_or_uuid(value.text):
        is_announced = (says_is or verb in (":", "：")) and name.holds is not Holds.DOUBTFUL
        if len(value.text) <= 12 or not is_announced or _ABOUT_A_COMMIT.search(subject.line_before(value.start)):
            return False
    if name.holds is Holds.PASSWORD:
        return _is_password_after_verb(subject, verb, value, says_is=says_is)
    if not says_is or name.holds is Holds.DOUBTFUL:
        return _is_key(name, value.text)
    if "token" in name.text.lower():
        return _is_key(name, value.text) or is_jumbled(value.text)
    return looks_like_key(value.text) or (looks_like_password(value.text) and "-" not in value.text)


def _is_password_after_verb(subject: Subject, verb: str, value: Value, *, says_is: bool) -> bool:
    if looks_like_password(value.text):
        return True
    # A plain word or a number counts only if it ends the clause.
    if not _END_OF_CLAUSE.match(subject.line_after(value.end)):
        return False
    if value.is_quoted and " " in value.text:
        return says_is and not any(map(is_common_word, value.text.split()[:1])) and not is_placeholder(value.text)
    is_changed = verb == " to" and re.search(r"(?i)\b(?:chang|set|reset|updat)", subject.line_before(value.start))
    is_quoted_after_verb = value.is_quoted and verb != ""
    return bool(says_is or is_changed or is_quoted_after_verb) and _is_plain_password(value.text)


def _is_plain_password(value: str) -> bool:
    if value.isdigit():
        return len(value) >= 4
    is_word = re.fullmatch(r"[A-Za-z][a-z]{4,60}+(?:-[a-z]++)*+|(?:[A-Z][a-z]++){3,}", value) is not None
    return is_word and not is_common_word(value) and not is_placeholder(value)


def _is_key(name: Name, value: str) -> bool:
    if name.holds is Holds.DOUBTFUL and not name.text.lower().endswith(("key", "bearer", "cookie", "jwt", "salt")):
        return False
    return looks_like_key(value) and not is_expression(value) and not _PGP_FINGERPRINT.fullmatch(value)


def _secret_before(subject: Subject, name: Name) -> SecretSpan | None:
    """Find a secret that comes before its name: "use … as the token"."""
    if name.text.lower() not in ("password", "passphrase", "token", "key", "secret"):
        return None
    if not _END_OF_CLAUSE.match(subject.line_after(name.end)):
        return None
    before = subject.line_before(name.start)
    if not (match := _VALUE_FIRST.search(before)) or is_hash_or_uuid(match["value"]):
        return None
    start = name.start - len(before) + match.start("value")
    return SecretSpan(start, start + len(match["value"]), name.kind) if name.could_hold(match["value"]) else None
