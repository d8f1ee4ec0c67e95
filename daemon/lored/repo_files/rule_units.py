"""Cutting a rule file's Markdown into its author's units of meaning.

A unit is a list's item, a paragraph with its examples, or a short section. It keeps its words as they were written, and
has before them all that governs it: its headings, the line that introduces its list, and its parent items. So nothing
has to be reworded, and "Never:" stays with what it forbids.
"""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from lored.model.limits import FILE_RULE_CHARACTERS
from lored.model.memories import one_line

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

SEPARATOR = " › "
# A section or an introduced list up to this length is one unit.
_SHORT_CHARACTERS = 600
# Paragraphs that need each other are kept together up to this length.
_LONG_CHARACTERS = 1_200
# A paragraph or a list's usual item with fewer words cannot stand alone.
_FEWEST_WORDS = 4
_FEWEST_WORDS_OF_A_PARAGRAPH = 8
# Of a long paragraph that introduces a list, each item is given only the last sentences.
_LEAD_CHARACTERS = 300
_LISTS = ("bullet_list", "ordered_list")
_REFERS_BACK = re.compile(
    r"(?i)[\W_]*(?:this|these|that|those|it|they|so|or|and|but|then|instead|otherwise|therefore|however|also|here|both"
    r"|as such|in (?:this|that|other|addition)|for (?:example|instance)|e\.g|the (?:same|above|only exception)"
    r"|except\w*|why|reason|rationale|note|examples?|good|bad|correct|incorrect|wrong|right|before|after)\b"
    r"(?! (?:repo|project))|\("
)
# Anywhere in a paragraph's first sentence, these words point to what was said before it.
_POINTS_BACK = re.compile(r"(?i)[^.!?]*\b(?:these|above|the (?:former|latter)|all (?:two|three|four|five)|, either)\b")
_EXCEPTION = re.compile(r"(?i)[\W_]*(?:(?:the )?(?:only |one )?except\w*|but|however|otherwise|instead|unless)\b")
_BOLD_LINE = re.compile(r"[^\w*]*(\*\*|__)[^*\n]+\1:?")
# Bold words that name a paragraph's topic, as in `**Note:** …`, and are not just the start of its sentence.
_BOLD_START = re.compile(r"[^\w*]*(\*\*|__)[^*\n]+?(?:[:.!?]\1|\1 ?(?:[:—–-]|\Z))")
# An introduction that limits the subsections after it, as in "These rules apply only to the old package."
_LIMITS_WHAT_FOLLOWS = re.compile(
    r"(?i)(?=.*\b(?:these|following|below|this (?:file|section))\b).*\b(?:only|never|not|except|unless)\b"
)
_OPENING_TAG = re.compile(r"<([\w-]+)(?: [^<>]*)?(?<!/)>")
_SENTENCE_END = re.compile(r"(?<=[.!?]) +(?=[A-Z`*])")
# Spaces that Markdown does not count as such, as after a bullet that was pasted from a web page.
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u3000]")
_BULLET = re.compile(r"^([ \t]*)[•◦▪] ?", re.MULTILINE)
_TAG = re.compile(r"</?[\w-]+(?: [^<>]*)?>")


class Unit(NamedTuple):
    line: int
    # The headings, introductions and parent items, outermost first.
    context: tuple[str, ...]
    body: str

    @property
    def text(self) -> str:
        return SEPARATOR.join([*self.context, self.body])


class _Block(NamedTuple):
    node: "SyntaxTreeNode"
    line: int
    text: str

    @property
    def is_list(self) -> bool:
        return self.node.type in _LISTS

    @property
    def is_prose(self) -> bool:
        return self.node.type == "paragraph"

    @property
    def is_label(self) -> bool:
        """Whether this is a line in bold that serves as a heading, as `**Forbidden:**` does."""
        is_bold = self.is_prose and _BOLD_LINE.fullmatch(self.text) is not None
        return is_bold and not self.text.rstrip("*_").endswith((".", "!"))

    @property
    def starts_in_bold(self) -> bool:
        return self.is_prose and _BOLD_START.match(self.text) is not None

    @property
    def introduces(self) -> bool:
        return self.is_label or (self.is_prose and self.text.rstrip("*_ ").endswith((":", "：")))

    @property
    def governs_subsections(self) -> bool:
        is_short_prose = self.is_prose and len(self.text) <= _LEAD_CHARACTERS
        return is_short_prose and (self.introduces or _LIMITS_WHAT_FOLLOWS.match(self.text) is not None)


def units_in(markdown: str) -> Iterator[Unit]:
    """Every block of the text is in some unit. One may be longer than a rule may be, if it cannot be divided."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    markdown = _BULLET.sub(r"\1- ", _ODD_SPACE.sub(" ", markdown))
    # Tags such as `<important>` are read as text. As HTML, one would swallow the list or the code that follows it.
    tree = SyntaxTreeNode(MarkdownIt("commonmark", {"html": False}).enable("table").parse(markdown))
    headings: dict[int, str] = {}
    section: list[_Block] = []
    # The last heading, until something stands under it. With nothing there, it is a statement of its own.
    bare: Unit | None = None
    for block in _blocks_of(tree):
        if block.node.type != "heading":
            section.append(block)
            bare = None
            continue
        level, above = int(block.node.tag[1]), max(headings, default=0)
        lead = section.pop() if level > above and section and section[-1].governs_subsections else None
        yield from _units_of(section, tuple(headings.values()))
        if lead:
            headings[above] = SEPARATOR.join(filter(None, [headings.get(above), lead.text]))
        if bare and level <= max(headings):
            yield bare
        headings = {outer: heading for outer, heading in headings.items() if outer < level}
        bare = Unit(block.line, tuple(headings.values()), block.text) if _has_words(block.text) else None
        headings[level] = block.text
        section = []
    yield from _units_of(section, tuple(headings.values()))
    if bare:
        yield bare


def _units_of(blocks: Sequence[_Block], context: tuple[str, ...]) -> Iterator[Unit]:
    """The units of a section, or of a list's item that is too long to be one."""
    context = tuple(filter(None, context))
    if not any(_TAG.sub("", block.text).strip() for block in blocks):
        return
    if _length(blocks) <= _SHORT_CHARACTERS and not any(block.is_list for block in blocks):
        yield _joined(blocks, context)
        return
    # A label governs all that follows it, up to the next paragraph that starts in bold.
    label: tuple[str, ...] = ()
    # A tag such as `<never>` governs all up to its end. These are the open ones, by name.
    tags: dict[str, str] = {}
    for group in _groups(blocks):
        if group[0].starts_in_bold:
            label = ()
        yield from _divided(group, (*context, *tags.values(), *label))
        if group[0].is_label:
            label = (group[0].text,)
        for block in group:
            if block.is_prose and (tag := _OPENING_TAG.match(block.text)):
                tags[tag[1]] = tag[0]
            tags = {name: opening for name, opening in tags.items() if f"</{name}>" not in block.text}


def _groups(blocks: Sequence[_Block]) -> Iterator[list[_Block]]:
    """Keep with a paragraph its lists, code and tables, and the paragraphs that need it."""
    group: list[_Block] = []
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if group and block.is_prose and not group[-1].introduces:
            begins_list = block.introduces and following is not None and following.is_list
            is_fragment = not _has_words(block.text, _FEWEST_WORDS_OF_A_PARAGRAPH) and not begins_list
            refers_back = _REFERS_BACK.match(block.text) or _POINTS_BACK.match(block.text)
            depends = is_fragment or (refers_back and not (block.is_label and begins_list))
            is_under_label = group[0].is_label and not block.starts_in_bold
            if not (depends or is_under_label) or _length([*group, block]) > _LONG_CHARACTERS:
                yield group
                group = []
        group.append(block)
    if group:
        yield group


def _divided(group: Sequence[_Block], context: tuple[str, ...]) -> Iterator[Unit]:
    """A group as one unit, unless it has a list whose items can stand alone or is too long."""
    whole = _joined(group, context)
    is_too_long = len(whole.text) > FILE_RULE_CHARACTERS
    for place, block in enumerate(group):
        before, after = group[:place], group[place + 1 :]
        is_introduced = bool(before) and before[-1].introduces
        # Words after a list, such as "Use X instead", may be about any of its items.
        is_commented = any(one.is_prose for one in after) and len(whole.text) <= _LONG_CHARACTERS
        can_be_cut = block.is_list and not is_commented and _has_rules_as_items(block, is_introduced=is_introduced)
        if can_be_cut or (block.is_list and is_too_long):
            lead = _lead_in(before)
            # What is given to every item need not come once more by itself.
            if before and lead != tuple(one.text for one in before):
                yield from _divided(before, context)
            yield from _units_of_list(block, context + lead)
            if after:
                yield from _divided(after, context if after[0].is_prose else context + lead)
            return
    if is_too_long and len(group) > 1:
        # The words go without their longest example, which becomes a unit that is named as left out.
        longest = max(group[1:], key=lambda block: len(block.text))
        yield from _divided([block for block in group if block is not longest], context)
        yield _joined([longest], context + _lead_in(group[: group.index(longest)]))
    else:
        yield whole


def _has_rules_as_items(block: _Block, *, is_introduced: bool) -> bool:
    """Whether a list is better cut into its items. Steps, fragments and a short list with an introduction are not."""
    items = _blocks_of(block.node)
    is_short = len(block.text) <= _SHORT_CHARACTERS
    if block.node.type == "ordered_list" or (is_short and is_introduced):
        return False
    # Where items introduce other items without indenting them, it is unclear how far each one reaches.
    if any(_is_label([item]) for item in items):
        return False
    return 2 * sum(_has_words(item.text) for item in items) > len(items)


def _units_of_list(block: _Block, context: tuple[str, ...]) -> Iterator[Unit]:
    """An item such as "Never:", with nothing indented below it, governs the items after it."""
    label: tuple[str, ...] = ()
    groups = _with_exceptions(_blocks_of(block.node))
    for items, following in zip(groups, [*groups[1:], None], strict=False):
        if following and not _is_label(following) and _is_label(items):
            label = (items[0].text,)
        else:
            yield from _units_of_items(items, context + label)


def _is_label(items: Sequence[_Block]) -> bool:
    parts = [part for item in items for part in _blocks_of(item.node)]
    return len(parts) == 1 and parts[0].is_prose and parts[0].text.rstrip("*_ ").endswith(":")


def _with_exceptions(items: Sequence[_Block]) -> list[list[_Block]]:
    """Put each item of a list together with the items after it that qualify it."""
    groups: list[list[_Block]] = []
    for item in items:
        if groups and (_EXCEPTION.match(item.text) or _POINTS_BACK.match(item.text)):
            groups[-1].append(item)
        else:
            groups.append([item])
    return groups


def _units_of_items(items: Sequence[_Block], context: tuple[str, ...]) -> Iterator[Unit]:
    unit = _joined(items, context)
    parts = [part for item in items for part in _blocks_of(item.node)]
    if len(unit.text) <= FILE_RULE_CHARACTERS or len(parts) < 2:
        yield unit
    else:
        yield from _units_of(parts[1:], (*context, parts[0].text))


def _lead_in(before: Sequence[_Block]) -> tuple[str, ...]:
    """What governs the block after these: any label among them, and the paragraph just before it."""
    lead = [block.text for block in before[:-1] if block.is_label][-1:]
    if before and before[-1].is_prose:
        sentences = _SENTENCE_END.split(before[-1].text)
        while len(sentences) > 1 and len(" ".join(sentences)) > _LEAD_CHARACTERS:
            sentences.pop(0)
        lead.append(" ".join(sentences))
    return tuple(lead)


def _blocks_of(parent: "SyntaxTreeNode") -> list[_Block]:
    blocks = (_Block(node, (node.map or (0,))[0] + 1, _text_of(node)) for node in parent.children)
    return [block for block in blocks if block.node.type == "heading" or any(map(str.isalnum, block.text))]


def _text_of(node: "SyntaxTreeNode") -> str:
    """A block's Markdown, with each paragraph and item on one line."""
    if node.type == "inline":
        # Code that is indented inside a tag counts as part of a paragraph, and still needs its lines.
        return node.content if "```" in node.content else one_line(node.content)
    if node.type in ("fence", "code_block"):
        return f"```{node.info}\n{node.content.rstrip()}\n```"
    parts = [_text_of(child) for child in node.children]
    if node.type in _LISTS:
        marks = (f"{item.info}." if item.info else "-" for item in node.children)
        return "\n".join(f"{mark} {part}".replace("\n", "\n  ") for mark, part in zip(marks, parts, strict=True))
    return (" | " if node.type == "tr" else "\n").join(parts)


def _joined(blocks: Sequence[_Block], context: tuple[str, ...]) -> Unit:
    return Unit(blocks[0].line, context, "\n".join(block.text for block in blocks))


def _length(blocks: Sequence[_Block]) -> int:
    return sum(len(block.text) + 1 for block in blocks)


def _has_words(text: str, fewest: int = _FEWEST_WORDS) -> bool:
    # In scripts that are written without spaces, a word has about two characters.
    return len(text.split()) >= fewest or sum(not character.isascii() for character in text) >= 2 * fewest
