"""Finding and masking secrets.

A secret is known by its shape or by its position. Randomness alone never counts, since commit hashes, UUIDs and
digests are what lessons are made of. Every pattern is bounded or possessive, so the cost stays linear in the text.
"""

import re
from typing import NamedTuple

from lored.model.secrets.positions import by_position
from lored.model.secrets.shapes import Span, by_shape

_MARK = re.compile(r"\[masked:[a-z-]+\]")
# Only a text made for the purpose needs more than two.
_MOST_ROUNDS = 6


class Masked(NamedTuple):
    text: str
    # One for each secret, in order.
    kinds: list[str]


def mask(text: str, *, keep_lines: bool = False) -> Masked:
    """Replace each secret with `[masked:KIND]`. Masking the result again changes nothing."""
    kinds: list[str] = []
    # A mark changes what stands next to its neighbours, which can bring another secret to light.
    for _ in range(_MOST_ROUNDS):
        if not (spans := _spans(text)):
            break
        pieces, position = [], 0
        for start, end, kind in spans:
            if start >= position:
                pieces += [text[position:start], f"[masked:{kind}]", "\n" * text.count("\n", start, end) * keep_lines]
                kinds.append(kind)
            position = max(position, end)
        text = "".join(pieces) + text[position:]
    return Masked(text, kinds)


def _spans(text: str) -> list[Span]:
    spans = sorted([*by_shape(text), *by_position(text)], key=lambda span: span[0])
    if not spans or "[masked:" not in text:
        return spans
    # A mark is not a secret, nor is its colon the one in `user:password`.
    mark_ends = {at: found.end() for found in _MARK.finditer(text) for at in range(*found.span())}
    return [(start, mark_ends.get(end - 1, end), kind) for start, end, kind in spans if start not in mark_ends]
