"""Marking expired rows as such, so that queries pass over them by an index instead of one by one.

This only saves time. Every read still compares the expiry with its own moment, and a clock that goes back undoes it.
"""

import sqlite3

_AT_ONCE = 100
_DUE = (("active", "expired", "expires <= ?"), ("expired", "active", "expires > ?"))


def sweep(db: sqlite3.Connection, now: float) -> bool:
    """Mark a few. Returns whether there were any."""
    for before, after, condition in _DUE:
        query = f"SELECT n FROM memories INDEXED BY memories_expiring WHERE status = ? AND {condition} LIMIT {_AT_ONCE}"
        if due := db.execute(query, (before, now)).fetchall():
            with db:
                db.executemany(f"UPDATE memories SET status = '{after}' WHERE n = ?", due)
                db.executemany("REPLACE INTO changes (n) VALUES (?)", due)
            return True
    return False
