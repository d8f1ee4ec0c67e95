"""What the finders of secrets share: the text that they search, and the span that they report."""

import bisect
import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

PASSWORD = "password"
SECRET = "secret"
# Paths, names and lines of errors come again and again, so the result for a text of up to this length is remembered.
LONGEST_REMEMBERED = 300

_ASCII_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")
# How much of a line a finder reads on either side of a position. The bound keeps very long lines cheap.
_CONTEXT_CHARACTERS = 200
# A run of six or more characters that is not a plain word: it has a digit, a symbol or mixed case.
_MIXED_RUN = re.compile(r"""(?<![^\s"'])(?=[^\s"']{6})[^\s"']*?(?:[\d!@#$%^&*+~]|[a-z][A-Z]|[A-Z]{2}[a-z])[^\s"']*+""")


class SecretSpan(NamedTuple):
    start: int
    end: int
    kind: str


class Subject:
    """A text that is being searched for secrets, with a lower-case copy."""

    def __init__(self, text: str) -> None:
        self.text = text
        # Offsets must match in `text` and `lowered`. Where Unicode lower-casing changes the length, lower only ASCII.
        self.lowered = text.lower()
        if len(self.lowered) != len(text):
            self.lowered = text.translate(_ASCII_LOWER)

    def positions_of(self, cues: Iterable[str]) -> list[int]:
        """Return the sorted positions at which any of the lower-case strings `cues` starts.

        Most text holds no secret, and looking for a plain string is many times quicker than trying a pattern.
        """
        positions = set()
        for cue in filter(self.lowered.__contains__, cues):
            position = self.lowered.find(cue)
            while position >= 0:
                positions.add(position)
                position = self.lowered.find(cue, position + len(cue))
        return sorted(positions)

    def is_near_mixed_run(self, position: int) -> bool:
        """Whether the text near `position` has anything that could be a generated secret."""
        index = bisect.bisect(self._mixed_runs, position - _CONTEXT_CHARACTERS, key=re.Match.end)
        return index < len(self._mixed_runs) and self._mixed_runs[index].start() < position + 2 * _CONTEXT_CHARACTERS

    @functools.cached_property
    def _mixed_runs(self) -> list[re.Match[str]]:
        return list(_MIXED_RUN.finditer(self.text))

    def line_before(self, position: int) -> str:
        return self.text[max(position - _CONTEXT_CHARACTERS, 0) : position].rpartition("\n")[2]

    def line_after(self, position: int) -> str:
        return self.text[position : position + _CONTEXT_CHARACTERS].partition("\n")[0]
