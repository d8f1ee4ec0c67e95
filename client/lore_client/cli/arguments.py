"""Parsing of the values that commands are given: free text, files and memories' addresses."""

import difflib
import re

import click

from lore_client import files
from lore_client.cli.calls import Failed

_SCOPE = r"global|project::[^:]+|repo::[^:\s]+|branch::[^:\s]+::[^:\s]+"
_OPTION = re.compile(r"--[a-z][\w-]*(=.*)?|-[a-z]")


def join_words(words: tuple[str, ...]) -> str:
    """Join arguments into one text. If there are several, any that looks like an option is refused as a typo."""
    option = next(filter(_OPTION.fullmatch, words), None)
    if len(words) == 1 or not option:
        return " ".join(words)
    names = [name for parameter in click.get_current_context().command.params for name in parameter.opts]
    similar = difflib.get_close_matches(option, names, 1, 0.5)
    similar += [name for name in names if name.startswith(f"-{option}")]
    hint = f"Did you mean {similar[0]}? " if similar else ""
    raise click.UsageError(f"No such option: {option}. {hint}If it is part of the text, put the whole text in quotes.")


def read_text(name: str) -> str:
    """Read a text file, or standard input if the name is `-`."""
    try:
        with click.open_file(name, "rb") as file:
            return files.decode(file.read()).text
    except files.NotText as error:
        raise Failed(f"In {'the input' if name == '-' else name}, {error}.") from None


def is_scope(text: str) -> bool:
    return re.fullmatch(_SCOPE, text, re.IGNORECASE) is not None


def split_address(words: tuple[str, ...]) -> tuple[str, str, str] | None:
    """Return the scope, key and text of arguments of the form `SCOPE::KEY TEXT` or `SCOPE KEY TEXT`."""
    if len(words) == 2 and (match := re.fullmatch(rf"({_SCOPE})::(.+)", words[0], re.IGNORECASE)):
        return match[1], match[2], words[1]
    return words if len(words) == 3 and is_scope(words[0]) else None


def parse_addresses(words: tuple[str, ...], scope: str | None, key: str | None) -> tuple[str, ...]:
    """Return the addresses that the arguments name, also in LoreKit's forms: `SCOPE KEY`, `--scope` and `--key`."""
    if key:
        scope = scope or next(iter(words), None)
        return (f"{scope}::{key}" if scope else key,)
    if scope:
        return tuple(f"{scope}::{word}" for word in words)
    return (f"{words[0]}::{words[1]}",) if len(words) == 2 and is_scope(words[0]) else words
