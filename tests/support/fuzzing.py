"""Strategies that spoil a good sample, which gets further into a parser than random bytes do."""

import json

from hypothesis import settings
from hypothesis import strategies as st

from tests.support.shapes import places_in, with_part

_ODD_TEXTS = [
    *("", " ", "\n", "\0", "\ud83d", "\u2028", "\u200b", "\ufeff", "İß", "²", "٣", "*", "..", "~", "'", '"', "\\", "%"),
    *("-1", "1e999", "nan", "0001-01-01", "9999-12-31T23:59:59-23:59", "9999w", "::", "repo::a", "[", "!", "a" * 5_000),
    *("/no/such\0folder", "/no/such/\udcff", "/no/" + "such" * 100, "file://[", "<private>", "<!--", "{{"),
]
# None names a folder of this machine.
TEXTS = st.sampled_from(_ODD_TEXTS) | st.text(max_size=12).map(lambda text: text.lstrip("/"))
NUMBERS = st.sampled_from(
    [0, -1, 1, 2**31, 2**63, -(2**63) - 1, 10**30, 0.5, 1e-300, 1e300, float("inf"), float("nan")]
)
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=4,
)


@st.composite
def spoilt(draw, samples):
    """A JSON value with a few parts replaced, often by one of the same type, or taken out."""
    value = draw(samples)
    for _ in range(draw(st.integers(1, 3))):
        path, part = draw(st.sampled_from(list(places_in(value))[::-1]))
        if isinstance(part, str):
            alike = TEXTS | TEXTS.map(part.__add__)
        elif isinstance(part, dict) and part:
            alike = st.sampled_from([{name: its for name, its in part.items() if name != gone} for gone in part])
        else:
            alike = NUMBERS if isinstance(part, int | float) else VALUES
        value = with_part(value, path, draw(alike if draw(st.integers(0, 2)) else VALUES))
    return value


@st.composite
def spliced(draw, samples, pieces):
    """A text, or bytes, with a few stretches replaced by pieces of its grammar."""
    text = draw(samples)
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(pieces) + text[start + draw(st.sampled_from([0, 0, 1, 5, 50])) :]
    return text


def frames(samples):
    """The bytes of a spoilt value, or those of a good one, damaged."""

    def encoded(value):
        return json.dumps(value).encode()

    damage = st.binary(max_size=3) | st.sampled_from([b'"', b"\\", b"[", b"}", b"\\ud800", b"9" * 5_000])
    return st.integers(0, 4).flatmap(
        lambda n: spoilt(samples).map(encoded) if n else spliced(samples.map(encoded), damage)
    )


def joined(pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def fewer(divisor):
    """For a test whose examples are slow: a share of the profile's number."""
    return settings(max_examples=settings().max_examples // divisor)
