"""What a page says of its own standing, and the parts of a decision record."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lored.model.graph.claims import AMENDS, PARTLY_SUPERSEDES, SUPERSEDES, Ref, slug, snake_name
from lored.model.graph.page_fields import Field, label_of
from lored.model.graph.page_links import Links
from lored.model.graph.page_status import PARTLY, as_said, starts_with_status, status_in
from lored.model.memories import one_line, shorten
from lored.model.pages import Block, Page
from lored.model.standing import PARTLY_SUPERSEDED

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
_SUCCESSION = re.compile(
    rf"\b(?P<before>{PARTLY} )?(?:(?P<later>super[sc]eded|replaced|obsoleted|deprecated|amended)"
    rf"(?P<between> {PARTLY})? (?:by|in favou?r of)|(?P<earlier>super[sc]edes|replaces|obsoletes|amends))\b"
    rf"(?P<after>:? (?:parts? of|{PARTLY}))?",
    re.IGNORECASE,
)
# What may stand before a verb such as "supersedes", outside the status, for the record itself to be its subject.
_ABOUT_ITSELF = re.compile(
    r"(?:^|[.:\]] )[\W_]{0,12}(?:this|the present)(?: (?:adr|decision|record|document|proposal|rfc|one)){0,2} "
    r"(?:(?:is|has been|was|now|also) ){0,3}$",
    re.IGNORECASE,
)
# These are the record too if they supersede something. In "It was superseded by", an earlier one is usually meant.
_IT = re.compile(r"(?:^|\. )(?:It|This [\w-]+) (?:also )?$")
_TOP_LEVEL_ITEM = re.compile(r"[-*+] [\W\d_]{0,20}")
_NOT_YET = re.compile(r"\b(?:will|would|may|might|could|should|to|not|never)(?: \w+ly)?(?: be| yet)? $", re.IGNORECASE)
# What follows the name of a record of which only a part is meant.
_ONLY_A_PART = re.compile(rf"['’]s\b|,? \(?(?:§|(?:sections?|only|regarding|{PARTLY})\b)", re.IGNORECASE)
# A notice at the top of a page, such as "> **Deprecated:** use…" or "This guide is superseded by…".
_NOTICE = re.compile(
    r"[\W_]{0,12}(?:(?:note|warning|caution|important|danger)[\W_]{1,12})?"
    r"(?:this (?:document|page|guide|design|proposal|spec\w*|note|plan|rfc|adr|runbook) "
    r"(?:is|has been|was)(?: now| a)? "
    rf"(?=\w)|(?=(?:{PARTLY} )?\w+[*_]{{0,2}}(?:$|[:.!,\]]| by\b| in favou?r\b| [-–—] )))"
    rf"((?:{PARTLY} )?(?:super[sc]eded|deprecated|obsolete|outdated|rejected|withdrawn|draft)\b"
    # In "Deprecated: the `timeout` option", the notice is not about the page.
    r"(?![*_: ]+(?:the )?`).*)",
    re.IGNORECASE | re.DOTALL,
)
_TITLE_MARK = re.compile(r"[\[(](superseded|deprecated|obsolete|rejected|withdrawn|draft)[\])]", re.IGNORECASE)
_RECORD_NUMBER = re.compile(r"\b(?:adr|decision|record)[ #_-]{0,2}0*(\d{1,5})\b", re.IGNORECASE)
# A page that is named by its file, or a record by a number that is padded with zeros or stands alone.
_FILE_OR_NUMBER = re.compile(r"(?<![\w./#-])(?P<file>[\w./-]+\.md)\b|(?<![\w./#-])0\d{1,4}\b(?!-)|^[:\s]*\d{1,3}\s*$")
# A decision in one sentence: "In the context of…, we decided for…".
_Y_STATEMENT = re.compile(r"\W*in the context of\b.{0,600}?\bwe\W{1,3}decided\b", re.IGNORECASE | re.DOTALL)
_PLACEHOLDER = re.compile(r"\{\{.*?\}\}|<%.*?%>")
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
    blocks = blocks or [block for block in page.blocks if "proposal" in map(label_of, block.headings)]
    return blocks or [block for block in page.blocks if _Y_STATEMENT.match(block.prose)]


def is_record(page: Page, stem: str, *, has_status: bool) -> bool:
    """Whether a page has the form of a decision record."""
    sections = set(map(section_of, page.blocks))
    if "decision" in sections:
        return "context" in sections or has_status or bool(record_number(stem) and "consequences" in sections)
    blocks = decision_blocks(page) if has_status else []
    return bool(blocks and ("context" in sections or _Y_STATEMENT.match(blocks[0].prose)))


def is_template(page: Page, stem: str) -> bool:
    words = {word for word in slug(stem).split("-") if not word.isdigit()}
    is_named_so = "template" in words and words <= _TEMPLATE_WORDS
    # A title such as "Escape {{ name }} in emails" has words of its own.
    is_form = has_placeholder(page.title) and len(re.findall(r"[^\W\d]+", _PLACEHOLDER.sub("", page.title))) < 3
    return is_named_so or is_form or bool(re.fullmatch(r"\[[^\[\]]+\]|\{[^{}]+\}", page.title))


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
        self._has_decision = bool(decision_blocks(page))
        # The line of the status, and its whole wording.
        self.line, self.wording = next(self._wordings(), (1, ""))

    def _wordings(self) -> Iterator[tuple[int, str]]:
        """Yield what may be the page's status, best first."""
        own = [field for field in self._fields if not (field.subject or field.section or field.form == "item")]
        yield from ((field.line, field.value) for field in own if field.name == "status" and field.value)
        blocks = [block for block in self._page.blocks if list(map(label_of, block.headings[-1:])) == ["status"]]
        # A page that is no record may have such a heading for any reason, as for the status of a request.
        if blocks and len(blocks[0].headings) <= 2 and (self._has_decision or _starts_with_status(blocks[0])):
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
        return status_in(self._links.removed(as_said(self.wording[:2_000])))

    @property
    def note(self) -> str:
        """The status as a reader sees it."""
        text = re.sub(r"[*`]|\[x\] ", "", self._links.as_read(as_said(self.wording[:2_000]).replace("![", "[")))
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
        text = as_said(text[:2_000])
        links = self._links.find(text)
        verbs = [verb for verb in _SUCCESSION.finditer(text) if not any(x.start < verb.start() < x.end for x in links)]
        for number, verb in enumerate(verbs, 1):
            if _NOT_YET.search(text[: verb.start()][-30:]) or not (is_status or _is_about_itself(verb)):
                continue
            if (verb["later"] or verb["earlier"]).lower().startswith("amend"):
                predicate = AMENDS
            elif verb["before"] or verb["between"] or verb["after"]:
                predicate = PARTLY_SUPERSEDES
            else:
                predicate = PARTLY_SUPERSEDES if verb["later"] and self.status == PARTLY_SUPERSEDED else SUPERSEDES
            rest = text[verb.end() : verbs[number].start() if number < len(verbs) else None]
            for other, end in self._records_at_start_of(rest):
                is_partial = predicate == SUPERSEDES and _ONLY_A_PART.match(rest, end)
                yield Succession(line, PARTLY_SUPERSEDES if is_partial else predicate, other, bool(verb["later"]))

    def _records_at_start_of(self, text: str) -> Iterator[tuple[Ref, int]]:
        """Yield the pages that a text starts by naming, up to the first other words, each with the end of its name."""
        linked = self._links.find(text)
        names = [(link.start, link.end, link.ref or _numbered(link.label)) for link in linked]
        for match in _RECORD_NUMBER.finditer(text):
            names.append((*match.span(), _numbered(match[0])))
        for match in _FILE_OR_NUMBER.finditer(text):
            if match["file"]:
                names.append((*match.span(), self._links.file_ref(match["file"])))
            elif self._has_decision:
                names.append((*match.span(), _numbered(f"ADR {match[0].strip(': ')}")))
        position = 0
        for start, end, ref in sorted(names, key=lambda name: (name[0], -name[1])):
            if start < position:
                continue  # It is a part of the name before it, such as a link's label.
            if not re.fullmatch(r"(?i)(?:[\s:,&*_]|\b(?:and|the|adr|decision|record)\b)*+", text[position:start]):
                return
            position = end
            yield from [(ref, end)] if ref else []


def _is_about_itself(verb: re.Match[str]) -> bool:
    """Whether a verb in a line of a record's text has the record as its subject."""
    before = verb.string[: verb.start()][-100:]
    # Without a capital or a bullet, a line's first word may go on with the sentence of the line before.
    starts_line = _TOP_LEVEL_ITEM.fullmatch(before) or (not before.strip(">*_ ") and verb[0][0].isupper())
    is_top_level = not verb.string[:1].isspace()
    return bool(
        (starts_line and is_top_level) or _ABOUT_ITSELF.search(before) or (verb["earlier"] and _IT.search(before))
    )


def _with_blank_lines(blocks: list[Block]) -> str:
    """Join blocks so that each line stays as far from the first as it is in the page."""
    lines: list[str] = []
    for block in blocks:
        lines += [""] * (block.line - blocks[0].line - len(lines))
        lines += block.prose.split("\n")
    return "\n".join(lines)


def _starts_with_status(block: Block) -> bool:
    return len(block.prose.split("\n")[0]) < 200 and starts_with_status(block.prose)


def _numbered(text: str) -> Ref | None:
    match = _RECORD_NUMBER.match(text)
    return Ref(f"ADR {match[1]}") if match else None
