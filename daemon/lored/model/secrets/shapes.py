"""Secrets that are known by their shape: a vendor's prefix, or a key's armour."""

import re
from collections.abc import Iterator

Span = tuple[int, int, str]

_SHAPES = {
    "github-token": r"gh[pousr]_[A-Za-z0-9]{20,}+|github_pat_\w{22,}+",
    "gitlab-token": r"gl(?:pat|ptt|rt|dt|cbt|oas|soat)-[\w-]{18,}+(?:\.[\w-]++)*+",
    "lore-token": r"lore_[0-9a-f]{48,}+",
    "anthropic-key": r"sk-ant-[\w-]{16,}+",
    # The look ahead keeps out names made of words, such as `sk-learn-notes-2024`.
    "api-key": (
        r"sk-(?=[\w-]{0,60}?(?:[A-Za-z0-9]{16}|[a-z][A-Z]|[A-Za-z]\d+[A-Za-z]+\d))[\w-]{20,}+(?:\.[\w-]{6,}+)*+"
        r"|(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{30,}+"
    ),
    "stripe-key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}+|whsec_[A-Za-z0-9+/=]{24,}+",
    "aws-key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "google-key": r"AIza[\w-]{30,}+|ya29\.[\w-]{20,}+(?:\.[\w-]++)*+|GOCSPX-[\w-]{20,}+",
    "slack-token": r"(?:xox[abeoprs]|xapp)-[\w-]{10,}+|hooks\.slack\.com/(?:services|workflows)/[\w/]{20,}+",
    "discord-webhook": r"discord(?:app)?\.com/api/webhooks/\d++/[\w-]{20,}+",
    "npm-token": r"npm_[A-Za-z0-9]{30,}+",
    "pypi-token": r"pypi-Ag[\w-]{30,}+",
    "huggingface-token": r"hf_[A-Za-z0-9]{30,}+",
    "sendgrid-key": r"SG\.[\w-]{16,}+\.[\w-]{16,}+",
    "telegram-token": r"(?:bot)?\d{8,10}:AA[\w-]{30,}+",
    "vendor-token": (
        r"(?:do[opr]_v1_|shp(?:at|ca|pa|ss)_|sbp_|dapi|lin_api_|ntn_|lk_(?:rw|ro|wo)_)[A-Za-z0-9]{24,}+"
        r"|(?:dckr_pat_|hv[sb]\.|sntry[su]_|glsa_|glc_|ATATT3|tskey-|sb_secret_|PMAK-|dp\.(?:pt|st)\.)[\w=+/-]{24,}+"
        r"|(?:pul-|lsv2_(?:pt|sk)_|nfp_|key-|re_[A-Za-z0-9]{8}_)(?=[A-Za-z]{0,30}\d)[A-Za-z0-9]{24,}+\w*+|figd_[\w-]{30,}+"
        r"|AGE-SECRET-KEY-1[A-Z0-9]{50,}+"
    ),
    # A private key's first line in base64, as in a kubeconfig.
    "private-key": r"LS0tLS1CRUdJTi(?:BSU0Eg|BFQyBQ|BQUklW|BPUEVO)[A-Za-z0-9+/=]{20,}+",
    "jwt": r"(?<![_-])eyJ[\w-]{8,}+\.eyJ[\w-]{6,}+\.[\w-]*+",
}
_SHAPE_KINDS = list(_SHAPES)
# A token may follow an escaped newline, as it does in a JSON string.
_SHAPE = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?:" + "|".join(f"({shape})" for shape in _SHAPES.values()) + ")", re.ASCII
)
_ARMOUR = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_ARMOUR_END = re.compile(r"-----(?:(END)|BEGIN) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINES = re.compile(r"(?:(?:\s|\\[nr])*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): \S++))*+")

# It may also follow one of these, in an address, a logged value or coloured output. Their ends are no part of a word.
_ESCAPE = re.compile(r"%[0-7][0-9A-Fa-f]|\\x[0-9a-f]{2}|\\u[0-9A-Fa-f]{4}|\[[\d;]{1,20}m")
_LONG_RUN = re.compile(r"[\w.-]{15}")


def by_shape(text: str) -> Iterator[Span]:
    if _LONG_RUN.search(text):
        for found in _SHAPE.finditer(_ESCAPE.sub(lambda escape: " " * len(escape[0]), text)):
            yield *found.span(), _SHAPE_KINDS[(found.lastindex or 1) - 1]
    for begin in _ARMOUR.finditer(text):
        end = _ARMOUR_END.search(text, begin.end())
        if end and end[1]:
            yield begin.start(), end.end(), "private-key"
        elif (lines := _KEY_LINES.match(text, begin.end())) and lines[0]:
            # The key was cut short. Its first line alone, as in a lesson about key formats, is no secret.
            yield begin.start(), lines.end(), "private-key"
