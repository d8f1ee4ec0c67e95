"""Writing bindings, which give a folder its scope, and aliases, which give a scope a new name."""

import functools
import os

import msgspec

from lored.model import scopes
from lored.model.caller import Caller, Provenance
from lored.model.decoding import replace_surrogates
from lored.model.entries import derive_id
from lored.model.places import ALIAS, BINDING, Alias, Binding, Clone
from lored.model.screen import is_clean
from lored.model.stores import DEVICE, PERSONAL
from lored.writer.writer import Draft

BY_LORE = Provenance(kind="daemon")
BY_PERSON = Provenance(kind="person")


@functools.lru_cache(maxsize=512)
def journal_name_of(folder: str) -> str:
    """Return a folder's name in the journal: its path, or a digest if the path would not pass the screen."""
    return (
        folder
        if replace_surrogates(folder) == folder and is_clean(folder)
        else f"folder-{derive_id(ascii(folder), digits=12)}"
    )


def latest_binding(draft: Draft, kind: str, folder: str) -> Clone | None:
    """Return a folder's latest binding, even if a concurrent call has only just added it to the draft."""
    entries = draft.history(DEVICE, Binding(folder, kind).record).of_type(BINDING)
    return msgspec.convert(entries[-1].body, Clone) if entries else None


def unique_name(folder: str) -> str:
    """Return a folder's name with a random ending, since another device may have a folder of the same name."""
    name = scopes.name_part(os.path.basename(folder))
    return f"{name if is_clean(name) else 'unnamed'}-{os.urandom(3).hex()}"


def add_binding(draft: Draft, binding: Binding, caller: Caller) -> None:
    draft.add(DEVICE, binding.record, BINDING, binding, BY_LORE, time=caller.now)


def add_alias(draft: Draft, alias: Alias, by: Provenance, caller: Caller) -> None:
    """Add an alias. It reveals a repository's name, so it syncs only if the personal store knows the old scope."""
    rows = draft.rows
    affects_personal = rows.holds_scope(alias.old, PERSONAL) or rows.entries(PERSONAL, alias.record)
    store = PERSONAL if affects_personal and caller.mode == "remote" and not caller.place.off_sync else DEVICE
    draft.add(store, alias.record, ALIAS, alias, by, time=caller.now, after=rows.places.clock)
