"""Why a file of a store must not be committed."""

from lore_client import files
from lored.model import screen
from lored.model.hidden import strip_hidden
from lored.model.secrets import mask
from lored.store import layout

# Cached verdicts on files are dropped when this changes. Raise the first number with any change to this module.
VERSION = f"2 {screen.VERSION}"

PRIVATE = (
    "it holds a <private> span, so this version stays on this device, and other devices keep the last one without it; "
    "to sync the rest, move the span to a document in stores/device/raw"
)
PRIVATE_IN_GIT = (
    "it holds a <private> span, and so does a version that git already has; to erase that, move the file to "
    "stores/device/raw, and give its old path to `lorectl purge --document`"
)


def fault_in(path: str, data: bytes, *, team: bool, is_committed: bool) -> str | None:
    text, kind = text_of(data), "team" if team else "personal"
    if path == layout.MANIFEST and getattr(layout.manifest_in(data), "kind", None) != kind:
        return f'it must be JSON such as {{"kind": "{kind}"}}; mend it'
    if "\0" in text:
        return "it is not text, and cannot be screened"
    # A version that git already has is not checked for secrets again, even if the screen has become stricter.
    if not is_committed and (secret := _first_secret(path, text)):
        return secret
    # A team store also holds back a file with anything that only looks like a `<private>` tag.
    if hides_text(data) or (team and screen.has_private_tag(text)):
        return PRIVATE
    return None


def _first_secret(path: str, text: str) -> str | None:
    whole = f"{path}\n{text}"
    masked = mask(whole)
    if not masked.kinds:
        return None
    secret = "a secret" if masked.kinds[0] == "secret" else f"a secret ({masked.kinds[0]})"
    # Masking changes nothing before the first secret, and the path is line 0.
    pairs = zip(whole.split("\n"), masked.text.split("\n"), strict=False)
    line = next(number for number, (before, after) in enumerate(pairs) if before != after)
    return f"it holds {secret} on line {line}; take that out" if line else f"its name holds {secret}; rename it"


def hides_text(data: bytes) -> bool:
    """Whether a file has a private span. A tag such as `<privateKey>`, or one in backticks, does not start one."""
    text = text_of(data)
    return "<" in text and bool(screen.private_spans(strip_hidden(text)))


def text_of(data: bytes) -> str:
    """Decode a file. An unknown encoding is read as Latin-1, so that at least what is ASCII can still be screened."""
    try:
        return files.decode(data).text
    except files.NotText:
        return data.decode("latin-1")
