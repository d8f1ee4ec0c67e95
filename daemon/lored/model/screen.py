"""The screen: the check of all incoming text for size, hidden characters and secrets.

It applies to what callers write, to text read from files and transcripts, and to entries read from a journal.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import UNSET

from lored.model import limits, scopes
from lored.model.comments import mark_comments, without_comments, without_whole_comments
from lored.model.decoding import replace_surrogates
from lored.model.details import NO_DETAILS
from lored.model.entries import UNDO, Entry
from lored.model.errors import Invalid, Refused, TooLarge
from lored.model.graph.claims import CLAIM, EXTRACTION, Extraction, ToldClaim
from lored.model.hidden import find_hidden, mark_hidden, strip_hidden
from lored.model.memories import MEMORY, Change, is_record_for, one_line
from lored.model.merge import UndoBody
from lored.model.outcomes import OUTCOME, Outcome
from lored.model.places import ALIAS, BINDING, Alias, Clone
from lored.model.secrets import mask
from lored.model.secrets.common import LONGEST_REMEMBERED
from lored.model.spans import find_spans, without_spans
from lored.model.unicode import normalise_unicode

# Raise this with any change to what counts as a secret. An entry written under another version is not checked for
# secrets again, so that an upgrade never withholds a memory that Lore had accepted.
VERSION = 4

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]{0,40}[mK]")
_PRIVATE = re.compile(r"<\s{0,9}/\s{0,9}private|(?<![\w`])<\s{0,9}private", re.IGNORECASE)
_NAMESPACE = re.compile(r"\w[\w.-]{0,63}")


class Screen:
    """Screens the fields of one write, and collects the kinds of secret that it masked."""

    def __init__(self) -> None:
        self.masked: list[str] = []

    def text(self, value: str, field: str = "text") -> str:
        # Colour codes come with pasted output, and hide nothing once they are gone.
        value = re.sub(r"\r\n?", "\n", _COLOUR_CODE.sub("", value.removeprefix("\ufeff"))).rstrip().lstrip("\n")
        if not value:
            raise Invalid(f"The {field} is empty. Say what should be remembered.")
        if (size := len(value.encode())) > limits.TEXT_BYTES:
            raise TooLarge(
                f"The {field} has {size:,} bytes, and the limit is 64 KiB ({limits.TEXT_BYTES:,} bytes). "
                "Shorten it, or split it into several memories."
            )
        return self._clean(value, field)

    def line(self, value: str, field: str, limit: int) -> str:
        if len(value) > limit:
            raise TooLarge(f"The {field} has {len(value):,} characters, and the limit is {limit}. Shorten it.")
        # Joining lines can turn two harmless halves into a secret's assignment, so the joined line is screened too.
        return self._clean(normalise_name(self._clean(value, field)), field)

    def name(self, value: str, field: str, limit: int = limits.LABEL_CHARACTERS) -> str:
        if not (name := self.line(value, field, limit)):
            raise Invalid(f"The {field} is empty. Give one, or leave it out.")
        return name

    def names(self, values: Iterable[str], field: str) -> tuple[str, ...]:
        return tuple(sorted({self.name(value, field) for value in limited_distinct(values, field)}))

    def cues(self, values: Iterable[str]) -> tuple[str, ...]:
        """Screen a memory's cues. They keep their order, and empty and repeated ones are dropped."""
        distinct = limited_distinct(filter(str.strip, values), "cue", limits.CUES)
        return tuple(dict.fromkeys(self.name(value, "cue", limits.CUE_CHARACTERS) for value in distinct))

    def _clean(self, value: str, field: str) -> str:
        if hidden := find_hidden(value):
            raise Refused(
                f"The {field} holds {hidden}, which could carry instructions that a person cannot see. "
                "Remove it and try again."
            )
        masked = mask(value)
        self.masked += masked.kinds
        return masked.text


def limited_distinct(values: Iterable[str], field: str, limit: int = limits.LABELS) -> list[str]:
    """Return the distinct values, and raise as soon as there are too many, before any work is done on them."""
    distinct: dict[str, None] = {}
    for value in values:
        distinct[value] = None
        if len(distinct) > limit:
            raise TooLarge(f"A memory has too many {field}s, and the limit is {limit}. Give fewer.")
    return list(distinct)


def sanitize(text: str, *, keep_lines: bool = False, markdown: bool = False, said: bool = False) -> str:
    """Clean text from a file or a transcript, where there is no writer to whom a refusal could be reported.

    This removes hidden characters (first, since one could split a tag or a secret) and `<private>` spans, and masks
    secrets. It also removes what Lore itself injected, or a memory would come back as something that was said.

    With `keep_lines`, the remaining text keeps its line numbers. Set `markdown` for a Markdown file and `said` for a
    turn of a conversation, to also remove the HTML comments that a person would not see.
    """
    clean = _remembered_sanitize if len(text) <= LONGEST_REMEMBERED else _sanitize
    return clean(text, keep_lines, markdown, said)


def _sanitize(text: str, keep_lines: bool, markdown: bool, said: bool) -> str:
    text = strip_hidden(re.sub(r"\r\n?", "\n", _COLOUR_CODE.sub("", replace_surrogates(text))))
    if "<" in text:
        # Unless there is a closing tag somewhere, `List<Private>` and a tag in backticks are code, not private spans.
        if has_private_tag(text):
            text = without_spans(text, "private", to_the_end=True, keep_lines=keep_lines)
        text = without_spans(text, "lore-recall|lore-request|lore-refusal", to_the_end=False, keep_lines=keep_lines)
    if markdown:
        text = without_comments(text, keep_lines=keep_lines)
    elif said:
        text = without_whole_comments(text)
    text = mask(text, keep_lines=keep_lines).text
    # Some hidden characters are allowed only next to certain others, which may have just been removed.
    return strip_hidden(text if keep_lines else text.strip())


_remembered_sanitize = functools.lru_cache(maxsize=2_000)(_sanitize)


def reveal_hidden(text: str, *, markdown: bool = False) -> str:
    """Make hidden characters and comments visible. For imports from other tools, from which nothing is dropped."""
    text = mark_hidden(_COLOUR_CODE.sub("", replace_surrogates(text).removeprefix("\ufeff")))
    return mark_comments(text, "<U+003C>") if markdown else text


def has_private_tag(value: Any) -> bool:
    """Whether a text, or any string among nested values, has something that even looks like a `<private>` tag."""
    return any(_PRIVATE.search(text) for text in _strings(value))


def private_spans(value: Any) -> set[str]:
    """The private spans of a text, or of the strings among nested values. A tag such as `<privateKey>` starts none."""
    tagged = filter(has_private_tag, _strings(value))
    return {text[start:end] for text in tagged for start, end in find_spans(text, "private", to_the_end=True)}


def normalise_name(name: str) -> str:
    """Return the canonical form of a key or a tag."""
    return normalise_unicode("NFC", one_line(name))


def is_clean(text: str) -> bool:
    return not find_hidden(text) and not mask(text).kinds


def check_scope(scope: str) -> str:
    """Refuse a scope with a secret or a hidden character. Masking it would turn it into a different scope."""
    if not is_clean(scope):
        raise Refused("The scope holds a secret or a hidden character. Name another.")
    return scope


def check_namespace(namespace: str) -> str:
    if not _NAMESPACE.fullmatch(namespace) or not is_clean(namespace):
        raise Invalid("A namespace is one word of up to 64 letters, digits, dots and hyphens, such as backend.")
    return namespace


def reason_to_withhold(entry: Entry) -> str | None:
    """Return why an entry from a journal must be withheld, or None. The reason never quotes the entry."""
    try:
        if not _is_well_formed(entry):
            return "its body is malformed"
        for text in _strings([entry.body, msgspec.to_builtins(entry.caller)]):
            find = _remembered_fault_in if len(text) <= LONGEST_REMEMBERED else _fault_in
            if fault := find(text, entry.screen in (None, VERSION)):
                return fault
    except (msgspec.ValidationError, RecursionError):
        return "its body is malformed"
    return None


def _fault_in(text: str, checks_secrets: bool) -> str | None:
    if hidden := find_hidden(text):
        return f"it holds {hidden}"
    if checks_secrets and (kinds := mask(text).kinds):
        return f"it holds a secret ({kinds[0]})"
    return None


# Most entries have the same scope, namespace and caller as the one before.
_remembered_fault_in = functools.lru_cache(maxsize=100)(_fault_in)


def _is_well_formed(entry: Entry) -> bool:
    if entry.type == ALIAS:
        alias = msgspec.convert(entry.body, Alias)
        return alias.record == entry.record and scopes.is_scope(alias.old) and scopes.is_scope(alias.new)
    if entry.type == BINDING:
        binding = msgspec.convert(entry.body, Clone)
        return binding.record == entry.record and scopes.is_scope(binding.scope)
    if entry.type in (CLAIM, EXTRACTION):
        body = (
            msgspec.convert(entry.body, ToldClaim) if entry.type == CLAIM else msgspec.convert(entry.body, Extraction)
        )
        site = body if isinstance(body, ToldClaim) else body.site
        return entry.time is not None and body.record == entry.record and (not site or scopes.is_scope(site.scope))
    if entry.type == UNDO:
        return bool(msgspec.convert(entry.body, UndoBody))
    if entry.type == OUTCOME:
        return bool(msgspec.convert(entry.body, Outcome)) and entry.time is not None
    return entry.type != MEMORY or _is_well_formed_change(entry)


def _is_well_formed_change(entry: Entry) -> bool:
    change = msgspec.convert(entry.body, Change)
    if change.details:
        NO_DETAILS.with_fields(change.details)  # Raises if a value has the wrong type.
    # Masking can lengthen a text that was within the limit when it was written.
    if entry.time is None or (change.text is not UNSET and len(change.text) > 4 * limits.TEXT_BYTES):
        return False
    if change.namespace is UNSET or change.scope is UNSET or change.key is UNSET:
        return change.namespace is change.scope is change.key
    return scopes.is_scope(change.scope) and is_record_for(entry.record, change.namespace, change.scope, change.key)


def _strings(value: Any) -> Iterator[str]:
    """Yield the strings among nested values, and the names of tags, which are stored as keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from item if name == "tags" and isinstance(item, dict) else _strings(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)
