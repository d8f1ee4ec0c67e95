"""Arguments and options that several commands share."""

import contextlib
import difflib
import re
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click

from lore_client import files
from lore_client.cli.calls import NO, Failed, Reply, call_if_running
from lore_client.transport import TransportError

F = TypeVar("F", bound=Callable[..., Any])

KINDS = ("lesson", "rule", "fix", "note", "state", "decision", "task", "procedure", "digest")
# For commands whose argument is free text, which may well start with a dash.
# They have no -h, which would be found inside such a text.
TAKES_TEXT = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
_SCOPE = r"global|project::[^:]+|repo::[^:\s]+|branch::[^:\s]+::[^:\s]+"
_OPTION = re.compile(r"--[a-z][\w-]*(=.*)?|-[a-z]")


def _completing(
    operation: str, field: str, names: Callable[[Reply], list[str]], *always: str, **request: object
) -> Any:
    """Completion from a running daemon. Pressing Tab never starts one."""

    def complete(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
        found = list(always)
        with contextlib.suppress(Failed, TransportError):
            found += [name for item in call_if_running(operation, **request)[field] for name in names(item)]
        return [name for name in dict.fromkeys(found) if name.startswith(start)]

    return complete


complete_scope = _completing("scopes", "scopes", lambda item: [item["scope"]], "global", "repo", "branch", "project")
complete_setting = _completing("config", "settings", lambda item: [item["key"]])
complete_address = _completing("list", "items", lambda item: [item["key"]], all=True, limit=1_000)


def scope_option(help_: str) -> Callable[[F], F]:
    return click.option("--scope", metavar="SCOPE", shell_complete=complete_scope, help=help_)


reading_scope = scope_option("One scope, or * for all. Default: those that apply here.")


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return apply


def listed(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    """A repeated option's values, or None if it was not given. An empty value gives an empty list."""
    return [value for value in values if value] if values else None


def repeated(option: str, field: str, help_: str, metavar: str = "TEXT") -> Callable[[F], F]:
    return click.option(option, field, multiple=True, callback=listed, metavar=metavar, help=f"{help_} Repeatable.")


def switch(name: str, help_: str) -> Callable[[F], F]:
    """`--NAME` or `--no-NAME`. With neither, the field is kept."""

    def sent(_context: click.Context, _parameter: click.Parameter, value: bool | None) -> object:
        return NO if value is False else value

    return click.option(f"--{name}/--no-{name}", default=None, callback=sent, help=help_)


def joined(words: tuple[str, ...]) -> str:
    """Free text from one argument or several. Among several, one that looks like an option is a mistyped one."""
    if len(words) > 1 and (option := next(filter(_OPTION.fullmatch, words), None)):
        known = [name for parameter in click.get_current_context().command.params for name in parameter.opts]
        near = difflib.get_close_matches(option, known, 1, 0.5) or [
            name for name in known if name.startswith(f"-{option}")
        ]
        hint = f"Did you mean {near[0]}? " if near else ""
        raise click.UsageError(
            f"No such option: {option}. {hint}If it is part of the text, put the whole text in quotes."
        )
    return " ".join(words)


def read_text(name: str) -> str:
    """A file's text, or standard input's for `-`."""
    try:
        if name == "-":
            return files.decode(sys.stdin.buffer.read()).text
        with open(name, "rb") as file:
            return files.decode(file.read()).text
    except files.NotText as error:
        raise Failed(f"In {'the input' if name == '-' else name}, {error}.") from None


def is_scope(text: str) -> bool:
    return re.fullmatch(_SCOPE, text, re.IGNORECASE) is not None


def addressed(words: tuple[str, ...]) -> tuple[str, str, tuple[str, ...]] | None:
    """The scope and key that some arguments start with, as `SCOPE::KEY` or `SCOPE KEY`, and the rest."""
    if words and (found := re.fullmatch(rf"({_SCOPE})::(.+)", words[0], re.IGNORECASE)):
        return found[1], found[2], words[1:]
    if len(words) > 1 and is_scope(words[0]):
        return words[0], words[1], words[2:]
    return None


def address_of(words: tuple[str, ...], scope: str | None, key: str | None) -> tuple[str, ...]:
    """Addresses, from any of LoreKit's forms too."""
    if key:
        named = scope or next(iter(words), None)
        return (f"{named}::{key}" if named else key,)
    if scope:
        return tuple(f"{scope}::{word}" for word in words)
    return (f"{words[0]}::{words[1]}",) if len(words) == 2 and is_scope(words[0]) else words
