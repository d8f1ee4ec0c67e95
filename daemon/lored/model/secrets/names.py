"""Finds the names that suggest a secret: `DB_PASSWORD` and `apiKey` do, and `password_file` and `cache_key` do not."""

import functools
import re
import string
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from lored.model.secrets.common import PASSWORD, SECRET, Subject
from lored.model.secrets.values import looks_like_key, looks_like_password


class Holds(Enum):
    """What a name says about its value."""

    # A person chose the value, so it can be any word.
    PASSWORD = auto()
    # The value is certainly secret, and most often generated: `API_KEY`, `client_secret`.
    SECRET = auto()
    # The name has other meanings too, such as a parser's `token`, so a value made of words is left alone.
    PERHAPS_SECRET = auto()
    # The name is only a hint, as in `stripeKey` or `session`, so the value must look generated.
    DOUBTFUL = auto()


class Name(NamedTuple):
    start: int
    end: int
    text: str
    holds: Holds
    # The KIND for `[masked:KIND]`.
    kind: str

    def could_hold(self, value: str) -> bool:
        """Whether a value looks like the sort of secret that this name suggests."""
        return looks_like_password(value) if self.holds is Holds.PASSWORD else looks_like_key(value)


_UNSPACED_PASSWORDS = ("密码", "密碼", "口令", "パスワード", "비밀번호")
_PASSWORD_ENDINGS = (
    *"password passwd passphrase passcode passwort kennwort wachtwoord contraseña contrasena пароль".split(),
    *"pswd psswd storepass keypass requirepass masterauth sshpass bindpw rootpw".split(),
    *_UNSPACED_PASSWORDS,
)
_SHORT_PASSWORDS = frozenset("pass passe pwd pw psk senha dbpass userpass adminpass rootpass".split())
_HINTS = frozenset(
    "key keys auth authorization bearer jwt pat salt pepper sig signature session sessionid sessid sid cookie hmac "
    "secrets tokens passwords appid".split()
)
# The substrings from which the search for names starts.
_CUES = (
    *"pass pw pswd psswd psk secret token key cred auth bearer jwt _pat salt pepper sig sess .sid cookie hmac".split(),
    *"appid kennwort wachtwoord contrase senha".split(),
)

# Words before `key` that make it a secret, and words that make it harmless.
_SECRET_KEY_PREFIXES = frozenset(
    "api access secret private priv account auth encryption decryption signing master license licence app application "
    "client consumer subscription admin service shared preshared jwt hmac aes crypto webhook role".split()
)
_HARMLESS_KEY_PREFIXES = frozenset(
    "cache idempotency public pub publishable site host gpg pgp foreign sort partition row object s3 routing lookup "
    "dedup dedupe lock hash commit index shard storage project issue translation message kms recv".split()
)
# Words before `token` or `secret` that show that it is no secret: `next_token`, `existing_secret`.
_HARMLESS_TOKEN_PREFIXES = frozenset(
    "next page continuation sync cancellation design pad eos bos unk sep cls mask start end prev last "
    "existing key".split()
)
# Words before `pass` that give it another meaning than password: `render_pass`, `proxy_pass`.
_HARMLESS_PASS_PREFIXES = frozenset(
    "render proxy fastcgi uwsgi grpc first second single multi next must tests test".split()
)
# Words at the end of a name that only say which secret it holds: `DB_PASSWORD_PROD`.
_VARIANTS = frozenset(
    "prod production staging stage dev development test qa uat live local old new primary secondary value base b "
    "data string str plain plaintext raw hex confirm confirmation v".split()
)
# Words at the end of a name that make its value a property of a secret, and not the secret: `TOKEN_FILE`.
_PROPERTIES = frozenset(
    "id ids name names file path dir url uri endpoint arn ref type kind length len size count limit min max ttl "
    "timeout expiry expires at sha hash digest uuid commit checksum fingerprint field header prefix pattern regex "
    "re policy version algorithm format env var stdin etag nonce integrity rev revision tag address cert".split()
)

_QUALIFIERS = _SECRET_KEY_PREFIXES | _HARMLESS_KEY_PREFIXES | _HARMLESS_TOKEN_PREFIXES

_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.ñ-"
_CUE_TO_END_OF_NAME = re.compile(
    rf"пароль|{'|'.join(_UNSPACED_PASSWORDS)}|(?:{'|'.join(map(re.escape, _CUES))})[a-z0-9_.ñ-]{{0,80}}+"
)
_ALL_CUES = (*_CUES, "пароль", *_UNSPACED_PASSWORDS)
_WORD = re.compile(r"[A-Z]?[a-zñ]++|[A-Z]+(?![a-z])|[^\x00-\x7f]++")


def names_in(subject: Subject) -> Iterator[Name]:
    text = subject.text
    searched_to = 0
    for position in subject.positions_of(_ALL_CUES):
        if position < searched_to or not (match := _CUE_TO_END_OF_NAME.match(subject.lowered, position)):
            continue
        start, end = match.span()
        if start and text[start - 1] in _NAME_CHARACTERS:
            head = text[max(start - 60, searched_to) : start]
            start -= len(head) - len(head.rstrip(_NAME_CHARACTERS))
        searched_to = end
        if text.endswith("[masked:", 0, start):
            continue
        if text[start - 1 : start] == "\\" and text[start] in "nrt":
            start += 1  # An escaped newline, as in a JSON string, is not part of the name.
        name = text[start:end].rstrip(".-")
        if name in ("PASS", "XPASS") and _is_test_result(text, start, end):
            continue
        if holds := classify_name(_qualifier(subject, start, name) + name):
            is_password = holds is Holds.PASSWORD or "pass" in match[0] or "pw" in match[0]
            yield Name(start, start + len(name), name, holds, PASSWORD if is_password else SECRET)


def _qualifier(subject: Subject, start: int, name: str) -> str:
    """Return the previous word and its space if it belongs to the name, as in "API key" or "page token"."""
    if name.lower() not in ("key", "token") or subject.text[start - 1 : start] != " ":
        return ""
    previous = subject.lowered[max(start - 20, 0) : start - 1].rpartition(" ")[2]
    return f"{previous} " if previous in _QUALIFIERS else ""


def _is_test_result(text: str, start: int, end: int) -> bool:
    """Whether a `PASS` is a test runner's, as in `PASS: name`. Soon after "user" or "login", it means password."""
    follows_user = re.search(r"(?i)\b(?:user|login)", text[max(start - 60, 0) : start])
    return text[end : end + 1] in (":", " ") and not follows_user


def is_harmless_name(name: str) -> bool:
    """Whether a name says that its value is an id, a digest, a public key or the like."""
    return not (_PROPERTIES | _HARMLESS_KEY_PREFIXES | _HARMLESS_TOKEN_PREFIXES).isdisjoint(words_of(name))


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@functools.lru_cache(maxsize=1024)
def classify_name(name: str) -> Holds | None:
    """Return what a name suggests about its value, or None if no secret. The last word that suggests one decides."""
    words = words_of(name)
    for index, word in reversed(list(enumerate(words))):
        holds = _classify_word(word, previous=words[index - 1] if index else "")
        if holds is None:
            continue
        following = set(words[index + 1 :])
        if following <= _VARIANTS:
            return holds
        if following & _PROPERTIES or word in _HINTS - {"key"}:
            return None
        return Holds.DOUBTFUL
    return None


def _classify_word(word: str, previous: str) -> Holds | None:
    if word.endswith(_PASSWORD_ENDINGS):
        return Holds.PASSWORD
    if word in _SHORT_PASSWORDS or word.endswith("pwd"):
        if previous in _HARMLESS_PASS_PREFIXES or word == "oldpwd":
            return None
        return Holds.PERHAPS_SECRET if word == "pass" and not previous else Holds.PASSWORD
    if word.endswith(("secret", "token")):
        if previous in _HARMLESS_TOKEN_PREFIXES:
            return None
        return Holds.PERHAPS_SECRET if word in ("secret", "token") and not previous else Holds.SECRET
    if word.endswith("key") and (word.removesuffix("key") or previous) in _SECRET_KEY_PREFIXES:
        return Holds.SECRET
    return _classify_hint(word, previous)


def _classify_hint(word: str, previous: str) -> Holds | None:
    """Classify a word that does not plainly name a password, a token or a secret key."""
    if word in ("credential", "credentials", "creds") or (word == "auth" and previous):
        return Holds.PERHAPS_SECRET
    if word in ("key", "keys") and previous in _HARMLESS_KEY_PREFIXES:
        return None
    return Holds.DOUBTFUL if word in _HINTS or word.endswith(("sessionid", "sessid")) else None
