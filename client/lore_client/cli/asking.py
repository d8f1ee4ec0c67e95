"""Asking a person, which is done only in a terminal."""

import sys

import click


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def confirm(question: str, *, yes: bool, default: bool = True) -> None:
    """Returns only with leave to go on."""
    sys.stdout.flush()
    if not yes:
        if not can_ask():
            raise click.UsageError("There is no terminal to ask in. Add --yes to make these changes.")
        click.confirm(question, default=default, abort=True, err=True)
