"""What has been left out of sessions, or purged with them, so that it stays out. Only digests and times are kept."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from lored.model.entries import derive_id
from lored.runtime.state_database import StateDatabase

# A pause begins when a session's agent looks into a folder where Lore is off, or when a fork repeats a prompt that
# was left out. It ends with the user's next prompt.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS turns (id TEXT PRIMARY KEY, session TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS pauses (session TEXT, began REAL, ended REAL, PRIMARY KEY (session, began)) WITHOUT ROWID;
"""


class LeftOut:
    def __init__(self, state: Path) -> None:
        self._database = StateDatabase(state / "left-out.db", _SCHEMA)

    def close(self) -> None:
        self._database.close()

    def note_turns(self, session: str, ids: Iterable[str]) -> None:
        rows = [(_digest(id_), _digest(session)) for id_ in ids]
        with self._database.transaction() as db:
            db.executemany("INSERT OR IGNORE INTO turns VALUES (?, ?)", rows)

    def copies_among(self, session: str, ids: Iterable[str]) -> set[str]:
        """Which of these turns were left out of another session, and have come back because this one is its fork."""
        by_digest = {_digest(id_): id_ for id_ in ids}
        query = "SELECT id FROM turns WHERE id IN (SELECT value FROM json_each(?)) AND session != ?"
        with self._database.transaction() as db:
            rows = db.execute(query, (msgspec.json.encode(list(by_digest)).decode(), _digest(session)))
            return {by_digest[digest] for (digest,) in rows}

    def pauses(self, session: str, beginnings: Iterable[float], prompts: Sequence[float]) -> list[tuple[float, float]]:
        """Start a pause at each of `beginnings`, end each at the next prompt, and return all the session's pauses."""
        session = _digest(session)
        with self._database.transaction() as db:
            stored = dict(db.execute("SELECT began, ended FROM pauses WHERE session = ?", (session,)))
            pauses = dict.fromkeys(beginnings, math.inf) | stored
            for began, ended in pauses.items():
                pauses[began] = min([ended, *(prompt for prompt in prompts if prompt > began)])
            if pauses != stored:
                db.executemany("REPLACE INTO pauses VALUES (?, ?, ?)", [(session, *pause) for pause in pauses.items()])
        return list(pauses.items())


def _digest(text: str) -> str:
    return derive_id(ascii(text), digits=16)
