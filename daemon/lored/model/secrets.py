"""Finding and masking secrets.

A secret is known by its shape (a vendor's prefix, a key's armour) or by its position (after `password=`, inside a
URL). Randomness alone never counts, since commit hashes, UUIDs and digests are what lessons are made of.
Every pattern is bounded or possessive, so the cost stays linear in the text.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

_MARK = re.compile(r"\[masked:[a-z-]+\]")

_SHAPES = {
    "github-token": r"gh[pousr]_[A-Za-z0-9]{20,}+|github_pat_\w{22,}+",
    "gitlab-token": r"gl(?:pat|ptt|rt|dt|cbt|oas|soat)-[\w-]{18,}+(?:\.[\w-]++)*+",
    "anthropic-key": r"sk-ant-[\w-]{16,}+",
    # The digit or capital keeps `sk-learn-compatible-estimators` out.
    "api-key": r"sk-(?=[\w-]{0,60}[0-9A-Z])[\w-]{20,}+(?:\.[\w-]{6,}+)*+|(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{30,}+",
    "stripe-key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}+|whsec_[A-Za-z0-9+/=]{24,}+",
    "aws-key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "google-key": r"AIza[\w-]{30,}+|ya29\.[\w-]{20,}+(?:\.[\w-]++)*+|GOCSPX-[\w-]{20,}+",
    "slack-token": r"(?:xox[abeoprs]|xapp)-[\w-]{10,}+|hooks\.slack\.com/(?:services|workflows)/[\w/]{20,}+",
    "discord-webhook": r"discord(?:app)?\.com/api/webhooks/\d++/[\w-]{20,}+",
    "npm-token": r"npm_[A-Za-z0-9]{30,}+",
    "pypi-token": r"pypi-Ag[\w-]{30,}+",
    "huggingface-token": r"hf_[A-Za-z0-9]{30,}+",
    "sendgrid-key": r"SG\.[\w-]{16,}+\.[\w-]{16,}+",
    "telegram-token": r"\d{8,10}:AA[\w-]{30,}+",
    "vendor-token": (
        r"(?:do[opr]_v1_|shp(?:at|ca|pa|ss)_|sbp_|dapi|lin_api_|ntn_|lk_(?:rw|ro|wo)_)[A-Za-z0-9]{24,}+"
        r"|(?:dckr_pat_|hv[sb]\.|sntry[su]_|glsa_|glc_|ATATT3|tskey-|sb_secret_|PMAK-|dp\.(?:pt|st)\.)[\w=+/-]{24,}+"
        r"|AGE-SECRET-KEY-1[A-Z0-9]{50,}+"
    ),
    "jwt": r"eyJ[\w-]{8,}+\.eyJ[\w-]{6,}+\.[\w-]*+",
}
_SHAPE_KINDS = list(_SHAPES)
# A token may follow an escaped newline, as it does in a JSON string.
_SHAPE = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?:" + "|".join(f"({shape})" for shape in _SHAPES.values()) + ")", re.ASCII
)
_ARMOUR = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_ARMOUR_END = re.compile(r"-----(?:(END)|BEGIN) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINES = re.compile(r"(?:(?:\s|\\[nr])*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): \S++))*+")

# The password runs to the last `@`, since people leave `@` and `/` unescaped. A port followed by a path is no password.
_URL_PASSWORD = re.compile(r"://[^\s/:\[]{0,200}+:(?!\d{1,5}[/?#])([^\s\"'`]{1,300})@(?=[\w\[$<{])")
_URL_TOKEN = re.compile(r"https?://((?=[\w-]{0,40}\d)[\w-]{20,200}+)@")
_HEADER = re.compile(
    r"(?:authorization\\?[\"']?\s{0,3}[:=]\s{0,3}\\?[\"']?(?:bearer|basic|token) {1,3}"
    r"(?=[\w.~+/=-]{0,40}(?-i:[0-9A-Z=]))"
    r"|\bbearer (?=[\w.~+/=-]{16})(?=[\w.~+/=-]{0,40}\d))([\w.~+/=-]{6,}+)",
    re.IGNORECASE,
)
_QUOTED = r"""\\"(?P<escaped>[^"\\\n]{1,4096}+)|"(?P<double>(?:[^"\\\n]|\\.){1,4096}+)"|'(?P<single>[^'\n]{1,4096}+)'"""
_VALUE = rf"""(?:{_QUOTED}|["'`]?(?P<bare>[^\s"'`]++))"""
_NAME = (
    r"pass(?:word|wd|phrase)|(?<=[_.-])pass|pwd|secret|token|credentials?|(?<=_)auth"
    r"|(?:api|access|secret|private|account|auth|encryption|signing|master|license|app|client)[_ -]?key(?:_base)?"
)
_ASSIGNMENT = re.compile(
    rf"(?P<name>{_NAME})(?:\\?[\"']\]?|\*\*)?"
    rf"(?P<sign>[ \t]{{0,20}}(?::=|=>|=(?!=)|:(?!:)(?:\*\*)?| is:? )[ \t]{{0,20}})" + _VALUE,
    re.IGNORECASE,
)
_FLAG = re.compile(rf"--[a-z-]{{0,30}}?(?P<name>{_NAME})(?P<sign> )(?!-){_VALUE}")
_COMMAND = re.compile(
    r"(?:\b(?:mysql|mariadb)\w{0,8} [^\n|;&]{0,200}?(?<= )-p|\bsshpass -p ?|\bdocker login [^\n|;&]{0,200}?-p "
    r"""|\bcurl [^\n|;&]{0,200}?(?:-u|--user) ["']?[^\s:]{1,100}:|(?i:\b(?:identified by|with password) (?=')))"""
    + _VALUE
)

# Where each of those can start. Looking for these is many times quicker than trying a pattern at every character.
_CUED = (
    (
        _ASSIGNMENT,
        re.compile(rb"pass|pwd|secret|token|credential|ap[ip]|acc|auth|private|encr|sign|master|lice|client"),
    ),
    (_FLAG, re.compile(rb"--")),
    (_COMMAND, re.compile(rb"mysql|mariadb|sshpass|docker login|curl|identified by|with password")),
)

# What stands in a secret's place without being one.
_PLACEHOLDER = re.compile(
    r"\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+|env:\w+)|\$[({].*|%\w+%|%s|\{.*|<.*|\[[A-Za-z ]*\]?|[*.…xX•_-]+|[|>][+-]?"
    r"|(?i:true|false|none|null|nil|undefined|str|string|bytes|bool|int|yes|no|required|optional|await|new|include)"
    r"|(?i:your[_-][a-z_-]+)"
)
_CODE = re.compile(
    r"[A-Za-z_][A-Za-z_.:]*(?:[(\[]|[(\[][\w.,= ]*[)\]]+[\w.()]*|\([a-z_]+)"
    r"|(?:self|this|os|env|process|settings|config|secrets|args|request|var|import)\.[A-Za-z_.]+"
)
_PATH = re.compile(r"(?:~|\.{1,2}|[A-Za-z]:)?(?:[/\\][\w.@-]+)+[/\\]?|[a-z_./-]+\.(?:json|pem|key|txt|ya?ml|env)")
_RANDOM_RUN = re.compile(r"(?=[a-z0-9]{0,20}[A-Z])(?=[A-Z0-9]{0,20}[a-z])(?=[A-Za-z]{0,20}\d)[A-Za-z0-9]{10}")
_WORDS = re.compile(r"[A-Za-z][a-z]*(?:[-/][a-z]+)*|[A-Z]+(?:_[A-Z]+)*|[^\x00-\x7f]+|\W+")


class Masked(NamedTuple):
    text: str
    # One for each secret, in order.
    kinds: list[str]


_Span = tuple[int, int, str]


def mask(text: str) -> Masked:
    """Replace each secret with `[masked:KIND]`. Masking the result again changes nothing."""
    kinds: list[str] = []
    # A mark changes what stands next to its neighbours, which can bring another secret to light.
    while spans := _spans(text):
        pieces, position = [], 0
        for start, end, kind in spans:
            if start >= position:
                pieces += [text[position:start], f"[masked:{kind}]"]
                kinds.append(kind)
            position = max(position, end)
        text = "".join(pieces) + text[position:]
    return Masked(text, kinds)


def _spans(text: str) -> list[_Span]:
    lowered = text.lower()
    spans = [span for cue, find in _FINDERS if cue.search(lowered) for span in find(text)]
    fresh = [span for span in spans if not _MARK.match(text, span[0])]
    return sorted(fresh, key=lambda span: span[0])


def _shapes(text: str) -> Iterator[_Span]:
    for found in _SHAPE.finditer(text):
        yield *found.span(), _SHAPE_KINDS[(found.lastindex or 1) - 1]


def _private_keys(text: str) -> Iterator[_Span]:
    for begin in _ARMOUR.finditer(text):
        end = _ARMOUR_END.search(text, begin.end())
        if end and end[1]:
            yield begin.start(), end.end(), "private-key"
        elif (lines := _KEY_LINES.match(text, begin.end())) and lines[0]:
            # The key was cut short. Its first line alone, as in a lesson about key formats, is no secret.
            yield begin.start(), lines.end(), "private-key"


def _credentials(text: str) -> Iterator[_Span]:
    for pattern, kind in ((_URL_PASSWORD, "password"), (_URL_TOKEN, "token"), (_HEADER, "token")):
        for found in pattern.finditer(text):
            if not _PLACEHOLDER.fullmatch(found[1]):
                yield *found.span(1), kind


def _assignments(text: str) -> Iterator[_Span]:
    # Lower-cased byte by byte, so that positions stay the same.
    lowered = text.encode("ascii", "replace").lower()
    for pattern, cue in _CUED:
        position = 0
        while cued := cue.search(lowered, position):
            if not (found := pattern.match(text, cued.start())):
                position = cued.start() + 1
                continue
            group = next(name for name in ("escaped", "double", "single", "bare") if found[name])
            value = _without_punctuation(found[group]) if group == "bare" else found[group]
            start, position = found.span(group)
            name = found.groupdict().get("name", "password").lower()
            if value and _is_secret(value, found, name, quoted=group != "bare"):
                yield start, start + len(value), "password" if "pass" in name or name == "pwd" else "secret"
            else:
                # What was passed over may hold an assignment of its own. Only its end is read again, to stay linear.
                position = max(start, position - 200)


def _without_punctuation(value: str) -> str:
    """Drop what belongs to the sentence or the URL around an unquoted value."""
    value = re.split(r"[&;,][A-Za-z_ ]{2,30}=", value, maxsplit=1)[0].rstrip(".,;:")
    return value.rstrip(")]}") if not re.search(r"[(\[{]", value) else value


def _is_secret(value: str, found: re.Match[str], name: str, *, quoted: bool) -> bool:
    if _MARK.match(value) or _PLACEHOLDER.fullmatch(value):
        return False
    if _PATH.fullmatch(value) and not _RANDOM_RUN.search(value):
        return False
    sign = found.groupdict().get("sign", "=")
    if "is" in sign:
        return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value)) and len(value) >= 8 and " " not in value
    if quoted:
        # Parsers report `Unexpected token: '}'`.
        return name != "token" or len(value) >= 6
    if _CODE.fullmatch(value) or ("=" in sign and value.islower() and value.endswith(name) and "pass" not in name):
        return False
    if sign == "=":
        return True
    if name == "token" and len(value) < 6:
        return False
    if not _WORDS.fullmatch(value) or (len(value) >= 20 and value.isalpha()):
        return True
    # A plain word after a colon or a space is prose ("token: expired"), unless it is all that a line says.
    ends_line = not found.string[found.end() : found.end() + 80].partition("\n")[0].strip()
    before = found.string[max(found.start() - 80, 0) : found.start()].rpartition("\n")[2]
    if sign == " ":
        return ends_line and "pass" in name
    return ends_line and ("=" in sign or (name != "token" and re.fullmatch(r"[\s-]*[\w.-]*", before) is not None))


# Most texts hold no secret. A cheap look for a cue spares them the patterns.
_FINDERS: tuple[tuple[re.Pattern[str], Callable[[str], Iterator[_Span]]], ...] = (
    (re.compile(r"[\w.-]{15}"), _shapes),
    (re.compile("private key"), _private_keys),
    (re.compile("://|authorization|bearer"), _credentials),
    (re.compile("pass|pwd|secret|token|key|credential|_auth|mysql|mariadb|curl|login|identified"), _assignments),
)
