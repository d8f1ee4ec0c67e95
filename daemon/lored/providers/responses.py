"""The outcome of one call to a model, in terms that all providers share."""

import re
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Literal

from msgspec import Struct

from lored.model.decoding import decode_json
from lored.model.errors import LoreError

Kind = Literal[
    "answered",
    # The fault of one prompt, or of its reply.
    "not_json",
    "refused",
    # The provider would not take the request, because of its text or for a reason that concerns the whole account.
    "rejected",
    # The reply did not fit the limit on output, or the prompt did not fit the model's context.
    "truncated",
    "too_long",
    # Faults that may be over in a moment.
    "throttled",
    "failing",
    "timed_out",
    "unreachable",
    # Faults that every prompt would meet.
    "limit_reached",
    "unauthorised",
    "unknown_model",
    "broken",
]

_LIMIT = re.compile(
    r"\blimit (?:has been |was |is )?(?:reached|exceeded)|(?:hit|reached|exceeded) (?:your|the)\b[^.]{0,40}\blimit"
    r"|\busage limit|out of (?:extra )?(?:usage|credits)|quota (?:exceeded|exhausted)",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient.(?:quota|balance)|credit balance|arrearage|\busage.limit", re.IGNORECASE)
_NO_KEY = re.compile(r"api.key.(?:not.valid|invalid|expired)|invalid.api.key|not logged in|run /login", re.IGNORECASE)
_NO_MODEL = re.compile(
    r"(?:unknown|invalid|unsupported).model|model.not.(?:found|exist)|model\b.{0,60}(?:not exist|is not supported)",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context.(?:length|size|window)|(?:prompt|input) is too long|input (?:length|token count)", re.IGNORECASE
)
# Gemini words all its quotas alike, and names a short delay even when the day's is used up.
_DAILY_QUOTA = re.compile(r"quotaId\W+\w+PerDay")
_NO_CONNECTION = re.compile(r"(?:unable|failed) to connect|connection (?:refused|failed)|error sending", re.IGNORECASE)
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_NOTICE_CHARACTERS = 400
_LONGEST_WAIT_SECONDS = 7 * 86_400


class Usage(Struct, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


UNBILLED = Usage()


class Response(Struct, frozen=True):
    kind: Kind
    # The provider's message, if the call failed.
    detail: str = ""
    # None if the call may have been billed, and the amount is unknown.
    usage: Usage | None = None
    retry_after: float | None = None
    value: object | None = None


def of_reply(text: str, usage: Usage | None) -> Response:
    # Local reasoning models put their thoughts first.
    conclusion = text.partition("</think>")[2] or text
    for candidate in (text, conclusion, *_FENCED.findall(conclusion)):
        try:
            return Response("answered", usage=usage, value=decode_json(candidate.strip().encode(errors="replace")))
        except LoreError:
            continue
    # Only a short text without JSON counts as a notice of a limit, since a model's reply may mention limits too.
    if len(text) <= _NOTICE_CHARACTERS and "{" not in text and (_LIMIT.search(text) or _NO_CREDIT.search(text)):
        return Response("limit_reached", text, usage)
    return Response("not_json", usage=usage)


def of_error(status: int | None, message: str, retry_after: float | None = None) -> Response:
    """Classify an error by its HTTP status and its message. Only an unknown error without a status may be billed."""
    if _DAILY_QUOTA.search(message):
        return Response("limit_reached", message[:4_000], UNBILLED)
    kind = _kind_of(status, message)
    return Response(kind, message[:4_000], None if status is None and kind == "failing" else UNBILLED, retry_after)


def _kind_of(status: int | None, message: str) -> Kind:
    if status == 402 or _NO_CREDIT.search(message) or (status is None and _LIMIT.search(message)):
        return "limit_reached"
    # OpenRouter's moderation answers 403 to one text.
    if status == 403 and "flagged" in message:
        return "rejected"
    if status in (401, 403) or _NO_KEY.search(message):
        return "unauthorised"
    if status == 429:
        return "throttled"
    if status == 413 or _TOO_LONG.search(message):
        return "too_long"
    if status in (404, 405) or _NO_MODEL.search(message):
        return "unknown_model"
    if status is None:
        return "unreachable" if _NO_CONNECTION.search(message) else "failing"
    if status in (400, 422):
        return "rejected"
    return "failing" if status in (408, 409) or status >= 500 else "broken"


def seconds_to_wait(retry_after: str | None, now: float) -> float | None:
    """Parse a `Retry-After` header, which holds either seconds or a date."""
    if not retry_after:
        return None
    if re.fullmatch(r"\d+(?:\.\d+)?", retry_after.strip()):
        seconds = float(retry_after)
    else:
        try:
            date = parsedate_to_datetime(retry_after)
        except (ValueError, OverflowError):
            return None
        seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
    return min(max(seconds, 0), _LONGEST_WAIT_SECONDS)
