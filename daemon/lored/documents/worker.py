"""The worker that screens and parses documents."""

import itertools
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from lore_client import files
from lored.documents.requests import ParsedPassage, ReadDocument, Reply
from lored.documents.roots import MARKDOWN
from lored.index.terms import terms_of
from lored.model import limits
from lored.model.comments import without_obsidian_comments
from lored.model.decoding import replace_surrogates
from lored.model.details import DECISION, Details
from lored.model.entries import derive_id
from lored.model.graph.claims import GOVERNS, Claim
from lored.model.graph.page_claims import PageClaimReader
from lored.model.graph.page_fields import label_of
from lored.model.graph.page_standing import SECTIONS, decision_blocks, section_of
from lored.model.memories import one_line, shorten
from lored.model.pages import Block, Page, passage_hash, read_page, without_embedded_files
from lored.model.screen import sanitize
from lored.model.stores import DEVICE
from lored.store import layout
from lored.system import disk
from lored.system.repositories import find_checkout
from lored.system.schemas import schema_in_force

_PASSAGES_PER_REPLY = 200
_MAX_CLAIMS = 2_000
_MOST_TERMS_OF_A_RECORD = 2_000
_SECTION_CHARACTERS = 6_000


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
    page = _page_of(text, path)
    page_path, folder = _place_of(path, root, stores)
    claim_reader = PageClaimReader(page, page_path, schema_in_force(stores), folder=folder)
    claims = claim_reader.claims()
    faults = [*page.faults, *claim_reader.faults]
    if len(claims) > _MAX_CLAIMS:
        faults.append(f"only its first {_MAX_CLAIMS:,} facts are taken; split it")
    passages = []
    for passage in _passages_of(page, claim_reader, claims) if text.strip() else ():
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


def _passages_of(page: Page, reader: PageClaimReader, claims: list[tuple[int, Claim]]) -> Iterator[ParsedPassage]:
    standing = reader.standing()
    if reader.type == DECISION and not reader.is_template and (decision := _decision_of(page, reader, claims)):
        standing = replace(standing, decision=decision.hash)
        yield replace(decision, standing=standing)
    header = "\n".join(page.header)[:4_000].strip()
    blocks = [Block(2, (), header, ""), *page.blocks] if header else page.blocks
    repeats: Counter[str] = Counter()
    for block in blocks or [Block(1, (), page.title, "")]:
        title = page.title_of(block)
        hash_ = passage_hash(title, block.text)
        terms = " ".join(terms_of(f"{title}\n{block.text}"))
        yield ParsedPassage(hash_, repeats[hash_], block.line, title, block.text, terms, standing, reader.decided_on)
        repeats[hash_] += 1


def _decision_of(page: Page, reader: PageClaimReader, claims: list[tuple[int, Claim]]) -> ParsedPassage | None:
    """Return a record's decision, with its other sections as details. It is found by any word of the record."""
    blocks = decision_blocks(page) or [block for block in page.blocks if not section_of(block)]
    if not blocks:
        return None

    def section(name: str) -> str:
        return _joined(page, [block for block in page.blocks if section_of(block) == name])

    alternatives = section("alternatives")
    details = Details(
        rationale=section("context") or None,
        alternatives=(alternatives,) if alternatives else (),
        consequences=section("consequences") or None,
        entities=tuple(claim.object.name for _, claim in claims if claim.predicate == GOVERNS and claim.object),
    )
    words = dict.fromkeys(term for block in page.blocks for term in terms_of(f"{page.title_of(block)}\n{block.text}"))
    terms = " ".join(itertools.islice(words, _MOST_TERMS_OF_A_RECORD))
    text = _joined(page, blocks)
    hash_ = derive_id(DECISION, page.title, text, terms, str(reader.decided_on), repr(details), digits=24)
    return ParsedPassage(
        hash_, 0, blocks[0].line, page.title, text, terms, reader.standing(), reader.decided_on, details
    )


def _joined(page: Page, blocks: list[Block]) -> str:
    """Join a section's blocks, each under the subheading that it has in the page."""
    parts: list[str] = []
    for headings, group in itertools.groupby(blocks, lambda block: block.headings):
        if headings and label_of(headings[-1]) not in (*SECTIONS, "proposal") and headings != (page.heading,):
            parts.append(f"{headings[-1]}:")
        parts += [block.text for block in group]
    return shorten("\n\n".join(parts), _SECTION_CHARACTERS)


def _is_purged(path: Path, data: bytes, stores: Path) -> bool:
    """Whether a file is a copy of a purged document, or a purged file in a watched folder, which Lore leaves there."""
    store = path.relative_to(stores).parts[0] if path.is_relative_to(stores) else DEVICE
    purged = layout.purged_documents(stores / store)
    return layout.path_digest(str(path)) in purged.paths or (
        bool(purged.contents) and layout.blob_id(data) in purged.contents
    )
