"""The worker that screens and parses documents."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from lore_client import files
from lored.documents.requests import ParsedPassage, ReadDocument, Reply
from lored.documents.roots import MARKDOWN
from lored.documents.splitting import code_owner_passages, passages_of
from lored.model import limits
from lored.model.comments import without_obsidian_comments
from lored.model.decoding import replace_surrogates
from lored.model.graph import code_owners
from lored.model.graph.claims import Claim
from lored.model.graph.page_claims import PageClaimReader
from lored.model.memories import one_line
from lored.model.pages import Page, read_page, without_embedded_files
from lored.model.screen import sanitize
from lored.model.stores import DEVICE
from lored.store import layout
from lored.system import disk
from lored.system.repositories import find_checkout
from lored.system.schemas import schema_in_force

_PASSAGES_PER_REPLY = 200
_MAX_CLAIMS = 2_000


class DocumentWorker:
    def __init__(self, stores: str) -> None:
        self._stores = Path(stores)
        self._replies: Iterator[Reply] = iter(())

    def answer(self, task: ReadDocument) -> Reply:
        if task.path is not None:
            self._replies = replies_for(Path(os.fsdecode(task.path)), Path(os.fsdecode(task.root)), self._stores)
        return next(self._replies)


def replies_for(path: Path, root: Path, stores: Path) -> Iterator[Reply]:
    try:
        with path.open("rb") as file:
            data = file.read(limits.DOCUMENT_BYTES + 1)
        if len(data) > limits.DOCUMENT_BYTES:
            raise ValueError("it is larger than the limit of 20 MB; split it")
        if "\0" in (text := files.decode(data).text):
            raise ValueError("it is not text")
    except PermissionError as error:
        yield Reply(denied=replace_surrogates(disk.explain(error)))
        return
    except (OSError, ValueError) as error:
        yield Reply(fault=f"it was skipped: {getattr(error, 'strerror', None) or error}")
        return
    if _is_purged(path, data, stores):
        yield Reply(fault="it was purged", purged=True)
        return
    if path.name == code_owners.FILE_NAME:
        text = sanitize(text, keep_lines=True)
        claims = code_owners.code_owner_claims(text)
        yield from _replies(code_owner_passages(text, {line for line, _ in claims}), claims, [])
        return
    page = _page_of(text, path)
    page_path, folder = _place_of(path, root, stores)
    claim_reader = PageClaimReader(page, page_path, schema_in_force(stores), folder=folder)
    claims = claim_reader.claims()
    passages = passages_of(page, claim_reader, claims) if text.strip() else ()
    yield from _replies(passages, claims, [*page.faults, *claim_reader.faults])


def _replies(
    all_passages: Iterable[ParsedPassage], claims: list[tuple[int, Claim]], faults: list[str]
) -> Iterator[Reply]:
    if len(claims) > _MAX_CLAIMS:
        faults.append(f"only its first {_MAX_CLAIMS:,} facts are taken; split it")
    passages = []
    for passage in all_passages:
        passages.append(passage)
        if len(passages) == _PASSAGES_PER_REPLY:
            yield Reply(passages, more=True)
            passages = []
    yield Reply(passages, claims=claims[:_MAX_CLAIMS], fault="; ".join(faults[:3]) or None)


def _page_of(text: str, path: Path) -> Page:
    is_markdown = path.suffix.lower() in MARKDOWN
    text = sanitize(without_embedded_files(text), keep_lines=True, markdown=is_markdown)
    if is_markdown and (uncommented := without_obsidian_comments(text)) != text:
        # Screen the text again, because a comment could split a secret.
        text = sanitize(uncommented, keep_lines=True)
    page = read_page(text, sanitize(one_line(path.stem)), markdown=is_markdown)
    return page._replace(title=sanitize(page.title))


def _place_of(path: Path, root: Path, stores: Path) -> tuple[str, str | None]:
    """Return a page's path without its extension, and its folder. Both are the same in every clone and on every device.

    In a store, the first folder is the namespace. It is not part of the folder, since one thing may be in several.
    """
    is_in_store = path.is_relative_to(stores)
    checkout = None if is_in_store else find_checkout(str(path.parent))
    top = root if is_in_store else checkout and Path(checkout.root)
    inside = path.relative_to(top) if top and path.is_relative_to(top) else path
    parts = [sanitize(one_line(part)) for part in (*inside.parent.as_posix().split("/"), path.stem) if part != "."]
    return "/".join(parts), "/".join(parts[1:-1]) or None if is_in_store else "/".join(parts[:-1]) or "."


def _is_purged(path: Path, data: bytes, stores: Path) -> bool:
    """Whether a file is a copy of a purged document, or a purged file in a watched folder, which Lore leaves there."""
    store = path.relative_to(stores).parts[0] if path.is_relative_to(stores) else DEVICE
    purged = layout.purged_documents(stores / store)
    if purged.paths and layout.path_digest(str(path)) in purged.paths:
        return True
    return bool(purged.contents) and layout.blob_id(data) in purged.contents
