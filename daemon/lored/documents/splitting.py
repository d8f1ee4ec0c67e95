"""Splitting a parsed document into passages. A decision record also gives its decision."""

import itertools
from collections import Counter
from collections.abc import Iterator
from datetime import date

from msgspec.structs import replace

from lored.documents.requests import ParsedPassage
from lored.index.terms import terms_of
from lored.model.details import DECISION, Details
from lored.model.entries import derive_id
from lored.model.graph.claims import GOVERNS, Claim
from lored.model.graph.page_claims import PageClaimReader
from lored.model.graph.page_fields import label_of
from lored.model.graph.page_standing import SECTIONS, decision_blocks, section_of
from lored.model.memories import shorten
from lored.model.pages import Block, Page, passage_hash
from lored.model.standing import Standing

_MOST_TERMS_OF_A_RECORD = 2_000
_SECTION_CHARACTERS = 6_000
_CODE_OWNERS_TITLE = "Code owners"


def passages_of(page: Page, reader: PageClaimReader, claims: list[tuple[int, Claim]]) -> Iterator[ParsedPassage]:
    standing = reader.standing()
    if reader.type == DECISION and not reader.is_template and (decision := _decision_of(page, reader, claims)):
        standing = replace(standing, decision=decision.hash)
        yield replace(decision, standing=standing)
    header = "\n".join(page.header)[:4_000].strip()
    blocks = [Block(2, (), header, ""), *page.blocks] if header else page.blocks
    repeats: Counter[str] = Counter()
    for block in blocks or [Block(1, (), page.title, "")]:
        yield _passage(page.title_of(block), block.text, block.line, standing, reader.decided_on, repeats)


def code_owner_passages(text: str, numbers: set[int]) -> list[ParsedPassage]:
    """Return these lines of a `CODEOWNERS` file as passages."""
    lines = text.split("\n")
    repeats: Counter[str] = Counter()
    return [
        _passage(_CODE_OWNERS_TITLE, lines[number - 1].strip(), number, Standing(()), None, repeats)
        for number in sorted(numbers)
    ]


def _passage(
    title: str, text: str, line: int, standing: Standing, day: date | None, repeats: Counter[str]
) -> ParsedPassage:
    """`repeats` counts the passages of the document so far, by their hashes."""
    hash_ = passage_hash(title, text)
    repeats[hash_] += 1
    return ParsedPassage(
        hash_, repeats[hash_] - 1, line, title, text, " ".join(terms_of(f"{title}\n{text}")), standing, day
    )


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
