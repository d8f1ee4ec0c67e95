"""Reading a host's SQLite database while the host writes to it."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from lored.hosts.history.turns import stamp_of


@contextlib.contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Its errors become `OSError`, so that they are never taken for damage to Lore's own index."""
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=5)) as db:
            db.text_factory = lambda raw: raw.decode(errors="replace")
            db.execute("BEGIN")
            yield db
    except sqlite3.Error as error:
        raise OSError(f"it cannot be read as the host's database ({error})") from None


def database_stamp(path: Path) -> tuple[int, int] | None:
    """A change goes to the log first. An empty log is what a reader leaves."""
    if (stamp := stamp_of(path)) is None:
        return None
    log = stamp_of(path.with_name(f"{path.name}-wal"))
    return (stamp[0] + log[0], max(stamp[1], log[1])) if log and log[0] else stamp
