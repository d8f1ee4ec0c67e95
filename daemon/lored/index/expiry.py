"""Marking expired rows as such, so that queries pass over them by an index instead of one by one.

The mark only saves time: every read still compares a row's expiry with the current time. If the clock goes back, the
row is marked as active again.
"""

import sqlite3

_BATCH = 100
# Each old status, the new one, and when the change applies.
_TRANSITIONS = (("active", "expired", "expires <= ?"), ("expired", "active", "expires > ?"))


def sweep(db: sqlite3.Connection, now: float) -> bool:
    """Correct the status of one batch of rows. Returns whether any needed it."""
    for before, after, condition in _TRANSITIONS:
        query = f"SELECT n FROM memories INDEXED BY memories_expiring WHERE status = ? AND {condition} LIMIT {_BATCH}"
        if numbers := db.execute(query, (before, now)).fetchall():
            with db:
                db.executemany(f"UPDATE memories SET status = '{after}' WHERE n = ?", numbers)
                db.executemany("REPLACE INTO changes (n) VALUES (?)", numbers)
            return True
    return False
