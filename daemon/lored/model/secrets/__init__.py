"""Finding and masking secrets.

A secret is recognised by its shape or by the text around it. Looking random is never enough, because lessons are full
of commit hashes, UUIDs and digests. Every pattern is bounded or possessive, so the cost is linear in the text.

| Module | Finds a secret by |
|---|---|
| `shapes` | A vendor's prefix, or a private key's BEGIN line |
| `assignments`, `prose` | A name before it, in a setting or in a sentence. `names` says which names count. |
| `commands` | The program and the option that it is given to |
| `formats` | Its place in an address, a header, a statement or a call |
| `layouts` | A line above it, such as a table's heading |

They all use `values` to decide whether a candidate is a placeholder, code, a word or something generated.
In this package, a "mark" is the `[masked:KIND]` that replaces a secret.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lored.model.secrets.assignments import assigned_secret
from lored.model.secrets.commands import secrets_in_commands
from lored.model.secrets.common import SecretSpan, Subject
from lored.model.secrets.formats import secrets_in_formats
from lored.model.secrets.layouts import TableScanner, secret_in_next_cell, secrets_in_manifests
from lored.model.secrets.names import Holds, names_in
from lored.model.secrets.prose import secret_in_sentence
from lored.model.secrets.shapes import secrets_by_shape

_MARK = re.compile(r"\[masked:[a-z-]+\]")
_MASKED_VALUE = re.compile(r"""["']? ?[:=] ?["']?\[masked:""")
# How many times `mask` may search a text. Only a contrived text needs more than two rounds.
_MAX_ROUNDS = 6
# A text of one word or path is checked only by shape: the other finders need a space or a sign before the secret.
_ONE_WORD = re.compile(r"[A-Za-z0-9_./-]*+")


class Masked(NamedTuple):
    text: str
    # The kind of each secret that was masked.
    kinds: list[str]


def mask(text: str, *, keep_lines: bool = False) -> Masked:
    """Replace each secret with `[masked:KIND]`. Masking the result again changes nothing.

    With `keep_lines`, the newlines within a secret are kept, so that line numbers do not change.
    """
    kinds: list[str] = []
    # Masking one secret changes the context of the text beside it, which can reveal another secret.
    for _ in range(_MAX_ROUNDS):
        if not (spans := _new_secrets(text)):
            break
        pieces = []
        position = 0
        for start, end, kind in spans:
            if start >= position:
                pieces += [text[position:start], f"[masked:{kind}]"]
                if keep_lines:
                    pieces.append("\n" * text.count("\n", start, end))
                kinds.append(kind)
            position = max(position, end)
        text = "".join(pieces) + text[position:]
    return Masked(text, kinds)


def _new_secrets(text: str) -> list[SecretSpan]:
    """Return the spans of the secrets that are not yet masked, sorted by their start."""
    # Shapes come first: of two spans with the same start `mask` uses the first, and a shape gives the most exact kind.
    spans = sorted([*secrets_by_shape(text), *_secrets_by_context(text)], key=lambda span: span.start)
    if not spans or "[masked:" not in text:
        return spans
    # A mark can look like a secret, or like `user:password`. Drop a span that starts in a mark, and extend a span that
    # ends in one to the mark's end.
    mark_ends = {position: mark.end() for mark in _MARK.finditer(text) for position in range(*mark.span())}
    return [
        SecretSpan(start, mark_ends.get(end - 1, end), kind) for start, end, kind in spans if start not in mark_ends
    ]


def _secrets_by_context(text: str) -> Iterator[SecretSpan]:
    if _ONE_WORD.fullmatch(text):
        return
    subject = Subject(text)
    yield from _secrets_by_name(subject)
    yield from secrets_in_commands(subject)
    yield from secrets_in_formats(subject)
    yield from secrets_in_manifests(subject)


def _secrets_by_name(subject: Subject) -> Iterator[SecretSpan]:
    tables = TableScanner(subject)
    masked_to = 0
    for name in names_in(subject):
        if name.start < masked_to or _MASKED_VALUE.match(subject.text, name.end):
            continue
        # In a sentence or a table cell, only a password can be a plain word. So for any other name, those searches
        # are skipped unless something nearby looks generated.
        is_likely = name.holds is Holds.PASSWORD or subject.is_near_mixed_run(name.start)
        if not is_likely and name.holds is Holds.DOUBTFUL:
            continue
        span = assigned_secret(subject, name)
        if not span and is_likely:
            span = secret_in_sentence(subject, name) or secret_in_next_cell(subject, name)
        if span:
            masked_to = span.end
            yield span
        yield from tables.secrets_under(name)
