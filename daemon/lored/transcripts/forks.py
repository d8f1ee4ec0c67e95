"""Following a purged session's turns into its forks.

Some hosts start a fork's transcript with a copy of the original's turns, under the same ids. Nothing says which of the
two sessions is the original.
"""

import contextlib
from collections.abc import Collection, Iterable
from pathlib import Path

from lored.hosts import HISTORIES
from lored.model.passages import Passage
from lored.store.sessions import SessionFiles
from lored.transcripts.left_out import LeftOut


def sharing_turns(files: SessionFiles, names: Collection[str], candidates: Iterable[str]) -> list[str]:
    """Return those of the candidate files that have a turn of one of the named files."""
    ids = {turn.turn_id for name in names for turn in _turns_that_forks_copy(files, name)}
    if not ids:
        return []
    return [name for name in candidates if any(turn.turn_id in ids for turn in _turns_that_forks_copy(files, name))]


def keep_out_of_forks(files: SessionFiles, names: Iterable[str], state: Path) -> None:
    """Note these files' turns as left out, so that a fork which is read later does not bring them back."""
    with contextlib.closing(LeftOut(state)) as left_out:
        for name in names:
            if turns := _turns_that_forks_copy(files, name):
                left_out.note_turns(turns[0].session, [turn.turn_id for turn in turns])


def _turns_that_forks_copy(files: SessionFiles, name: str) -> list[Passage]:
    try:
        return [turn for turn in files.read(name) if turn and _forks_keep_ids(turn.host)]
    except FileNotFoundError:
        return []


def _forks_keep_ids(host: str | None) -> bool:
    return host is not None and host in HISTORIES and HISTORIES[host].forks_keep_ids
