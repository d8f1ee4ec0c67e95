"""Finding a worktree's memory files, and writing one."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lore_client import files
from lored.model import limits, lorekit
from lored.model.decoding import replace_surrogates
from lored.model.errors import Invalid
from lored.model.memories import Memory
from lored.model.screen import normalise_name
from lored.store.layout import Stamp, blob_id, is_portable, stamp_at
from lored.system import disk

# The first that exists is written to.
FOLDERS = (".lore", ".lorekit")
MOST_FILES = 5_000
_FILE_BYTES = 4 * limits.TEXT_BYTES


def folders_in(root: str) -> list[str]:
    """Never a link: a repository must not be able to name a place outside itself."""
    paths = (os.path.join(root, name) for name in FOLDERS)
    return [path for path in paths if os.path.isdir(path) and not os.path.islink(path)]


class Listing(NamedTuple):
    """Both go by paths from the root."""

    stamps: dict[str, Stamp]
    # What the system keeps from the daemon, each with the cause. It is not known to be gone.
    denied: dict[str, str]


def listing(root: str) -> Listing:
    found = Listing({}, {})

    def note_failure(error: OSError) -> None:
        if isinstance(error, PermissionError):
            found.denied[replace_surrogates(Path(error.filename).relative_to(root).as_posix())] = replace_surrogates(
                disk.explain(error)
            )

    for name in FOLDERS:
        try:
            stamp_at(Path(root, name))
        except PermissionError as error:
            note_failure(error)
    paths = (path for folder in folders_in(root) for path in _markdown_in(folder, note_failure))
    for path in sorted(itertools.islice(paths, MOST_FILES + 1)):
        try:
            if stamp := stamp_at(path):
                found.stamps[path.relative_to(root).as_posix()] = stamp
        except PermissionError as error:
            note_failure(error)
    return found


def _markdown_in(folder: str, note_failure: Callable[[OSError], None]) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, onerror=note_failure):
        if ".git" in folders + names:  # A submodule is another repository's.
            folders.clear()
            continue
        yield from (
            Path(parent, its) for its in names if its.lower().endswith(".md") and its[0] != "." and its != "README.md"
        )


def read(path: Path) -> tuple[dict[str, Any], str] | None:
    """Raises `Invalid` with the cause, or `PermissionError`, which says nothing against the file."""
    try:
        with path.open("rb") as file:
            data = file.read(_FILE_BYTES + 1)
        if len(data) > _FILE_BYTES:
            raise Invalid("it is larger than a memory may be; shorten it")
        text = files.decode(data).text
    except PermissionError:
        raise
    except (OSError, files.NotText) as error:
        raise Invalid(getattr(error, "strerror", None) or str(error)) from None
    if lorekit.has_conflict(text):
        raise Invalid("it has conflict markers; finish the merge")
    return lorekit.parse(text)


def id_of(path: Path) -> str:
    """The id that git would give it, with the line endings that git keeps."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return blob_id(file.read(_FILE_BYTES + 1).replace(b"\r\n", b"\n"))
    return ""


def publish(root: str, memory: Memory, known: str | None) -> Path:
    """Write a memory to the file that has its key, which is `known` if the index has it, or else to a new one."""
    folder, stem = Path(folders_in(root)[0], *lorekit.folder_for(memory.scope)), lorekit.stem_for(memory.key)
    names = (f"{stem}{f'-{n}' * (n > 1)}.md" for n in itertools.count(1))
    for path in itertools.chain(
        [Path(root, known)] if known else [], (folder / its for its in names if is_portable(its))
    ):
        if Path(os.path.realpath(path.parent)) != path.parent:
            raise Invalid(f"{path.parent} is a link, which Lore does not follow. Replace it with a folder.")
        header = _header_of(path) if os.path.lexists(path) else {}
        if (
            not os.path.lexists(path)
            or normalise_name(str(header.get("key") or "")) == memory.key
            or (known and header)
        ):
            files.replace(path, lorekit.render(memory, header).encode())
            return path
        known = None
    raise AssertionError("there is always another name")


def _header_of(path: Path) -> dict[str, Any]:
    """A file that cannot be read may well have the key, and a second one beside it would clash once it is mended."""
    try:
        return parsed[0] if stamp_at(path) and (parsed := read(path)) else {}
    except (Invalid, PermissionError) as error:
        raise Invalid(f"{path.name} is in the way, and {disk.explain(error)}.") from None
