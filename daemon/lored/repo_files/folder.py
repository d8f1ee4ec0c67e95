"""Finding a worktree's memory files, and writing one."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from lore_client import files
from lored.model import limits, lorekit
from lored.model.decoding import replace_surrogates
from lored.model.errors import Invalid
from lored.model.memories import Memory
from lored.model.screen import normalise_name
from lored.store.layout import Stamp, blob_id, is_portable, stamp_at
from lored.system import disk
from lored.writer.recording import note_file

# New files go into the first of these folders that exists.
FOLDERS = (".lore", ".lorekit")
MAX_FILES = 5_000
_MAX_FILE_BYTES = 4 * limits.TEXT_BYTES


def folders_in(root: str) -> list[str]:
    """A worktree's memory folders. Links do not count: a repository must not be able to point outside itself."""
    paths = (os.path.join(root, name) for name in FOLDERS)
    return [path for path in paths if os.path.isdir(path) and not os.path.islink(path)]


def list_files(root: str) -> tuple[dict[str, Stamp], dict[str, str]]:
    """Return each memory file's size and times, and why each denied path is denied. Paths are from the root."""
    stamps = {}
    denied = {}

    def note_failure(error: OSError) -> None:
        if isinstance(error, PermissionError):
            path = Path(error.filename).relative_to(root).as_posix()
            denied[replace_surrogates(path)] = replace_surrogates(disk.explain(error))

    def try_stamp(path: Path) -> Stamp | None:
        try:
            return stamp_at(path)
        except PermissionError as error:
            note_failure(error)
            return None

    for name in FOLDERS:
        try_stamp(Path(root, name))  # `folders_in` would take a denied folder for a missing one.
    paths = (path for folder in folders_in(root) for path in _markdown_in(folder, note_failure))
    for path in sorted(itertools.islice(paths, MAX_FILES + 1)):
        if stamp := try_stamp(path):
            stamps[path.relative_to(root).as_posix()] = stamp
    return stamps, denied


def _markdown_in(folder: str, note_failure: Callable[[OSError], None]) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, onerror=note_failure):
        if ".git" in folders + names:  # A submodule's files belong to another repository.
            folders.clear()
            continue
        for name in names:
            if name.lower().endswith(".md") and not name.startswith(".") and name != "README.md":
                yield Path(parent, name)


def read(path: Path) -> tuple[dict[str, Any], str] | None:
    """Return a memory file's header and text. Raises `Invalid` for a bad file, but lets `PermissionError` through."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
        if len(data) > _MAX_FILE_BYTES:
            raise Invalid("it is larger than a memory may be; shorten it")
        text = files.decode(data).text
    except PermissionError:
        raise
    except (OSError, files.NotText) as error:
        raise Invalid(getattr(error, "strerror", None) or str(error)) from None
    if lorekit.has_conflict(text):
        raise Invalid("it has conflict markers; finish the merge")
    return lorekit.parse(text)


def blob_id_of(path: Path) -> str:
    """The id that git would give a file once its line endings are LF. Empty if it cannot be read."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return blob_id(file.read(_MAX_FILE_BYTES + 1).replace(b"\r\n", b"\n"))
    return ""


def publish(root: str, memory: Memory, indexed_file: str | None) -> Path:
    """Write a memory to the file that has its key, which may be known from the index, or else to a new file."""
    folder = Path(folders_in(root)[0], *lorekit.folder_for(memory.scope))
    stem = lorekit.stem_for(memory.key)
    names = (f"{stem}.md" if number == 1 else f"{stem}-{number}.md" for number in itertools.count(1))
    indexed = [Path(root, indexed_file)] if indexed_file else []
    for path in itertools.chain(indexed, (folder / name for name in names if is_portable(name))):
        if Path(os.path.realpath(path.parent)) != path.parent:
            raise Invalid(f"{path.parent} is a link, which Lore does not follow. Replace it with a folder.")
        exists = os.path.lexists(path)
        header = _header_of(path) if exists else None
        has_key = header is not None and (path in indexed or normalise_name(str(header.get("key") or "")) == memory.key)
        if not exists or has_key:
            note_file(path)
            files.replace(path, lorekit.render(memory, header or {}).encode())
            return path
    raise AssertionError("there is always another name")


def _header_of(path: Path) -> dict[str, Any] | None:
    """Return a file's header, which may be empty, or None if it has none.

    Raises for an unreadable file: it may have the key, and a second file would clash with it once it is mended.
    """
    try:
        return parsed[0] if stamp_at(path) and (parsed := read(path)) else None
    except (Invalid, PermissionError) as error:
        raise Invalid(f"{path.name} is in the way, and {disk.explain(error)}.") from None
