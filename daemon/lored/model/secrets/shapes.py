"""Finds secrets by their shape: tokens with a vendor's prefix, and private keys."""

import functools
import re
from collections.abc import Iterator

from lored.model.secrets.common import LONGEST_REMEMBERED, SecretSpan
from lored.model.secrets.values import looks_generated

_SHAPES = {
    "github-token": r"gh[pousr]_[A-Za-z0-9]{20,}+|github_pat_\w{22,}+",
    "gitlab-token": r"gl(?:pat|ptt|rt|dt|cbt|oas|soat)-[\w-]{18,}+(?:\.[\w-]++)*+",
    "lore-token": r"lore_[0-9a-f]{48,}+",
    "anthropic-key": r"sk-ant-[\w-]{16,}+",
    "api-key": (
        r"(?:gsk_|xai-|pplx-|r8_|csk-|fw_)[A-Za-z0-9]{24,}+"
        # An id and its secret, joined by a dot. A capital is required, to rule out a hash with a file extension.
        r"|[0-9a-f]{32}\.(?=[a-z\d]{0,15}[A-Z])[A-Za-z0-9]{16}\b"
    ),
    "stripe-key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}+|whsec_[A-Za-z0-9+/=]{24,}+",
    "aws-key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "google-key": r"AIza[\w-]{30,}+|ya29\.[\w-]{20,}+(?:\.[\w-]++)*+|GOCSPX-[\w-]{20,}+|1//0[\w-]{40,}+",
    "azure-secret": r"[\w~.-]{3}\dQ~[\w~.-]{30,}+",
    "slack-token": r"(?:xox[abeoprs]|xapp)-[\w-]{10,}+|hooks\.slack\.com/(?:services|workflows|triggers)/[\w/]{20,}+",
    "discord-webhook": r"discord(?:app)?\.com/api/webhooks/\d++/[\w-]{20,}+",
    "discord-token": r"[MNO][A-Za-z0-9]{23,27}+\.[\w-]{6}\.[\w-]{27,}+",
    "teams-webhook": r"webhook\.office\.com/webhookb2/[\w@/-]{40,}+",
    "npm-token": r"npm_[A-Za-z0-9]{30,}+",
    "pypi-token": r"pypi-Ag[\w-]{30,}+",
    "huggingface-token": r"hf_[A-Za-z0-9]{30,}+",
    "sendgrid-key": r"SG\.[\w-]{16,}+\.[\w-]{16,}+",
    "telegram-token": r"(?:bot)?\d{8,10}:AA[\w-]{30,}+",
    "vendor-token": (
        r"(?:do[opr]_v1_|shp(?:at|ca|pa|ss)_|sbp_|dapi|lin_api_|ntn_|lk_(?:rw|ro|wo)_)[A-Za-z0-9]{24,}+"
        r"|(?:dckr_pat_|hv[sb]\.|sntry[su]_|glsa_|glc_|ATATT3|tskey-|sb_secret_|PMAK-|dp\.(?:pt|st)\.)[\w=+/-]{24,}+"
        r"|(?:pul-|lsv2_(?:pt|sk)_|nfp_|key-|re_[A-Za-z0-9]{8}_)(?=[A-Za-z]{0,30}\d)[A-Za-z0-9]{24,}+\w*+|figd_[\w-]{30,}+"
        r"|[0-9a-f]{32}-us\d{1,2}\b|SK[0-9a-f]{32}\b|[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{40,}+|fm2_[\w+/=,-]{40,}+"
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
# These prefixes also start ordinary names, such as `sk-learn-notes-2024`, so the rest has to look generated.
_SHORT_PREFIXES = (
    "sk[-_]|(?:rk|ak|key|api|secret|token|tok|pat)_|pat-(?:na|eu)1-|pat(?=\\w{14}\\.)|sq0(?:atp|csp)-|EAA(?=[A-Z\\d]{0,20}[a-z])|sl\\.|tvly-"
    "|nvapi-|pcsk_|pscale_(?:tkn|pw)_|xkeysib-|xsmtpsib-|NRAK-|rubygems_|AKCp|cmVmdGtu|sq[pua]_|CCIPAT_|bkua_|phx_|rnd_"
    "|napi_|ops_|ATBB|HRKU-|CFPAT-|fo1_|dp\\.(?:ct|sa)\\.|dt0c01\\.|jina_|GR1348941"
)
_SHORT_PREFIXED = re.compile(
    rf"(?:(?<![A-Za-z0-9_])|(?<=\\[nrt]))(?:{_SHORT_PREFIXES})(?=[\w.-]{{20}})(?P<rest>[\w-]++(?:\.[\w-]++)*+)",
    re.ASCII,
)
_KEY_BEGIN = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_BEGIN_OR_END = re.compile(r"-----(?:(END)|BEGIN) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{12}")
_KEY_LINES = re.compile(r"(?:(?:\s|\\[nr])*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): \S++))*+")

# Escapes in URLs, logged values and coloured output. They end in a letter or digit, which would hide the start of a
# token that follows, so they are blanked before the search.
_ESCAPE = re.compile(r"%[0-7][0-9A-Fa-f]|\\x[0-9a-f]{2}|\\u[0-9A-Fa-f]{4}|\[[\d;]{1,20}m")
# Tokens are searched for only within long runs of printable ASCII without spaces, of which ordinary text has few.
_LONG_RUN = re.compile(r"(?<![!-~])[!-~]{15,}+")
_PUTTY_KEY = re.compile(r"Private-Lines: \d++\s++(?P<lines>[A-Za-z0-9+/=]{16,}+(?:\s++[A-Za-z0-9+/=]{16,}+)*+)")


def secrets_by_shape(text: str) -> Iterator[SecretSpan]:
    for run in _LONG_RUN.finditer(text):
        find = _remembered_tokens_in if len(run[0]) <= LONGEST_REMEMBERED else _tokens_in
        for start, end, kind in find(run[0]):
            yield SecretSpan(run.start() + start, run.start() + end, kind)
    yield from _private_keys(text)


def _tokens_in(run: str) -> tuple[SecretSpan, ...]:
    word = _ESCAPE.sub(lambda escape: " " * len(escape[0]), run)
    spans = [SecretSpan(*match.span(), _SHAPE_KINDS[(match.lastindex or 1) - 1]) for match in _SHAPE.finditer(word)]
    for match in _SHORT_PREFIXED.finditer(word):
        has_long_part = any(len(part) >= 16 for part in re.split("[_.-]", match["rest"]))
        if looks_generated(match["rest"]) or (match[0].startswith("sk-") and has_long_part):
            spans.append(SecretSpan(*match.span(), "api-key"))
    return tuple(spans)


_remembered_tokens_in = functools.lru_cache(maxsize=4_000)(_tokens_in)


def _private_keys(text: str) -> Iterator[SecretSpan]:
    for putty in _PUTTY_KEY.finditer(text):
        yield SecretSpan(*putty.span("lines"), "private-key")
    for begin in _KEY_BEGIN.finditer(text):
        end = _KEY_BEGIN_OR_END.search(text, begin.end())
        # Require key material between BEGIN and END, since code that parses keys quotes both lines without any.
        if end and end[1] and _KEY_MATERIAL.search(text, begin.end(), end.start()):
            yield SecretSpan(begin.start(), end.end(), "private-key")
        elif (lines := _KEY_LINES.match(text, begin.end())) and lines[0]:
            # A truncated key has no END line. The BEGIN line alone, as in a lesson about key formats, is not a secret.
            yield SecretSpan(begin.start(), lines.end(), "private-key")
