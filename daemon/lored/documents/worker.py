"""The worker that screens and parses documents."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lore_client import files
from lored.documents.requests import ParsedPassage, ReadDocument, Reply
from lored.documents.roots import MARKDOWN
from lored.index.terms import terms_of
from lored.model import limits
from lored.model.decoding import replace_surrogates
from lored.model.graph.page_claims import PageClaimReader
from lored.model.memories import one_line
from lored.model.pages import Block, passage_hash, read_page
from lored.model.screen import sanitize
from lored.model.stores import DEVICE
from lored.store import layout
from lored.system import disk
from lored.system.schemas import schema_in_force

_PASSAGES_PER_REPLY = 200
_MAX_CLAIMS = 2_000


class DocumentWorker:
    def __init__(self, stores: str) -> None:
        self._stores = Path(stores)
        self._replies: Iterator[Reply] = iter(())

    def answer(self, task: ReadDocument) -> Reply:
        if task.path is not None:
            self._replies = replies_for(Path(os.fsdecode(task.path)), self._stores)
        return next(self._replies)


def replies_for(path: Path, stores: Path) -> Iterator[Reply]:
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
    stem = sanitize(one_line(path.stem))
    is_markdown = path.suffix.lower() in MARKDOWN
    page = read_page(sanitize(text, keep_lines=True, markdown=is_markdown), stem, markdown=is_markdown)
    page = page._replace(title=sanitize(page.title))
    claim_reader = PageClaimReader(page, stem, schema_in_force(stores))
    claims = claim_reader.claims()
    faults = [*page.faults, *claim_reader.faults]
    if len(claims) > _MAX_CLAIMS:
        faults.append(f"only its first {_MAX_CLAIMS:,} facts are taken; split it")

    header = "\n".join(page.header)[:4_000].strip()
    blocks = [Block(2, (), header, ""), *page.blocks] if header else page.blocks
    if not blocks and data.strip():
        blocks = [Block(1, (), page.title, "")]
    repeats: Counter[str] = Counter()
    passages = []
    for block in blocks:
        title = page.title_of(block)
        hash_ = passage_hash(title, block.text)
        terms = " ".join(terms_of(f"{title}\n{block.text}"))
        passages.append(ParsedPassage(hash_, repeats[hash_], block.line, title, block.text, terms))
        repeats[hash_] += 1
        if len(passages) == _PASSAGES_PER_REPLY:
            yield Reply(passages, more=True)
            passages = []
    yield Reply(passages, claims=claims[:_MAX_CLAIMS], fault="; ".join(faults[:3]) or None)


def _is_purged(path: Path, data: bytes, stores: Path) -> bool:
    """Whether a file is a copy of a purged document, or a purged file in a watched folder, which Lore leaves there."""
    store = path.relative_to(stores).parts[0] if path.is_relative_to(stores) else DEVICE
    purged = layout.purged_documents(stores / store)
    return layout.path_digest(str(path)) in purged.paths or (
        bool(purged.contents) and layout.blob_id(data) in purged.contents
    )
