"""Finds secrets that have a fixed place in some format: a URL, a header, an SQL statement, a call that logs in."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from lored.model.secrets.common import PASSWORD, SECRET, SecretSpan, Subject
from lored.model.secrets.english import is_common_word
from lored.model.secrets.names import is_harmless_name
from lored.model.secrets.values import (
    has_odd_capitals,
    is_literal_password,
    is_random_base64,
    is_words,
    looks_like_key,
    looks_like_password,
)


class _Format(NamedTuple):
    # Lower-case strings. The pattern is tried only where one of them starts.
    cues: list[str]
    # The pattern's group `secret` is the candidate, which `is_secret` then checks.
    pattern: re.Pattern[str]
    is_secret: Callable[[str], bool]
    kind: str


def _format(cues: list[str], pattern: str, is_secret: Callable[[str], bool], kind: str = PASSWORD) -> _Format:
    return _Format(cues, re.compile(pattern, re.IGNORECASE | re.MULTILINE), is_secret, kind)


def _is_password_or_rare_word(value: str) -> bool:
    is_word = len(value) >= 5 and is_words(value) and "_" not in value
    return looks_like_password(value) or (is_word and is_literal_password(value) and not is_common_word(value))


def _is_login_password(value: str) -> bool:
    """Whether the second half of `user/…` is a password, and not a branch, a hash or a file's name."""
    return looks_like_password(value) and not re.fullmatch(r"[\w.]*+-[\w.]++|[0-9a-f-]++|.*\.[a-z]+", value)


def _is_header_credential(value: str) -> bool:
    is_base64 = value.endswith("=") or has_odd_capitals(value)
    return is_literal_password(value) and (is_base64 or value.isdigit() or looks_like_password(value))


def _is_credential(value: str) -> bool:
    return is_literal_password(value) and not is_words(value)


_QUOTED = r"""["'](?P<secret>[^"'\n]{1,200}+)["']"""
_FIRST_ARGUMENT = r"""(?:["'][^"'\n]{1,100}+["']|[\w.]{1,40}+),\s{0,40}+"""
_LOGIN_WORD = r"[a-z/]{1,20}+(?: in\b)?+"
_WHERE = r"(?: (?:for|to|on|at)(?: [\w.-]{1,30}+){1,3}?)?"
_USER = r"`?[\w.@+-]{2,60}+`?"
_LOGIN_PASSWORD = r"`?(?P<secret>[^\s`/\"']{5,100}[^\s`/\"'.,;:)])(?![^\s`\"'.,;)])"

_FORMATS = (
    # A URL's password runs to the last `@`, since people leave `@` and `/` unescaped. `host:8080/path@…` has none.
    _format(
        ["://"],
        r"""://[^\s/:\[]{0,200}+:(?!\d{1,5}[/?#](?:[^\s@]{0,200}[/=])?@|\d{1,5}/[\w/.-]{0,200}@[\d.]+\b(?![.:\d]))"""
        r"""(?P<secret>[^\s"'`]{1,300})@(?=[\w\[$<{/])""",
        is_literal_password,
    ),
    _format(["://"], r"://(?P<secret>[\w-]{20,200}+)(?::(?:x-oauth-basic)?)?@", looks_like_key),
    # Oracle's connection string.
    _format([":thin:"], r":thin:\w{1,60}/(?P<secret>[^\s@/]{1,100}+)@", is_literal_password),
    _format(
        ["authorization"],
        r"""authorization\\?["']?\]?\s{0,3}[:=, ]\s{0,3}\\?["'`]?(?:[a-z-]{3,20} {1,3}(?:token="?)?)"""
        r"(?P<secret>[\w.~+/=:|-][\w.~+/=:|!@#%^&*$-]{5,}+)(?<!=\")",
        _is_header_credential,
        SECRET,
    ),
    _format(["bearer "], r"bearer (?P<secret>[\w.~+/=|-]{16,}+)", _is_credential, SECRET),
    _format(
        ["identified "],
        rf"(?:(?<=['`] )|(?-i:(?=ID)))identified (?:with \w{{1,40}} )?(?:by|as) (?:password )?{_QUOTED}",
        is_literal_password,
    ),
    _format(["identified "], r"(?-i:IDENTIFIED BY) (?P<secret>[\w#$!]{4,100}+)", _is_password_or_rare_word),
    _format(["identified "], rf"identified by {_QUOTED}", looks_like_password),
    # Redis' command, in its console or in a log.
    _format(["auth "], r"(?<![\w-])(?-i:AUTH) (?:\w{1,40} )?(?P<secret>\S{6,200}+)$", looks_like_password),
    _format(
        ["with password", "encrypted password", "login password"],
        r"\w{1,20}+ password '(?P<secret>[^'\n]{1,200}+)'",
        is_literal_password,
    ),
    # A user's name and a password, as the arguments of a call.
    _format(["auth=("], rf"auth=\({_FIRST_ARGUMENT}{_QUOTED}", is_literal_password),
    _format(
        ["login(", "auth(", "auth = (", "authenticate(", "credential(", "credentials(", "authentication(", "signin("],
        rf"\w{{1,20}}+ ?=? ?\(\s{{0,40}}+{_FIRST_ARGUMENT}{_QUOTED}(?=\s{{0,40}}+\)|, [\"'])",
        _is_password_or_rare_word,
    ),
    _format(
        ["connect(", "connection(", "mysqli(", "pdo("],
        rf"\w{{1,20}}+\(\s{{0,40}}+{_FIRST_ARGUMENT}{_FIRST_ARGUMENT}{_QUOTED}",
        _is_password_or_rare_word,
    ),
    # An API client's constructor, with the key as its first or second argument.
    _format(
        ["client(", "api(", "credential(", "credentials(", "stripe(", "fernet(", "keyspec("],
        rf"\w{{1,20}}+\(\s{{0,40}}+(?:{_FIRST_ARGUMENT})?b?{_QUOTED}",
        looks_like_key,
        SECRET,
    ),
    _format(
        ["jwt."],
        rf"jwt\.(?:sign|verify|encode|decode)\((?:\{{[^\n}}]{{0,200}}+\}}|\w++), ?{_QUOTED}",
        _is_password_or_rare_word,
    ),
    # "Log in with admin / …", "creds for staging: admin:…".
    _format(
        ["login", "log in", "logged in", "sign in", "creds", "credentials", "account", "user/pass"],
        rf"{_LOGIN_WORD}(?:{_WHERE}(?::| with| as| is| are))? {_USER}(?: / |[/:]){_LOGIN_PASSWORD}",
        _is_login_password,
    ),
    # "Log in as admin with …".
    _format(
        ["login", "log in", "logged in", "sign in", "creds", "credentials"],
        rf"{_LOGIN_WORD}{_WHERE}(?: as {_USER} (?:with|and) |(?::| with| are) {_USER} and ){_LOGIN_PASSWORD}",
        _is_login_password,
    ),
    # A URL's `code` parameter holds the key of an Azure function, or an OAuth authorisation code.
    _format(["?code=", "&code="], r".code=(?P<secret>[\w%/+.=-]{20,}+)", looks_like_key, SECRET),
    # AWS shows a key's secret beside its id.
    _format(
        ["akia", "asia"],
        r"(?-i:A[KS]IA[A-Z0-9]{16})\b[^\n]{0,40}?[\s,:\"'](?P<secret>[a-z0-9/+]{40})(?![\w/+])",
        looks_like_key,
        SECRET,
    ),
    # A crypto wallet's seed phrase.
    _format(
        ["mnemonic", "seed phrase", "seed_phrase", "recovery phrase"],
        r"""\w{1,20}+(?: phrase)?(?: is)?["']? ?[:=]? ?["']?(?P<secret>(?-i:[a-z]{3,8}+(?: [a-z]{3,8}+){11,23}+))""",
        lambda value: sum(map(is_common_word, value.split())) * 2 < len(value.split()),
        SECRET,
    ),
    # PINs and recovery codes: "the PIN is 4821", "recovery code: 3f2a-9c1d".
    _format(
        ["pin ", "pin:", "pin="],
        r"(?<![a-z])pin(?: code)?(?: is |: ?| ?= ?)[\"']?(?P<secret>\d{4,8}+)(?![\w.-]\w)",
        is_literal_password,
    ),
    _format(
        ["recovery code", "backup code"],
        r"\w{1,20}+ codes?(?: is| are)?:? (?P<secret>[a-z\d]{4,20}+(?:(?:-|, )[a-z\d]{4,20}+){0,30}+)",
        lambda value: len(value) >= 8 and any(map(str.isdigit, value)),
        SECRET,
    ),
)
_CUES = {cue for format_ in _FORMATS for cue in format_.cues}

_GO_MYSQL_ADDRESS = re.compile(r":(?P<secret>[^\s:]{1,100})@tcp\(")
_PGPASS_LINE = re.compile(
    r"""(?<![^\s"'])[\w.*-]++:(?:\d{4,5}|\*):[\w*-]++:[\w.*@-]++:(?P<secret>[^\s:"']{4,}+)(?!:)"""
)
_PGPASS_CUE = re.compile(r":(?:\d{4,5}|\*):[A-Za-z*]")

# A long value of any variable whose name is in capitals. To count, it must also have mixed case, unlike a hash.
_RANDOM_VALUE = re.compile(r"""=(?<=[A-Z]=)["']?(?P<secret>[A-Za-z0-9][\w+/-]{23,}+=*+)["']?(?!\S)""")

_COOKIE_HEADER = re.compile(r"""(?:cookie["']?:|--cookie| -b) ["']?(?P<cookies>[^\n"']++)""", re.IGNORECASE)
_COOKIE = re.compile(r"(?<![^\s;])(?P<name>[\w.-]++)=(?P<secret>[^\s;]++)")


def secrets_in_formats(subject: Subject) -> Iterator[SecretSpan]:
    present_cues = set(filter(subject.lowered.__contains__, _CUES))
    for format_ in _FORMATS:
        if not present_cues.isdisjoint(format_.cues):
            yield from _in_format(subject, format_)
    yield from _in_cookies(subject)
    yield from _in_variables(subject)
    yield from _in_database_logins(subject.text)


def _in_database_logins(text: str) -> Iterator[SecretSpan]:
    """Yield the passwords in `.pgpass` lines and Go's MySQL addresses, which have no cue at their start."""
    candidates: list[re.Match[str]] = []
    if _PGPASS_CUE.search(text):
        candidates += _PGPASS_LINE.finditer(text)
    if "@tcp(" in text:
        candidates += _GO_MYSQL_ADDRESS.finditer(text)
    for match in candidates:
        if is_literal_password(match["secret"]):
            yield SecretSpan(*match.span("secret"), PASSWORD)


def _in_variables(subject: Subject) -> Iterator[SecretSpan]:
    for match in _RANDOM_VALUE.finditer(subject.text):
        name = re.split(r"\W", subject.line_before(match.start()))[-1]
        if name.isupper() and not is_harmless_name(name) and is_random_base64(match["secret"]):
            yield SecretSpan(*match.span("secret"), SECRET)


def _in_format(subject: Subject, format_: _Format) -> Iterator[SecretSpan]:
    searched_to = 0
    for start in subject.positions_of(format_.cues):
        if start >= searched_to and (match := format_.pattern.match(subject.text, start)):
            searched_to = match.end("secret")
            if format_.is_secret(match["secret"]):
                yield SecretSpan(*match.span("secret"), format_.kind)


def _in_cookies(subject: Subject) -> Iterator[SecretSpan]:
    """Yield every cookie value that looks like a key, since a cookie of any name may hold the login."""
    searched_to = 0
    for start in subject.positions_of(("cookie", "--cookie", " -b ")):
        if start >= searched_to and (header := _COOKIE_HEADER.match(subject.text, start)):
            searched_to = header.end()
            for cookie in _COOKIE.finditer(header["cookies"]):
                if looks_like_key(cookie["secret"]):
                    offset = header.start("cookies")
                    yield SecretSpan(offset + cookie.start("secret"), offset + cookie.end("secret"), SECRET)
