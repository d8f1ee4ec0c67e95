"""Arguments and options that several commands share."""

import contextlib
import re
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click

from lore_client import files
from lore_client.cli.calls import Failed, call_if_running
from lore_client.transport import TransportError

F = TypeVar("F", bound=Callable[..., Any])

KINDS = ("lesson", "rule", "fix", "note", "state", "decision", "task", "procedure", "digest")
# For commands whose argument is free text, which may well start with a dash.
TAKES_TEXT = {"ignore_unknown_options": True}


def complete_scope(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    names = ["global", "repo", "branch", "project"]
    with contextlib.suppress(Failed, TransportError):
        names += [scope["scope"] for scope in call_if_running("scopes")["scopes"]]
    return [name for name in dict.fromkeys(names) if name.startswith(start)]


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


def joined(words: tuple[str, ...]) -> str:
    """Free text from one argument or several. Among several, one that looks like an option is a mistyped one."""
    if len(words) > 1 and (
        option := next((word for word in words if re.fullmatch(r"--[a-z][\w-]*(=.*)?", word)), None)
    ):
        raise click.UsageError(f"No such option: {option}. If it is part of the text, put the whole text in quotes.")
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
