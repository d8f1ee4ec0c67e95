"""The layout of a store's folder: which files are synced, the manifest, and the notes that record purges."""

import contextlib
import hashlib
import os
import re
import stat
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from lore_client import files
from lored.model.entries import derive_id

MANIFEST = "store.json"
SCHEMA = "schema.json"
PURGES = "purges/"
# The suffix of a marker file beside a purge's note. The marker means that the remote's history has been rewritten.
ERASED = ".erased"
# What `digest_of_purges` gives while no store has had a purge.
NO_PURGES = derive_id()

_SEGMENT = re.compile(r"journal/[\w-]{1,100}\.jsonl", re.ASCII)
_PURGE = re.compile(r"purges/[0-9a-f]{16}\.(?:json|erased)")
_SCHEMA_OR_COPY = re.compile(r"schema(?:\.conflict-[0-9a-f]{8})?\.json")
_CONFLICT = re.compile(r"\.conflict-[0-9a-f]{8}(?=\.[^./]*\Z|\Z|/)")
# Matches the file names that Windows forbids, and its short name for `.git`.
_UNPORTABLE = re.compile(
    r'[<>:"|?*\\\x00-\x1f\ud800-\udfff]|[. ]\Z|\A(?:con|prn|aux|nul|com\d|lpt\d|git~\d)(?:\.|\Z)', re.IGNORECASE
)
# The longest name that is synced. File systems allow 255 bytes, and `.conflict-XXXXXXXX` may have to be added.
_NAME_BYTES = 230


class Manifest(Struct, frozen=True, omit_defaults=True):
    kind: Literal["personal", "team"]
    # Whether a change to a memory waits until a member approves it.
    review: bool = False


class PurgeNote(Struct, frozen=True, omit_defaults=True):
    """The documents that a purge removed: `paths` holds digests of their paths, and `contents` their git blob ids."""

    paths: tuple[str, ...] = ()
    contents: tuple[str, ...] = ()
    # Whether the earlier purges have to be repeated, because a stale clone has brought back what they removed.
    again: bool = False


class Stamp(NamedTuple):
    size: int
    mtime_ns: int
    ctime_ns: int


def is_segment(path: str) -> bool:
    return _SEGMENT.fullmatch(path) is not None


def is_purge(path: str) -> bool:
    return _PURGE.fullmatch(path) is not None


def is_synced(path: str) -> bool:
    """Whether a path, from the store's top, is one that Lore commits. Nothing else in the folder ever is."""
    if path.startswith("raw/"):
        return not any(not part or part[0] == "." or part[-1] == "~" for part in path.split("/"))
    return path == MANIFEST or is_segment(path) or is_purge(path) or _SCHEMA_OR_COPY.fullmatch(path) is not None


def is_portable(path: str) -> bool:
    parts = original_of(path).split("/")
    return not any(_UNPORTABLE.search(part) or len(part.encode()) > _NAME_BYTES for part in parts)


def stamp_at(path: Path) -> Stamp | None:
    """Return the size and times of a regular file. None for anything else, including a link."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        status = path.lstat()
        if stat.S_ISREG(status.st_mode):
            return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return None


def list_synced_files(folder: Path) -> dict[str, Stamp]:
    """List a store's synced files. A folder that cannot be read is an error, or its files would count as deleted."""

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    stamps = {}
    for parent, folders, names in os.walk(folder, onerror=fail):
        start = f"{Path(parent).relative_to(folder).as_posix()}/".removeprefix("./")
        folders[:] = [name for name in folders if name[0] != "." and (start or name in ("journal", "raw", "purges"))]
        for name in names:
            if is_synced(start + name) and (stamp := stamp_at(Path(parent, name))):
                stamps[start + name] = stamp
    return stamps


def delete_file(folder: Path, path: str) -> None:
    """Delete a store's file, and the folders that this leaves empty, except for a top folder such as `raw/`."""
    target = folder / path
    target.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        for parent in target.parents:
            if folder in (parent, parent.parent):
                break
            parent.rmdir()


def fingerprint(stamps: dict[str, Stamp]) -> str:
    return hashlib.sha256(ascii(sorted(stamps.items())).encode()).hexdigest()


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def conflict_name(path: str, data: bytes) -> str:
    """Name a file's conflicting copy. The name depends on the content, so a repeated merge leaves only one copy."""
    stem, suffix = os.path.splitext(original_of(path))
    return f"{stem}.conflict-{blob_id(data)[:8]}{suffix}"


def original_of(path: str) -> str:
    """Return the path that a conflicting copy was made from. Any other path is returned unchanged."""
    return _CONFLICT.sub("", path)


def path_digest(path: str) -> str:
    """Return the digest by which a purge names a document. Its conflicting copies get the same digest."""
    return derive_id("document", ascii(original_of(path)), digits=20)


def manifest_in(data: bytes) -> Manifest | None:
    try:
        return msgspec.json.decode(files.decode(data).text, type=Manifest)
    except ValueError:
        return None


def read_manifest(folder: Path) -> Manifest | None:
    try:
        # A damaged manifest may be one that asks for review, so assume that it does.
        return manifest_in((folder / MANIFEST).read_bytes()) or Manifest("team", review=True)
    except FileNotFoundError:
        return None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    files.replace(folder / MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def erased_mark_of(note: str) -> str:
    return note.removesuffix(".json") + ERASED


def add_purge(folder: Path, note: PurgeNote, name: str | None = None) -> None:
    files.replace(folder / PURGES / f"{name or os.urandom(8).hex()}.json", msgspec.json.encode(note) + b"\n")


def purges_in(folder: Path) -> list[str]:
    """Return the paths of a store's purge notes."""
    return sorted(filter(is_purge, (PURGES + file.name for file in (folder / PURGES).glob("*.json"))))


def combine_purge_notes(contents: Iterable[bytes]) -> PurgeNote:
    """Decode the contents of purge notes, and combine them into one note. Damaged ones are skipped."""
    notes = []
    for data in contents:
        with contextlib.suppress(ValueError):
            notes.append(msgspec.json.decode(data, type=PurgeNote))
    paths = tuple(path for note in notes for path in note.paths)
    blob_ids = tuple(id_ for note in notes for id_ in note.contents)
    return PurgeNote(paths, blob_ids, any(note.again for note in notes))


def purged_documents(folder: Path, *, but: Container[str] = ()) -> PurgeNote:
    """Combine a store's purge notes into one, leaving out those in `but` unless all purges have to be repeated.

    `but` is for notes that have been dealt with, since a new document may by now be at a path that they name.
    """
    purged = combine_purge_notes((folder / path).read_bytes() for path in purges_in(folder) if path not in but)
    return purged_documents(folder) if purged.again and but else purged


def digest_of_purges(stores: Path) -> str:
    """Return a digest that changes whenever any store learns of a purge."""
    return derive_id(*sorted(path.name for path in stores.glob(f"*/{PURGES}*.json")))
