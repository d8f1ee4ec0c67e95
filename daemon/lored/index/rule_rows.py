"""What the index knows of who activated each rule."""

from datetime import datetime

from lored.index.rows import Rows
from lored.model.caller import Provenance


def is_vouched_for(rows: Rows, id_: str) -> bool:
    """Whether a memory is a rule that a person has written or approved."""
    query = "SELECT 1 FROM memories WHERE id = ? AND kind = 'rule' AND activated_in IS NULL"
    return rows.db.execute(query, (id_,)).fetchone() is not None


def session_of(origin: Provenance | None, time: datetime) -> str:
    """The key for limiting how many rules an agent adds per session: its host and session, or its host and the day."""
    return f"{origin and origin.host} {(origin and origin.session) or time.date()}"


def activated_in(rows: Rows, session: str) -> int:
    return int(rows.db.execute("SELECT count(*) FROM memories WHERE activated_in = ?", (session,)).fetchone()[0])
