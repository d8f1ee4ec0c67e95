"""Finds what the user typed in a message that a host presents as the user's.

A host sends much else to the model in the user's role: a launcher's preamble, an editor's open files, another agent's
message, the news that a background task has ended. Taken for the user's words, these would become a hand-off's request
or a proposed rule, and would steer recall. The hooks and the readers of transcripts all call `typed_by_user`.

Nobody can list every launcher, so most of this goes by shape. Programs put their text in a *block*: an element whose
name has `_` or `-`, standing on its own before or after the user's words. A web component that the user pastes has that
shape too, so a block stays if there is a sign that it was pasted.

This runs in the prompt hook, so each step must take time linear in the length of the text.
"""

import itertools
import re
from collections import defaultdict
from typing import NamedTuple

# A message that begins in one of these ways is the host's from start to end.
_HOST_MESSAGE = re.compile(
    r"""
      (?:\w{1,40}\ operation|Operation)\ (?:stopped|blocked)\ by\ hook:
    | [A-Z][\w:]{1,80}\ hook\ (?:feedback:|blocking\ error\ from\ command:)
    | \[(?:Request\ interrupted\ by\ user|SYSTEM\ NOTIFICATION|MESSAGE\ FROM\ NON-USER)
    | (?:Another\ Claude\ session|The\ coordinator)\ sent\ a\ message(?:\ while\ you\ were\ working)?:
    | This\ session\ is\ being\ continued\ from\ a\ previous\ conversation
    | \#\ (?:AGENTS\.md\ instructions\ for\ |Context\ from\ my\ IDE\ setup:)
    | Tool\ loaded\.\Z
    """,
    re.VERBOSE,
)
# The line that Claude Code puts after a task's notification.
_AFTER_NOTIFICATION = re.compile(r"\s*+(?:Read the output file to retrieve the result|Full transcript available at):.*")

# Codex's editor and app put their context first, under headings that end in a colon, and the request last.
_CONTEXT_HEADING = re.compile(r"##? [^\n]{1,80}:\r?\n")
_REQUEST_HEADING = re.compile(r"^## My request(?: for \w{1,20})?:", re.MULTILINE)

# When the user approves a plan, Claude Code starts afresh with a prompt that has the agent's plan between these texts.
_BEFORE_PLAN = "Implement the following plan:"
_AFTER_PLAN = "If you need specific details from before exiting plan mode"

_TAG = re.compile(r"<(?P<closing>/?)(?P<name>[A-Za-z][A-Za-z0-9]{0,40}+[-_][\w-]{1,60}+)(?:\s[^<>]{0,1000}+|/)?>")
# Later tags are taken for plain text, so that a huge pasted document cannot hold up a hook.
_MOST_TAGS = 10_000
# The blocks that are known to be a program's. They go even from the middle of a prompt, and whatever they hold.
_KNOWN_NAMES = re.compile(
    r"system[-_](?:reminder|instruction)|ide_\w+|task-notification|(?:teammate|cross-session|agent)-message"
    r"|(?:local-)?command-(?:name|message|args|caveat|stdout|stderr)|bash-(?:input|stdout|stderr)|lore-(?:recall|request)"
)
# Some launchers put the user's words in a block too.
_USER_NAMES = re.compile(r"user[-_](?:query|request|prompt|message|input)")
# The start of a web component: it has an attribute of HTML or of a framework, or its first child is an HTML element.
_WEB_COMPONENT = re.compile(
    r"""
      [^>]*?\s(?:(?:class|className|style|slot|href|src|v-[\w:.-]+|[:@*\#][\w:.-]+|[\[(]+[\w.-]+[\])]+)=|[\w-]+=\{)
    | [^>]*+>\s*+<(?:a|button|div|form|h[1-6]|img|input|label|li|option|p|span|svg|table|template|ul)[\s/>]
    """,
    re.VERBOSE,
)
# How much of a block's start is searched for those signs, and how much of the user's words for the block's name.
_SEARCHED_CHARACTERS = 2_000
# As in the screen, `List<Private>` and a tag in backticks are code, and open no span.
_PRIVATE_TAG = re.compile(r"(?:<\s{0,9}(?P<closing>/)|(?<![\w`])<)\s{0,9}private(?:\s[^<>]{0,500})?>", re.IGNORECASE)
_LINE_END = re.compile(r"[ \t\r]*+(?:\n|\Z)")


class _Block(NamedTuple):
    # In lower case.
    name: str
    # Where the block starts and ends in the text, and where the body between its tags does.
    start: int
    end: int
    body_start: int
    body_end: int


def typed_by_user(message: str) -> str:
    """Return the user's own words in a message, or "" if it has none."""
    text = message.strip()
    if text.startswith("<command-") and (command := _slash_command(text)):
        return command
    if plan := approved_plan(text):
        title = plan.partition("\n")[0].lstrip("# ").removeprefix("Plan: ")
        return f"{_BEFORE_PLAN} {title}".strip()
    text = _without_editor_context(_without_blocks(text))
    return "" if _HOST_MESSAGE.match(text) else text


def approved_plan(message: str) -> str:
    """Return the agent's plan, if this is the message with which the host hands it back once approved. Else ""."""
    if not message.startswith(_BEFORE_PLAN):
        return ""
    return message.removeprefix(_BEFORE_PLAN).rpartition(_AFTER_PLAN)[0].strip()


def _slash_command(text: str) -> str:
    """Turn Claude Code's record of a slash command back into the line that was typed. "" if it had no arguments."""
    name = text.partition("<command-name>")[2].partition("</command-name>")[0]
    arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0].strip()
    return f"{name} {arguments}" if name and arguments else ""


def _without_editor_context(text: str) -> str:
    headings = list(_REQUEST_HEADING.finditer(text)) if _CONTEXT_HEADING.match(text) else []
    if not headings:
        return text
    # Take the last one, since the text that is selected in the editor may have such a heading too.
    start = headings[-1].end()
    return (_open_private_tags(text[:start]) + text[start:]).strip()


def _without_blocks(text: str) -> str:
    blocks = _blocks_in(text)
    if not blocks:
        return text
    # `gaps[n]` is the text before `blocks[n]`, and the last gap is the text after all of them.
    starts = [0, *(block.end for block in blocks)]
    ends = [*(block.start for block in blocks), len(text)]
    gaps = [text[start:end] for start, end in zip(starts, ends, strict=True)]
    injected = _injected_blocks(text, blocks, gaps)
    is_only_blocks = not "".join(gaps).strip()
    parts = [gaps[0]]
    for block, gap_after in zip(blocks, gaps[1:], strict=True):
        if is_only_blocks and _USER_NAMES.fullmatch(block.name):
            parts.append(text[block.body_start : block.body_end])
        elif block not in injected:
            parts.append(text[block.start : block.end])
        elif not _KNOWN_NAMES.fullmatch(block.name):
            # The user may have typed this block after all, and begun a private span in it.
            parts.append(_open_private_tags(text[block.body_start : block.body_end]))
        parts.append(gap_after)
    return "".join(parts).strip()


def _injected_blocks(text: str, blocks: list[_Block], gaps: list[str]) -> set[_Block]:
    """The known blocks, and those in an unbroken row at the text's start or end that show no sign of being pasted."""
    words = " ".join(gaps).strip()
    mentioned = set(re.findall(r"[\w-]+", words[:_SEARCHED_CHARACTERS].lower()))

    def looks_injected(block: _Block) -> bool:
        if _KNOWN_NAMES.fullmatch(block.name):
            return True
        if block.name in mentioned or block.name == "pasted_content":
            return False
        opening = text[block.start : min(block.end, block.start + _SEARCHED_CHARACTERS)]
        return "_" in block.name or not _WEB_COMPONENT.match(opening)

    injected = {block for block in blocks if _KNOWN_NAMES.fullmatch(block.name)}
    for block, gap_before in zip(blocks, gaps, strict=False):
        if gap_before.strip() or not looks_injected(block):
            break
        injected.add(block)
    # Words that end in a colon, such as "Fix this:", introduce something that the user has pasted.
    if not words.endswith((":", "\N{FULLWIDTH COLON}")):
        for block, gap_after in zip(reversed(blocks), reversed(gaps), strict=False):
            if gap_after.strip() or not looks_injected(block):
                break
            injected.add(block)
    return injected


def _blocks_in(text: str) -> list[_Block]:
    """The outermost elements that stand on their own, in order. An element within a sentence is no block."""
    elements = _elements_in(text)
    element_starts = {element.start for element in elements}
    blocks: list[_Block] = []
    previous_end = 0
    for element in elements:
        if element.start < previous_end:
            continue
        before = text[previous_end : element.start].rstrip(" \t")
        follows_block = not before and previous_end == (blocks[-1].end if blocks else 0)
        begins_line = follows_block or before.endswith("\n")
        ends_line = element.end in element_starts or _LINE_END.match(text, element.end)
        has_several_lines = text.find("\n", element.start, element.end) >= 0
        previous_end = element.end
        if _KNOWN_NAMES.fullmatch(element.name):
            is_block = not before.endswith("`")
        else:
            is_block = begins_line and bool(ends_line or has_several_lines)
        if is_block:
            if element.name == "task-notification" and (line := _AFTER_NOTIFICATION.match(text, element.end)):
                previous_end = line.end()
            blocks.append(element._replace(end=previous_end))
    return blocks


def _elements_in(text: str) -> list[_Block]:
    """Pair the opening and closing tags whose names have `_` or `-`. The elements are in the order of their starts."""
    elements = []
    open_tags = defaultdict[str, list[re.Match[str]]](list)
    last_closing: dict[str, re.Match[str]] = {}
    for tag in itertools.islice(_TAG.finditer(text), _MOST_TAGS):
        name = tag["name"].lower()
        if tag[0].endswith("/>"):
            elements.append(_Block(name, tag.start(), tag.end(), tag.end(), tag.end()))
        elif not tag["closing"]:
            open_tags[name].append(tag)
        elif open_tags[name]:
            elements.append(_element_between(open_tags[name].pop(), tag))
            last_closing[name] = tag
    # A known block whose body mentions its own opening tag has one closing tag too few. It ends at the last one.
    for name, closing in last_closing.items():
        if _KNOWN_NAMES.fullmatch(name):
            for tag in open_tags[name]:
                begins_line = tag.start() == 0 or text[tag.start() - 1] == "\n"
                if begins_line and tag.start() < closing.start():
                    elements.append(_element_between(tag, closing))
    return sorted(elements, key=lambda element: element.start)


def _element_between(opening: re.Match[str], closing: re.Match[str]) -> _Block:
    return _Block(opening["name"].lower(), opening.start(), closing.end(), opening.end(), closing.start())


def _open_private_tags(removed: str) -> str:
    """The `<private>` tags that a removed text leaves open. They must stay, or what follows would be recorded."""
    depth = 0
    for tag in _PRIVATE_TAG.finditer(removed):
        depth = max(depth - 1, 0) if tag["closing"] else depth + 1
    return "<private>" * depth
