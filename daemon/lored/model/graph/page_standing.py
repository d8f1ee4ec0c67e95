"""What a page says of its own standing, and the parts of a decision record."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lored.model.graph.claims import AMENDS, PARTLY_SUPERSEDES, SUPERSEDES, Ref, slug, snake_name
from lored.model.graph.page_fields import Field, label_of
from lored.model.graph.page_links import Links
from lored.model.memories import one_line, shorten
from lored.model.pages import Block, Page
from lored.model.standing import IN_FORCE, PARTLY_SUPERSEDED, STATE_BY_STATUS, UNDECIDED

# The headings of a decision record, and the property that each gives.
SECTIONS = {
    "status": "status",
    "context": "context",
    "context_and_problem_statement": "context",
    "decision": "decision",
    "decisions": "decision",
    "decision_outcome": "decision",
    "consequences": "consequences",
    "alternatives": "alternatives",
    "alternatives_considered": "alternatives",
    "considered_options": "alternatives",
}
_PARTLY = r"(?:partly|partially|in part)"
_STATUSES = "|".join(sorted([*IN_FORCE, *UNDECIDED, *STATE_BY_STATUS], key=len, reverse=True))
# A status counts where it starts a clause, perhaps after a date or a symbol. "Replaces the rejected plan" has none.
_STATUS = re.compile(
    rf"(?:^|[,;.(→>]|\band\b)[\W\d_]{{0,30}}(?:(?:now|later|then|since|was|is) ){{0,2}}({_PARTLY} )?({_STATUSES})\b"
    rf"( {_PARTLY}| \({_PARTLY}\))?",
    re.MULTILINE,
)
_SUCCESSION = re.compile(
    rf"\b(?P<before>{_PARTLY} )?(?:(?P<later>super[sc]eded|replaced|obsoleted|deprecated|amended)"
    rf"(?P<between> {_PARTLY})? (?:by|in favou?r of)|(?P<earlier>super[sc]edes|replaces|obsoletes|amends))\b"
    rf"(?P<after>:? (?:parts? of|{_PARTLY}))?",
    re.IGNORECASE,
)
# What may stand before a verb such as "supersedes" for the page itself to be its subject.
_ABOUT_ITSELF = re.compile(
    r"(?:^|[.:\]] )[\W_]{0,12}(?:(?:this|the present)(?: [\w-]+){0,2}? |it )?(?:(?:is|has been|was|now|also) ){0,3}$",
    re.IGNORECASE,
)
# A notice at the top of a page, such as "> **Deprecated:** use…" or "This guide is superseded by…".
_NOTICE = re.compile(
    r"[\W_]{0,12}(?:(?:note|warning|caution|important|danger)[\W_]{1,12})?"
    r"(?:this (?:document|page|guide|design|proposal|spec\w*|note|plan|rfc|adr|runbook) "
    r"(?:is|has been|was)(?: now| a)? "
    rf"(?=\w)|(?=(?:{_PARTLY} )?\w+[*_]{{0,2}}(?:$|[:.!,\]]| by\b| in favou?r\b| [-–—] )))"
    rf"((?:{_PARTLY} )?(?:super[sc]eded|deprecated|obsolete|rejected|withdrawn|draft)\b.*)",
    re.IGNORECASE | re.DOTALL,
)
_TITLE_MARK = re.compile(r"[\[(](superseded|deprecated|obsolete|rejected|withdrawn|draft)[\])]", re.IGNORECASE)
_RECORD_NUMBER = re.compile(r"\b(?:adr|decision|record)[ #_-]{0,2}0*(\d{1,5})\b", re.IGNORECASE)
_TEMPLATE_WORDS = {"template", "adr", "madr", "decision", "record", "rfc", "minimal", "bare", "xxxx", "nnnn"}
_NOTE_CHARACTERS = 240


class Succession(NamedTuple):
    line: int
    predicate: str
    other: Ref
    # Whether the other page is the later one.
    is_replaced: bool


def section_of(block: Block) -> str | None:
    """Return the part of a decision record that a block is in. The innermost known heading decides."""
    return next(filter(None, (SECTIONS.get(label_of(heading)) for heading in reversed(block.headings))), None)


def decision_blocks(page: Page) -> list[Block]:
    """Return the blocks that say what was decided. Some records keep the heading "Proposal" once it is accepted."""
    blocks = [block for block in page.blocks if section_of(block) == "decision"]
    return blocks or [block for block in page.blocks if "proposal" in map(label_of, block.headings)]


def is_record(page: Page, stem: str, *, has_status: bool) -> bool:
    """Whether a page has the form of a decision record."""
    sections = set(map(section_of, page.blocks))
    if "decision" in sections:
        return "context" in sections or has_status or bool(record_number(stem) and "consequences" in sections)
    return has_status and "context" in sections and bool(decision_blocks(page))


def is_template(page: Page, stem: str) -> bool:
    words = {word for word in slug(stem).split("-") if not word.isdigit()}
    is_named_so = "template" in words and words <= _TEMPLATE_WORDS
    return is_named_so or has_placeholder(page.title) or bool(re.fullmatch(r"\[[^\[\]]+\]|\{[^{}]+\}", page.title))


def has_placeholder(text: str) -> bool:
    return "{{" in text or "<%" in text


def record_number(stem: str) -> int | None:
    """Return the number that a record's file name starts with. A date is not one."""
    match = re.match(r"(?:adr[ _-]?)?(\d{1,5})(?!\d|-\d\d-\d\d)", stem, re.IGNORECASE)
    return int(match[1]) if match else None


class StandingReader:
    """Reads a page's status, and which pages it replaces or is replaced by."""

    def __init__(self, page: Page, fields: Sequence[Field], links: Links) -> None:
        """`fields` are those of the front matter and of the text."""
        self._page = page
        self._fields = fields
        self._links = links
        # The line of the status, and its whole wording.
        self.line, self.wording = next(self._wordings(), (1, ""))

    def _wordings(self) -> Iterator[tuple[int, str]]:
        """Yield what may be the page's status, best first."""
        own = [field for field in self._fields if not (field.subject or field.section or field.form == "item")]
        yield from ((field.line, field.value) for field in own if field.name == "status" and field.value)
        blocks = [block for block in self._page.blocks if list(map(label_of, block.headings[-1:])) == ["status"]]
        # A page that is no record may have such a heading for any reason, as for the status of a request.
        if blocks and len(blocks[0].headings) <= 2 and (decision_blocks(self._page) or _starts_with_status(blocks[0])):
            own_blocks = [block for block in blocks if block.headings == blocks[0].headings]
            yield blocks[0].line, _with_blank_lines(own_blocks)
        for field in own:
            if field.name in ("draft", "deprecated") and field.value.lower() in ("true", "yes"):
                yield field.line, field.name
        for block in self._page.blocks[:2]:
            is_at_top = block.headings in ((), (self._page.heading,))
            if is_at_top and (notice := _NOTICE.match(one_line(block.prose[:1_000].replace("\n>", "\n")))):
                yield block.line, notice[1]
        if mark := _TITLE_MARK.search(self._page.title):
            yield 1, mark[1]

    @functools.cached_property
    def status(self) -> str:
        """The status in a word or two, if it is a known one. People append to a status, so the last one counts."""
        text = re.sub(r"~~.*?~~", "", self._links.removed(self.wording[:2_000])).lower().replace("superced", "supersed")
        matches = _STATUS.findall(text)
        if not matches:
            return ""
        before, status, after = matches[-1]
        return PARTLY_SUPERSEDED if (before or after) and status in STATE_BY_STATUS else str(status)

    @property
    def note(self) -> str:
        """The status as a reader sees it."""
        text = re.sub(r"~~.*?~~|[*`]", "", self._links.as_read(self.wording[:2_000]))
        lines = [line.strip(" >-") for line in text.split("\n")]
        ended = (f"{line}." if line[-1].isalnum() else line for line in lines if line)
        return shorten(one_line(" ".join(ended)).rstrip("."), _NOTE_CHARACTERS)

    def successions(self, *, is_record: bool) -> Iterator[Succession]:
        """Yield what the status and the fields say, and in a record also any sentence that is about the record."""
        for offset, text in enumerate(self.wording.split("\n")):
            yield from self._successions_in(text, self.line + offset, is_status=True)
        for field in self._fields:
            if not field.subject and _SUCCESSION.fullmatch(verb := snake_name(field.name).replace("_", " ")):
                yield from self._successions_in(f"{verb} {field.value}", field.line, is_status=True)
        for block in self._page.blocks if is_record else ():
            for number, text in enumerate(block.prose.split("\n"), block.line):
                yield from self._successions_in(text, number, is_status=False)

    def _successions_in(self, text: str, line: int, *, is_status: bool) -> Iterator[Succession]:
        text = re.sub(r"~~.*?~~", "", text[:2_000])
        links = self._links.find(text)
        verbs = [verb for verb in _SUCCESSION.finditer(text) if not any(x.start < verb.start() < x.end for x in links)]
        for number, verb in enumerate(verbs, 1):
            if not (is_status or _ABOUT_ITSELF.search(text[: verb.start()])):
                continue
            if (verb["later"] or verb["earlier"]).lower().startswith("amend"):
                predicate = AMENDS
            elif verb["before"] or verb["between"] or verb["after"]:
                predicate = PARTLY_SUPERSEDES
            else:
                predicate = PARTLY_SUPERSEDES if verb["later"] and self.status == PARTLY_SUPERSEDED else SUPERSEDES
            rest = text[verb.end() : verbs[number].start() if number < len(verbs) else None]
            for other in self._records_at_start_of(rest):
                yield Succession(line, predicate, other, bool(verb["later"]))

    def _records_at_start_of(self, text: str) -> Iterator[Ref]:
        """Yield the pages that a text starts by naming, with links or as `ADR-0005`, up to the first other words."""
        linked = self._links.find(text)
        names = [(link.start, link.end, link.ref or _numbered(link.label)) for link in linked]
        for match in _RECORD_NUMBER.finditer(text):
            if not any(link.start <= match.start() < link.end for link in linked):
                names.append((*match.span(), _numbered(match[0])))
        position = 0
        for start, end, ref in sorted(names, key=lambda name: name[0]):
            if not re.fullmatch(r"(?i)(?:[\s:,&*_]|\b(?:and|the|adr|decision|record)\b)*+", text[position:start]):
                return
            position = end
            yield from [ref] if ref else []


def _with_blank_lines(blocks: list[Block]) -> str:
    """Join blocks so that each line stays as far from the first as it is in the page."""
    lines: list[str] = []
    for block in blocks:
        lines += [""] * (block.line - blocks[0].line - len(lines))
        lines += block.prose.split("\n")
    return "\n".join(lines)


def _starts_with_status(block: Block) -> bool:
    return len(block.prose.split("\n")[0]) < 200 and _STATUS.match(block.prose.lower()) is not None


def _numbered(text: str) -> Ref | None:
    match = _RECORD_NUMBER.match(text)
    return Ref(f"ADR {match[1]}") if match else None
