"""Reads the data files in `corpus/`."""

from pathlib import Path
from typing import Literal, TypeVar

import msgspec

T = TypeVar("T")
# Lore's rules and thresholds were chosen on the tuning part of a corpus, without looking at the held-out part.
Part = Literal["held-out", "tuning"]


def read_corpus(name: str, line_type: type[T]) -> list[T]:
    path = Path(__file__).with_name("corpus") / f"{name}.jsonl"
    return msgspec.json.Decoder(line_type).decode_lines(path.read_bytes())
