"""The inbox's items for documents that a sync could not merge, and has kept in two versions."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from lore_client import files
from lored.model import limits
from lored.model.entries import derive_id
from lored.model.inbox_item import Choice, InboxItem, Side, dropped_side, kept_side
from lored.model.screen import sanitize
from lored.store import layout
from lored.sync.screening import hides_text


class AboutFile(NamedTuple):
    item: InboxItem
    copy: Path
    original: Path


def files_waiting(folders: Iterable[Path]) -> Iterator[AboutFile]:
    for folder in folders:
        try:
            paths = sorted(layout.list_synced_files(folder))
        except PermissionError:
            continue  # `status` reports the folder, and the rest of the inbox is still of use.
        for path in paths:
            if (original := layout.original_of(path)) != path:
                yield _conflict(original, folder / original, folder / path)


def _conflict(name: str, original: Path, copy: Path) -> AboutFile:
    text = sanitize(f"{name} was changed on two devices, and both versions are kept")
    reasons = []
    if _has_private_span(copy) or _has_private_span(original):
        reasons.append("One of them has a private span, which is not shown here and is in no backup.")
    file = sanitize(original.name)
    approve = Choice("Keep this version", f"{file} stays as it is, and the other version is deleted.")
    reject = Choice("Take the other", f"The other version replaces {file}.")
    id_, source, sides = derive_id(ascii(copy), digits=20), sanitize(str(copy)), _sides(original, copy)
    item = InboxItem(id_, "conflict", text, reasons, source, "Conflicting files", approve, reject, sides=sides)
    return AboutFile(item, copy, original)


def _has_private_span(path: Path) -> bool:
    try:
        return path.stat().st_size <= limits.DOCUMENT_BYTES and hides_text(path.read_bytes())
    except OSError:
        return False


def _sides(original: Path, copy: Path) -> tuple[Side, ...]:
    try:
        if any(path.is_symlink() or path.stat().st_size > limits.TEXT_BYTES for path in (original, copy)):
            return ()
        texts = [sanitize(files.decode(path.read_bytes()).text) for path in (original, copy)]
    except (OSError, files.NotText):
        return ()
    return kept_side("As it is", texts[0]), dropped_side("The other version", texts[1])
