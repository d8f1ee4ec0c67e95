"""What sharing leaves for a person: proposals, concurrent changes, and documents that could not be merged."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from lored.index.rows import Rows, Selection
from lored.model.entries import derive_id
from lored.model.memories import Change, Memory, changes_in, rival_of
from lored.model.screen import stripped
from lored.model.waiting import Waiting
from lored.store import layout


class AboutMemory(NamedTuple):
    item: Waiting
    memory: Memory
    rival: Change | None


class AboutFile(NamedTuple):
    item: Waiting
    copy: Path
    original: Path


def memories_waiting(rows: Rows, selection: Selection) -> Iterator[AboutMemory]:
    for row in rows.select(replace(selection, statuses=None, waiting=True)):
        memory = row.memory()
        history, source = rows.history(memory.store, memory.record), f"{memory.store}:{memory.address}"
        # A verdict is on what was shown, so the id changes with it.
        id_ = derive_id(memory.id, *memory.proposals, *history.heads(), digits=20)
        if memory.proposals:
            proposed = [(entry, change) for entry, change in changes_in(history) if entry.id in memory.proposals]
            reasons = [
                f"{(entry.caller and entry.caller.user) or 'Someone'} proposes {_told(its)}." for entry, its in proposed
            ]
            yield AboutMemory(Waiting(id_, "proposal", memory.title, reasons, source), memory, None)
        else:
            rival = rival_of(memory, history)
            reasons = [f"It was changed twice at once. To approve keeps it as it is; to reject takes {_told(rival)}."]
            yield AboutMemory(Waiting(id_, "conflict", memory.text, reasons, source), memory, rival)


def _told(change: Change) -> str:
    parts = [f'the text "{change.text}"'] * (change.text is not UNSET)
    parts += [f"the status {change.status.state}"] if change.status is not UNSET else []
    parts += [f"the tags {' '.join(('+' if kept else '-') + tag for tag, kept in change.tags.items())}"] * bool(
        change.tags
    )
    others = {name: getattr(change, name) for name in ("title", "kind", "paths", "audience", "expiry")}
    return ", ".join(parts + [f"the {name} {value}" for name, value in others.items() if value is not UNSET])


def files_waiting(folders: Iterable[Path]) -> Iterator[AboutFile]:
    for folder in folders:
        for path in sorted(layout.listing(folder)):
            if (original := layout.original_of(path)) != path:
                copy = folder / path
                text = stripped(f"{original} was changed on two devices, and both versions are kept")
                reason = f"To approve keeps {os.path.basename(original)} as it is now, and deletes the other; "
                reason += "to reject puts the other in its place."
                id_ = derive_id(ascii(copy), digits=20)
                yield AboutFile(
                    Waiting(id_, "conflict", text, [stripped(reason)], stripped(str(copy))), copy, folder / original
                )
