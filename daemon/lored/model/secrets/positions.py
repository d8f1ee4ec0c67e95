"""Secrets that are known by where they stand: after `password=`, inside a URL, as a command's option."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from lored.model.secrets.shapes import Span
from lored.model.secrets.values import is_code, is_opaque, is_word, stands_in

# Quoted, or bare up to a space or to the next field of a query or a connection string.
_VALUE = (
    r"""(?:\\"(?P<escaped>[^"\\\n]{1,4096}+)|"(?P<double>(?:[^"\\\n]|\\.){1,4096}+)"|'(?P<single>[^'\n]{1,4096}+)'"""
    r"""|["'`]?(?P<bare>[^\s"'`](?:(?!&[a-z_]{2,30}=|[;,][a-z_ ]{4,30}=)[^\s"'`]|(?<=\w)["'](?=\w))*+))"""
)
_PASSWORD = r"pass(?:word|wd|phrase)|(?:(?<![a-z])|(?-i:(?=Pass)))pass|pwd|(?<=_)pw|密码|パスワード"
_NAME = (
    rf"(?P<name>{_PASSWORD}|secret|token|credentials?|(?<=_)auth|(?<=_)pat"
    r"|(?:api|access|secret|private|account|auth|encryption|signing|master|license|app|client)[_ -]?key(?:_base)?)"
)
_NAME_CUE = "pass|pw|secret|token|credential|ap[ip]|acc|auth|pat|private|encr|sign|master|lice|client|密码|パスワード"
_CLOSING = r"""(?:\\?["']\]?|\*\*)?"""
_TYPE = r"(?:: {0,2}[\w&\[\]| ]{2,30}?(?= =))?"
_SIGN = r"(?P<sign>[ \t]{0,20}(?::=|=>|=(?!=)|[:：](?!:)(?:\*\*)?)[ \t]{0,20})"
_SUFFIX = r"(?:[_-]?\d{1,4}|[_-](?!id\b|sha|hash|digest|uuid|commit)[a-z\d]{1,20}){0,3}"
_ON_LINE = r"[^\n|;&]{0,200}?"

_HASH_OR_UUID = re.compile(r"[0-9a-f]{7,12}|[0-9a-f]{40}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

Judge = Callable[[str, re.Match[str]], bool]


def _unless_stand_in(value: str, _: re.Match[str]) -> bool:
    return not stands_in(value)


def _if_opaque(value: str, found: re.Match[str]) -> bool:
    return is_opaque(value) and not stands_in(value) and not (found["bare"] and is_code(value))


def _if_not_a_word(value: str, found: re.Match[str]) -> bool:
    """For a password in prose or after an option: `hunter2`, but not `stored`."""
    name, in_prose = found["name"].lower(), found.string[found.start() - 1 : found.start()] not in ("_", "-")
    if stands_in(value) or (in_prose and _HASH_OR_UUID.fullmatch(value)):
        return False
    mixed = len(value) >= 7 and any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    introduced = name.startswith("passw") and not (in_prose and found["sign"] == " ")
    return is_opaque(value) or (mixed and introduced)


def _if_assigned(value: str, found: re.Match[str]) -> bool:
    """After `NAME=` nearly anything is a secret. After `name:` it may be prose."""
    name, text, equals = found["name"].lower(), found.string, "=" in found["sign"]
    password = re.fullmatch(_PASSWORD, name) is not None or name == "pw"
    if stands_in(value) or (not password and value.isdigit() and len(value) < 7):
        return False
    if not found["bare"]:
        # Parsers report `Unexpected token: '}'`.
        return name != "token" or len(value) >= 6
    substitution = text[found.start("bare") - 1] == "`" and text[found.end() : found.end() + 1] == " "
    passed_on = equals and not password and value.islower() and value.endswith(name)
    if is_code(value) or substitution or passed_on:
        return False
    if found["sign"] == "=" or is_opaque(value) or (not is_word(value) and (equals or password) and name != "pass"):
        return True
    # Otherwise only if the line says nothing else, as in YAML.
    ends_line = not text[found.end() : found.end() + 80].partition("\n")[0].strip()
    before = text[max(found.start() - 80, 0) : found.start()].rpartition("\n")[2]
    alone = re.fullmatch(r"[\s-]*+[\w.-]*+", before) is not None and name != "pass"
    return ends_line and (equals or (alone and (name != "token" or (len(value) >= 6 and not is_word(value)))))


class _Position(NamedTuple):
    # Where the pattern can start. Looking for that is many times quicker than trying the pattern everywhere.
    cue: re.Pattern[str]
    pattern: re.Pattern[str]
    judge: Judge


def _position(cue: str, pattern: str, judge: Judge) -> _Position:
    return _Position(re.compile(cue), re.compile(pattern, re.IGNORECASE), judge)


_POSITIONS = (
    _position(_NAME_CUE, _NAME + _CLOSING + _TYPE + _SIGN + _VALUE, _if_assigned),
    # DB_PASSWORD_PROD=…, STRIPE_KEY=…, "auth": "…", ?sig=…, and Kubernetes' `name:` followed by `value:`.
    _position(
        f"{_NAME_CUE}|key|sig|sess",
        rf"(?:{_NAME}{_SUFFIX}|(?<=[_?&])(?-i:KEY|key(?==))|(?<=[?&])sig|session_?id(?==)(?<!_id)|auth(?=\"))"
        rf"(?:{_CLOSING}{_TYPE}{_SIGN}|[\"']?\s{{1,40}}value[:=] ?){_VALUE}",
        _if_opaque,
    ),
    # `--password …`, `ENV DB_PASSWORD …`, "the password for staging is …", getenv("PASSWORD", "…").
    _position(
        _NAME_CUE,
        rf"{_NAME}(?P<sign>(?: for [\w.-]{{1,30}}| \([\w .-]{{1,30}}\))?(?: is:?|:) "
        rf"|[\"'], ?(?=[\"'])| --body | (?!-)){_VALUE}",
        _if_not_a_word,
    ),
    _position("<", rf"<{_NAME}>(?P<bare>[^<\n]{{1,300}}+)(?=</)", _unless_stand_in),
    _position(
        r"mysql|mariadb|sshpass|docker login|az login|redis-cli|curl|identified by|with password|auth=\(|--password",
        rf"(?-i:\b(?:mysql|mariadb)\w{{0,8}} {_ON_LINE}(?<= )-p|sshpass -p ?|\b(?:docker|az) login {_ON_LINE}-p "
        rf"""|redis-cli {_ON_LINE}-a |\bcurl {_ON_LINE}(?:-u|--user) ["']?[^\s:]{{1,100}}:|--password (?=\S+$)"""
        rf"""|auth=\(["'][^\n,]{{1,100}}, ?(?=["'])|(?i:\b(?:identified by|with password) (?='))){_VALUE}""",
        _unless_stand_in,
    ),
    # The password runs to the last `@`, since people leave `@` and `/` unescaped. A port and a path are no password.
    _position(
        "://",
        r"""://[^\s/:\[]{0,200}+:(?!\d{1,5}[/?#](?:[^\s@]{0,200}[/=])?@|\d{1,5}/[\w/.-]{0,200}@[\d.]+\b(?![.:\d]))"""
        r"""(?P<bare>[^\s"'`]{1,300})@(?=[\w\[$<{])""",
        _unless_stand_in,
    ),
    _position("://", r"://(?=[\w-]{0,40}\d)(?P<bare>[\w-]{20,200}+)@", _unless_stand_in),
    # The connection strings of Go's MySQL driver and of Oracle.
    _position(":", r"(?::(?=\S{1,100}@tcp\()|:thin:\w{1,60}/)(?P<bare>[^\s@/]{1,100}+)@", _unless_stand_in),
    _position(
        "authorization|bearer",
        r"""(?:authorization\\?["']?\s{0,3}[:=]\s{0,3}\\?["']?(?:bearer|basic|token) {1,3}(?=\S{0,40}(?-i:[0-9A-Z=]))"""
        r"|\bbearer (?=[\w.~+/=-]{16})(?=[\w.~+/=-]{0,40}\d))(?P<bare>[\w.~+/=-]{6,}+)",
        _unless_stand_in,
    ),
)
# Most texts hold no secret, and this spares them the rest.
_ANY_CUE = re.compile(
    r"pass|pw|secret|token|credential|key|auth|_pat|sig=|sess|bearer|@|密码|パスワード|sql|mariadb|curl|login|redis-|identified"
)
_ASCII_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


def by_position(text: str) -> Iterator[Span]:
    # Lower-casing other scripts can change a text's length.
    lowered = text.lower() if text.isascii() else text.translate(_ASCII_LOWER)
    for cue, pattern, judge in _POSITIONS if _ANY_CUE.search(lowered) else ():
        position = 0
        while cued := cue.search(lowered, position):
            position = cued.start() + 1
            if found := pattern.match(text, cued.start()):
                group = found.lastgroup or "bare"
                start, position = found.span(group)
                value = _without_punctuation(found[group]) if group == "bare" else found[group]
                if value and judge(value, found):
                    yield start, start + len(value), _kind(text[cued.start() : start].lower())
                    position = start + len(value)
                else:
                    # What was passed over may hold a secret of its own. Only its end is read again, to stay linear.
                    position = max(start, position - 200)


def _without_punctuation(value: str) -> str:
    """Drop what belongs to the sentence around an unquoted value."""
    value = value.rstrip(".,;:")
    return value if re.search(r"[(\[{]", value) else value.rstrip(")]}")


def _kind(lead: str) -> str:
    return "secret" if re.search("secret|token|key|credential|bearer|authorization|sig|sess|^pat", lead) else "password"
