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
from lored.repo_files.vetting import strangers_files
from lored.store.layout import Stamp
from lored.system import disk
from lored.system.git import GitFailed
from lored.system.repositories import checkout_at

_CHECKOUT_SECONDS = 10.0
_MAX_CHARACTERS = 4_000_000
_EMPTY_VALUES = (None, "", "null", "~")


def answer(task: ReadMemoryFiles) -> MemoryFiles:
    try:
        return _read_when_git_is_idle(task)
    except PermissionError as error:
        return MemoryFiles(denied={WHOLE_WORKTREE: replace_surrogates(disk.explain(error))})
    except (LoreError, GitFailed, OSError) as error:
        return MemoryFiles(faults=[sanitize(f"The repository's memory files cannot be read: {error}")[:500]])


def _read_when_git_is_idle(task: ReadMemoryFiles) -> MemoryFiles:
    """Wait out a checkout: git writes a branch's files before it moves HEAD, so they would look like the user's."""
    root = os.fsdecode(task.root)
    deadline = time.monotonic() + _CHECKOUT_SECONDS
    while checkout := checkout_at(root):
        commit = checkout.commit
        stamps, denied = folder.list_files(root)
        result = _read_all(task, root, stamps)
        result.denied |= denied
        is_locked = os.path.exists(os.path.join(checkout.git_dir, "index.lock"))
        is_stable = not is_locked and commit == checkout.commit and (stamps, denied) == folder.list_files(root)
        if is_stable or time.monotonic() > deadline:
            return result
        time.sleep(0.2)
    return MemoryFiles()


def _read_all(task: ReadMemoryFiles, root: str, stamps: dict[str, Stamp]) -> MemoryFiles:
    strangers = strangers_files(Path(root), {fold(path): folder.blob_id_of(Path(root, path)) for path in stamps})
    waiting = {path: id_ for path in stamps if (id_ := strangers.get(fold(path))) and id_ not in task.vouched}
    result = MemoryFiles(waiting=list(waiting.values()))
    memories: dict[str, Memory] = {}
    characters = 0
    for number, path in enumerate(path for path in stamps if path not in waiting):
        try:
            if characters > _MAX_CHARACTERS or number >= folder.MAX_FILES:
                raise Invalid("the repository has too many memories; archive some")
            if parsed := folder.read(Path(root, path)):
                written = datetime.fromtimestamp(stamps[path].mtime_ns / 1e9, UTC)
                memory = _memory(task, path, *parsed, written)
                characters += len(memory.text)
                if (other := memories.setdefault(memory.id, memory)) is not memory and other.provenance:
                    raise Invalid(f"{other.provenance.file} has the same key; change one")
        except PermissionError as error:
            result.denied[replace_surrogates(path)] = replace_surrogates(disk.explain(error))
        except LoreError as error:
            result.faults.append(sanitize(f"{os.path.join(root, path)} is skipped: {str(error).rstrip('.')}."))
    result.memories = list(memories.values())
    return result


def _memory(task: ReadMemoryFiles, path: str, header: dict[str, Any], text: str, written: datetime) -> Memory:
    screen = Screen()

    def line(name: str, limit: int = limits.LABEL_CHARACTERS) -> str | None:
        value = header.get(name)
        return None if value in _EMPTY_VALUES else screen.line(sanitize(str(value)), name, limit)

    def names(name: str) -> tuple[str, ...]:
        value = header.get(name) or []
        items = value if isinstance(value, list) else str(value).split(",")
        return screen.names(filter(None, (sanitize(str(item)) for item in items)), name.removesuffix("s"))

    def moment(name: str) -> datetime | None:
        return parse_timestamp(value) if (value := line(name)) else None

    scope = _scope(line("scope", 1_000), task.scopes)
    text = screen.text(sanitize(text, markdown=True))
    key = line("key", limits.KEY_CHARACTERS) or sanitize(one_line(Path(path).stem))
    kind = (line("kind") or "").lower()
    count = line("seen_count") or ""
    cwd = sanitize(os.fsdecode(task.root))
    provenance = Provenance(kind="file", cwd=cwd, file=sanitize(path), branch=line("origin_branch"))
    memory = wrap_as_memory(
        id=memory_id(REPO, derive_id(REPO, ascii(task.root), scope, key, digits=20)),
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
    details = _details(header)
    # Cues only help to find a memory, so those beyond the limits are dropped rather than the memory.
    cues = [cue for cue in dict.fromkeys(details.cues) if cue.strip() and len(cue) <= limits.CUE_CHARACTERS]
    return replace(
        memory,
        tags=names("tags"),
        paths=names("paths"),
        details=replace(details, cues=screen.cues(cues[: limits.CUES])),
        created=moment("created") or memory.updated,
        expires=moment("expires_at"),
        recurrences=max(int(count), 1) if count.isdecimal() and len(count) < 9 else 1,
    )


def _details(header: dict[str, Any]) -> Details:
    """Convert leniently: a header written by hand has `true` and `3` as texts, and a list without brackets."""
    values = {}
    for field in msgspec.structs.fields(Details):
        value = header.get(field.name)
        if value in _EMPTY_VALUES:
            continue
        if isinstance(value, str):
            value = [sanitize(part) for part in value.split(",")] if field.default == () else sanitize(value)
        elif isinstance(value, list):
            value = [sanitize(str(part)) for part in value]
        elif isinstance(value, dict):
            value = {name: sanitize(str(part)) for name, part in value.items()}
        values[field.name] = value
    try:
        return msgspec.convert(values, Details, strict=False)
    except msgspec.ValidationError as error:
        raise Invalid(f"{describe_validation_error(error)}; mend its header") from None


def _scope(stated: str | None, names: list[str]) -> str:
    """Map the scope that a file states to the repository's own, which is `names[0]`, or to a branch of it."""
    own = names[0]
    scope = scopes.parse_scope(stated) if stated else own
    kind, _, rest = scope.partition("::")
    repository, _, branch = rest.partition("::")
    # The owner is not compared, since a fork has another. A `project` scope is LoreKit's name for the folder.
    is_same_name = repository.rpartition("/")[2] in (name.rpartition("/")[2] for name in names)
    has_no_remote = any(name.startswith(scopes.NO_REMOTE) for name in (own, f"repo::{repository}"))
    if kind == scopes.GLOBAL or not (kind == "project" or is_same_name or has_no_remote):
        raise Invalid(f"its scope is {scope}, and a repository's files speak only for it; change the scope to {own}")
    branch_scope = scopes.branch_scope(own, branch) if branch else None
    return branch_scope or own
