"""Saving this device's edits of memories that another has taken off sync, before they shrink to stubs."""

from collections.abc import Iterable

from lored.model.entries import PURGE, WITHHELD
from lored.model.stores import DEVICE, PERSONAL
from lored.writer.writer import Draft


def rescue(records: Iterable[str], draft: Draft) -> None:
    for record in records:
        entries = draft.rows.entries(PERSONAL, record)
        purges = [entry.body for entry in entries if entry.type == PURGE]
        if purges and all(its.get("moved") for its in purges):
            kept = {id_ for its in purges for id_ in its.get("entries", ())}
            kept |= {entry.id for entry in draft.history(DEVICE, record).entries}
            unsent = draft.rows.history(PERSONAL, record).unerased_ids - kept
            draft.adopt(DEVICE, record, [its for its in entries if its.id in unsent and its.type != WITHHELD])
