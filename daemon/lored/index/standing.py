"""Adding to a memory what its own entries do not hold: its reported outcomes, and its last staleness check."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from lored.index.database import as_json
from lored.index.rows import Rows
from lored.model.memories import Memory, digest_of
from lored.model.outcomes import NO_OUTCOMES, outcomes_of
from lored.model.stores import OWN_STORES


class Check(NamedTuple):
    """The result of comparing a memory with its repository. See the table `checks` in `schema.sql`."""

    basis: str
    stale: tuple[str, ...]
    landed: bool


def with_outcomes_and_check(rows: Rows, memory: Memory) -> Memory:
    outcomes = NO_OUTCOMES
    if is_judged(rows, memory.record):
        entries = (entry for store in OWN_STORES for entry in rows.history(store, memory.record).whole)
        outcomes = outcomes_of(entries, memory.store, digest_of(memory))
    memory = replace(memory, outcomes=outcomes, stale=(), landed=False)
    for basis, stale, landed in rows.db.execute("SELECT basis, stale, landed FROM checks WHERE id = ?", (memory.id,)):
        reasons = tuple(msgspec.json.decode(stale)) if basis == memory.basis else ()
        memory = replace(memory, stale=reasons, landed=bool(landed))
    return memory


def is_judged(rows: Rows, record: str) -> bool:
    return rows.db.execute("SELECT 1 FROM judged WHERE record = ?", (record,)).fetchone() is not None


def changed_checks(rows: Rows, repository: str, checks: Mapping[str, Check]) -> list[str]:
    """The ids of the memories whose check differs from the stored one."""
    stored = rows.db.execute("SELECT id, basis, stale, landed FROM checks WHERE repository = ?", (repository,))
    old = {id_: Check(basis, tuple(msgspec.json.decode(stale)), bool(landed)) for id_, basis, stale, landed in stored}
    return [id_ for id_ in old.keys() | checks.keys() if old.get(id_) != checks.get(id_)]


def note_check(rows: Rows, repository: str, id_: str, check: Check | None) -> None:
    rows.db.execute("DELETE FROM checks WHERE id = ?", (id_,))
    if check:
        values = (id_, repository, check.basis, as_json(check.stale), check.landed)
        rows.db.execute("INSERT INTO checks VALUES (?, ?, ?, ?, ?)", values)
