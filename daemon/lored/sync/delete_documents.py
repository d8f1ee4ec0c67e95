"""Deleting documents on purpose, even so many that a sync would otherwise think them lost and restore them."""

import asyncio
import os
import shutil
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.documents.library import Library
from lored.model.errors import Forbidden, Invalid, NotFound
from lored.model.screen import sanitize
from lored.store import layout
from lored.sync.backup import Backup
from lored.sync.status import StoreState, state_of, states_of
from lored.writer.requests import Request

_MOST_NAMED = 50


class DeleteDocuments(Request, frozen=True, kw_only=True):
    path: Annotated[str, Meta(description="A document or a folder in a store's `raw/`, by its absolute path.")]
    dry_run: Annotated[bool, Meta(description="Only say what would go.")] = False


class DeletedDocuments(Struct, frozen=True, kw_only=True):
    dry_run: bool
    documents: int
    named: Annotated[list[str], Meta(description="The first 50, by their paths in the store.")]
    stores: Annotated[list[StoreState], Meta(description="The one that they were in, as it stands afterwards.")]


async def delete_documents(call: Call, request: DeleteDocuments) -> DeletedDocuments:
    store, name = _locate(call, request.path)
    replica = call.service(Backup).replicas[store]
    has_git = bool(shutil.which("git"))
    async with replica.lock:
        if has_git:
            # A commit puts the last versions into git's history, and restores any documents that seem lost.
            await replica.commit(counting=False)
        listed = await asyncio.to_thread(layout.list_synced_files, replica.folder)
        paths = sorted(path for path in listed if f"{path}/".startswith(f"{name}/"))
        if not paths:
            raise NotFound(f"No document is at {replica.folder / name}. Check the path.")
        if not request.dry_run:
            await asyncio.to_thread(_delete, replica.folder, paths)
            if has_git:
                await replica.commit(counting=False, deleted=list(filter(layout.is_portable, paths)))
    if not request.dry_run:
        await call.service(Backup).sync(store)
        await call.service(Library).read_all()
    return DeletedDocuments(
        dry_run=request.dry_run,
        documents=len(paths),
        named=[sanitize(path) for path in paths[:_MOST_NAMED]],
        stores=[state_of(call, store)],
    )


def _locate(call: Call, given: str) -> tuple[str, str]:
    """Return the store that a path is in, and the path from that store's folder."""
    if not os.path.isabs(given) or "\0" in given:
        raise Invalid("The path must be absolute.")
    path = Path(os.path.realpath(given))
    for state in states_of(call):
        folder = Path(os.path.realpath(state.folder))
        if path.is_relative_to(folder / "raw"):
            if state.read_only:
                raise Forbidden(f"The {state.name} store is read-only. Ask a member who can write to it.")
            return state.name, path.relative_to(folder).as_posix()
    raise NotFound(f"{path} is not in the raw/ of a store that syncs. Delete it as you would any other file.")


def _delete(folder: Path, paths: list[str]) -> None:
    for path in paths:
        layout.delete_file(folder, path)
