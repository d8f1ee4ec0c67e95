"""The worker that reads a trusted worktree's memory files."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from lored.index.terms import fold
from lored.model import limits, scopes
from lored.model.caller import PUBLIC, Provenance
from lored.model.decoding import describe_validation_error, replace_surrogates
from lored.model.details import Details
from lored.model.entries import derive_id
from lored.model.errors import Invalid, LoreError
from lored.model.lifecycles import ACTIVE, ARCHIVED
from lored.model.memories import Kind, Memory, derive_title, memory_id, one_line
from lored.model.passages import wrap_as_memory
from lored.model.screen import Screen, sanitize
from lored.model.stores import REPO
from lored.model.times import parse_timestamp
from lored.repo_files import folder
from lored.repo_files.requests import WHOLE_WORKTREE, MemoryFiles, ReadMemoryFiles
from lored.repo_files.vetting import strangers
from lored.store.layout import Stamp
from lored.system import disk
from lored.system.git import GitFailed
from lored.system.repositories import checkout_at

_CHECKOUT_SECONDS = 10.0
_MOST_CHARACTERS = 4_000_000


def answer(task: ReadMemoryFiles) -> MemoryFiles:
    try:
        return _read_when_still(task)
    except PermissionError as error:
        return MemoryFiles(denied={WHOLE_WORKTREE: replace_surrogates(disk.explain(error))})
    except (LoreError, GitFailed, OSError) as error:
        return MemoryFiles(faults=[sanitize(f"The repository's memory files cannot be read: {error}")[:500]])


def _read_when_still(request: ReadMemoryFiles) -> MemoryFiles:
    """Git writes a branch's files before it moves HEAD, and until then they would pass for the user's own."""
    root, deadline = os.fsdecode(request.root), time.monotonic() + _CHECKOUT_SECONDS
    while checkout := checkout_at(root):
        commit, listed = checkout.commit, folder.listing(root)
        found = _read_all(request, root, listed.stamps)
        found.denied |= listed.denied
        busy = os.path.exists(os.path.join(checkout.git_dir, "index.lock"))
        if (not busy and (commit, listed) == (checkout.commit, folder.listing(root))) or time.monotonic() > deadline:
            return found
        time.sleep(0.2)
    return MemoryFiles()


def _read_all(request: ReadMemoryFiles, root: str, listed: dict[str, Stamp]) -> MemoryFiles:
    found, unknown = (
        MemoryFiles(),
        strangers(Path(root), {fold(path): folder.id_of(Path(root, path)) for path in listed}),
    )
    waiting = {path: id_ for path in listed if (id_ := unknown.get(fold(path))) and id_ not in request.vouched}
    found.waiting, size, memories = list(waiting.values()), 0, dict[str, Memory]()
    for number, path in enumerate(path for path in listed if path not in waiting):
        try:
            if size > _MOST_CHARACTERS or number >= folder.MOST_FILES:
                raise Invalid("the repository has too many memories; archive some")
            if parsed := folder.read(Path(root, path)):
                written = datetime.fromtimestamp(listed[path].mtime_ns / 1e9, UTC)
                memory = _memory(request, path, *parsed, written)
                size += len(memory.text)
                if (other := memories.setdefault(memory.id, memory)) is not memory and other.provenance:
                    raise Invalid(f"{other.provenance.file} has the same key; change one")
        except PermissionError as error:
            found.denied[replace_surrogates(path)] = replace_surrogates(disk.explain(error))
        except LoreError as error:
            found.faults.append(sanitize(f"{os.path.join(root, path)} is skipped: {str(error).rstrip('.')}."))
    found.memories = list(memories.values())
    return found


def _memory(request: ReadMemoryFiles, path: str, fields: dict[str, Any], text: str, written: datetime) -> Memory:
    screen = Screen()

    def line(name: str, limit: int = limits.LABEL_CHARACTERS) -> str | None:
        value = fields.get(name)
        return screen.line(sanitize(str(value)), name, limit) if value not in (None, "", "null", "~") else None

    def listed(name: str) -> tuple[str, ...]:
        value = fields.get(name) or []
        items = value if isinstance(value, list) else str(value).split(",")
        return screen.names(filter(None, (sanitize(str(item)) for item in items)), name[:-1])

    def moment(name: str) -> datetime | None:
        return parse_timestamp(given) if (given := line(name)) else None

    scope, text = _scope(line("scope", 1_000), request.scopes), screen.text(sanitize(text, markdown=True))
    key = line("key", limits.KEY_CHARACTERS) or sanitize(one_line(Path(path).stem))
    kind, count = (line("kind") or "").lower(), line("seen_count") or ""
    provenance = Provenance(
        kind="file", cwd=sanitize(os.fsdecode(request.root)), file=sanitize(path), branch=line("origin_branch")
    )
    memory = wrap_as_memory(
        id=memory_id(REPO, derive_id(REPO, ascii(request.root), scope, key, digits=20)),
        store=REPO,
        namespace=PUBLIC,
        scope=scope,
        key=key,
        title=line("title", limits.TITLE_CHARACTERS) or derive_title(text),
        text=text,
        time=moment("updated") or moment("created") or written,
        provenance=provenance,
        kind=kind if kind in get_args(Kind) else "lesson",
        status=ARCHIVED if line("archived_at") else ACTIVE,
    )
    return replace(
        memory,
        tags=listed("tags"),
        paths=listed("paths"),
        details=_details(fields),
        created=moment("created") or memory.updated,
        expires=moment("expires_at"),
        recurrences=max(int(count), 1) if count.isdecimal() and len(count) < 9 else 1,
    )


def _details(fields: dict[str, Any]) -> Details:
    """A header written by hand has `true` and `3` as texts, and one trigger without brackets."""
    given = {}
    for its in msgspec.structs.fields(Details):
        if (value := fields.get(its.name)) not in (None, "", "null", "~"):
            value = value.split(",") if isinstance(value, str) and its.default == () else value
            screened = [sanitize(str(part)) for part in value] if isinstance(value, list) else value
            screened = (
                {name: sanitize(str(its)) for name, its in value.items()} if isinstance(value, dict) else screened
            )
            given[its.name] = sanitize(value) if isinstance(value, str) else screened
    try:
        return msgspec.convert(given, Details, strict=False)
    except msgspec.ValidationError as error:
        raise Invalid(f"{describe_validation_error(error)}; mend its header") from None


def _scope(stated: str | None, names: list[str]) -> str:
    """Always the repository's own, or a branch of it. A fork has another owner, and LoreKit's project is the folder."""
    scope, own = scopes.parse_scope(stated) if stated else names[0], names[0]
    kind, _, rest = scope.partition("::")
    repository, _, branch = rest.partition("::")
    same = repository.rpartition("/")[2] in (name.rpartition("/")[2] for name in names)
    unnamed = any(name.startswith(scopes.NO_REMOTE) for name in (own, f"repo::{repository}"))
    if kind == scopes.GLOBAL or not (kind == "project" or same or unnamed):
        raise Invalid(f"its scope is {scope}, and a repository's files speak only for it; change the scope to {own}")
    return (branch and scopes.branch_scope(own, branch)) or own
