"""Noticing that a host's transcripts have stopped yielding turns, as they do when an update changes their format."""

import os
from collections import Counter
from collections.abc import Iterator

# A host is silent once this many prompts, or this many rows that were not understood, have come without any turn.
_PROMPTS = 5
_SKIPPED_ROWS = 25


class Silences:
    """Counts the signs of conversation since each host's last turn. A restart begins the count again."""

    def __init__(self) -> None:
        self._prompts: Counter[str] = Counter()
        self._skipped_rows: Counter[str] = Counter()
        self._last_transcript: dict[str, str] = {}

    def note_prompt(self, host: str, transcript: str | None) -> None:
        """Count a prompt that a hook has seen. A session that keeps no transcript is no sign of a fault."""
        if transcript and os.path.isfile(transcript):
            self._prompts[host] += 1
            self._last_transcript[host] = transcript

    def note_reading(self, host: str, transcript: str, *, turns: int, skipped_rows: int) -> None:
        if turns:
            del self._prompts[host], self._skipped_rows[host]
        elif skipped_rows:
            self._skipped_rows[host] += skipped_rows
            self._last_transcript[host] = transcript

    def problems(self, hosts: list[str]) -> Iterator[str]:
        for host in hosts:
            if self._prompts[host] >= _PROMPTS or self._skipped_rows[host] >= _SKIPPED_ROWS:
                yield (
                    f"The transcripts of {host} have stopped yielding turns, so Lore learns nothing from its sessions. "
                    f"An update of {host} may have changed their format or place; the last was "
                    f"{self._last_transcript[host]}. Upgrade Lore, and then run `lorectl import {host}`."
                )
