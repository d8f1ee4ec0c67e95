"""Adding to a memory what its own entries do not hold: its reported outcomes, and its last staleness check."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from lored.index.database import as_json
from lored.index.rows import Rows
from lored.model.details import RULE
from lored.model.memories import Memory, body_checksum
from lored.model.outcomes import NO_OUTCOMES, OUTCOME, outcomes_of
from lored.model.stores import OWN_STORES

NO_LONGER_IN_FILE = "no longer says so"


class StalenessCheck(NamedTuple):
    """The result of comparing a memory with its repository. See the table `checks` in `schema.sql`."""

    basis: str
    stale: tuple[str, ...]
    landed: bool


def with_outcomes_and_check(rows: Rows, memory: Memory) -> Memory:
    outcomes = NO_OUTCOMES
    if has_outcomes(rows, memory.record):
        entries = (entry for store in OWN_STORES for entry in rows.history(store, memory.record).of_type(OUTCOME))
        outcomes = outcomes_of(entries, memory.store, body_checksum(memory))
    memory = replace(memory, outcomes=outcomes, stale=(), landed=False)
    for basis, stale, landed in rows.db.execute("SELECT basis, stale, landed FROM checks WHERE id = ?", (memory.id,)):
        reasons = tuple(msgspec.json.decode(stale)) if basis == memory.staleness_basis else ()
        memory = replace(memory, stale=reasons, landed=bool(landed))
    if memory.kind == RULE:
        # While the file says so in any worktree, the mark would be false there.
        query = "SELECT file FROM copies WHERE id = ? GROUP BY file HAVING min(fate IN ('changed', 'gone'))"
        reasons = tuple(f"{file} {NO_LONGER_IN_FILE}" for (file,) in rows.db.execute(query, (memory.id,)))
        memory = replace(memory, stale=reasons + memory.stale)
    return memory


def has_outcomes(rows: Rows, record: str) -> bool:
    return rows.db.execute("SELECT 1 FROM judged WHERE record = ?", (record,)).fetchone() is not None


def changed_checks(rows: Rows, repository: str, checks: Mapping[str, StalenessCheck]) -> list[str]:
    """The ids of the memories whose check differs from the stored one."""
    stored = rows.db.execute("SELECT id, basis, stale, landed FROM checks WHERE repository = ?", (repository,))
    old = {
        id_: StalenessCheck(basis, tuple(msgspec.json.decode(stale)), bool(landed))
        for id_, basis, stale, landed in stored
    }
    return [id_ for id_ in old.keys() | checks.keys() if old.get(id_) != checks.get(id_)]


def note_check(rows: Rows, repository: str, id_: str, check: StalenessCheck | None) -> None:
    rows.db.execute("DELETE FROM checks WHERE id = ?", (id_,))
    if check:
        values = (id_, repository, check.basis, as_json(check.stale), check.landed)
        rows.db.execute("INSERT INTO checks VALUES (?, ?, ?, ?, ?)", values)
