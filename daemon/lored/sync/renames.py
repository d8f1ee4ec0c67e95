"""Following a document to its new name while it is held back.

Git never sees the file under that name. Without this, the rename would be committed as a deletion, and the other
devices would lose the last version that they were allowed to have.
"""

import contextlib
import json
import os
import re
from collections.abc import Collection

import msgspec
from msgspec import Struct

from lore_client import files
from lored.model import limits
from lored.sync.repository import Repository, Tree
from lored.sync.screening import text_of

# Two texts count as versions of one document if they have at least this share of their words in common.
_ALIKE = 0.5


class RenamesNote(Struct):
    held_back: list[str] = []
    renames: dict[str, str] = {}


def find_renames(
    repository: Repository, missing: Tree, held_back: Collection[str], present: Collection[str]
) -> dict[str, str]:
    """Map each missing document that has become a held-back file to that file. A match is kept until committed."""
    last = read_renames(repository)
    renames = {old: new for old, new in last.renames.items() if old in missing and new in present}
    unmatched = {path: file.id for path, file in missing.items() if path.startswith("raw/") and path not in renames}
    candidates = sorted(path for path in held_back if path.startswith("raw/") and path not in renames.values())
    if unmatched and candidates:
        renames |= _match(repository, unmatched, candidates, {*last.held_back, *last.renames})
    if (now := RenamesNote(sorted(held_back), renames)) != last:
        # Unlike msgspec, the standard library can encode a file's name that is not UTF-8.
        files.replace(repository.notes / "renames.json", json.dumps(msgspec.structs.asdict(now)).encode())
    return renames


def read_renames(repository: Repository) -> RenamesNote:
    with contextlib.suppress(FileNotFoundError, ValueError):
        return msgspec.convert(json.loads((repository.notes / "renames.json").read_bytes()), RenamesNote)
    return RenamesNote()


def _match(
    repository: Repository, missing: dict[str, str], candidates: list[str], held_back_before: set[str]
) -> dict[str, str]:
    """Pairs each candidate with at most one missing document, the likeliest pairs first."""
    old_words = {path: _words_in(data) for path, data in repository.contents_of(missing)}
    pairs = []
    for new in candidates:
        words, has_appeared = set[str](), new not in held_back_before
        with contextlib.suppress(FileNotFoundError, PermissionError), (repository.folder / new).open("rb") as file:
            words = _words_in(file.read(limits.DOCUMENT_BYTES))
        for old, before in old_words.items():
            # A file that has just appeared may have grown by any amount. An older one has to be alike as a whole.
            compared = len(before) if has_appeared else max(len(before), len(words))
            likeness = len(before & words) / max(compared, 1)
            has_same_suffix = os.path.splitext(old)[1] == os.path.splitext(new)[1]
            # If one held-back file has gone as another has come, they match even if git's old version is unlike it.
            if has_appeared and old in held_back_before and (words or has_same_suffix):
                likeness += _ALIKE
            if likeness >= _ALIKE:
                pairs.append((likeness, old, new))
    matches: dict[str, str] = {}
    for _, old, new in sorted(pairs, reverse=True):
        if old not in matches and new not in matches.values():
            matches[old] = new
    return matches


def _words_in(data: bytes) -> set[str]:
    text = text_of(data)
    return set() if "\0" in text else set(re.findall(r"\w+", text))
