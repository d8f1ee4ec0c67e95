"""Shared pieces for declaring commands: shell completers, builders of options, and the common options themselves."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from lore_client.cli.calls import EXPLICIT_FALSE, Failed, call_if_running
from lore_client.cli.output import F, command
from lore_client.transport import TransportError

KINDS = ("lesson", "rule", "fix", "note", "state", "decision", "task", "procedure", "digest")
# Click's settings for commands that take free text, which may start with a dash.
# They have no -h, because Click would read the "h" in such a text as that option.
TAKES_TEXT = {"ignore_unknown_options": True, "help_option_names": ["--help"]}


def _completer(operation: str, list_field: str, name_field: str, *fixed_names: str, **request: object) -> Any:
    """Build a shell completer that offers `fixed_names` and the names in a reply. It never starts a daemon."""

    def complete(_context: click.Context, _parameter: click.Parameter, prefix: str) -> list[str]:
        names = list(fixed_names)
        with contextlib.suppress(Failed, TransportError):
            names += [item[name_field] for item in call_if_running(operation, **request)[list_field]]
        return [name for name in dict.fromkeys(names) if name.startswith(prefix)]

    return complete


complete_scope = _completer("scopes", "scopes", "scope", "global", "repo", "branch", "project")
complete_setting = _completer("config", "settings", "key")
complete_address = _completer("list", "items", "key", all=True, limit=1_000)


def scope_option(help_: str) -> Callable[[F], F]:
    return click.option("--scope", metavar="SCOPE", shell_complete=complete_scope, help=help_)


def namespace_option(help_: str) -> Callable[[F], F]:
    return click.option("--ns", "--namespace", "namespace", metavar="NAME", help=help_)


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    """Combine several option decorators into one."""

    def apply(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return apply


def declare(group: click.Group, name: str, help_: str, run: Any, *parameters: Any, **settings: Any) -> None:
    """Add a command to `group` that calls `run` with the values of `parameters` as keywords."""
    command(name, group, help=help_, **settings)(together(*parameters)(run))


def _given_values(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    """Return a repeated option's values, or None if it was not given. A value of '' gives an empty list."""
    return [value for value in values if value] if values else None


def repeatable(option: str, field: str, help_: str, metavar: str = "TEXT") -> Callable[[F], F]:
    return click.option(
        option, field, multiple=True, callback=_given_values, metavar=metavar, help=f"{help_} Repeatable."
    )


def switch(name: str, help_: str) -> Callable[[F], F]:
    """Build a `--NAME/--no-NAME` option. If neither is given, the field is not sent, so the memory keeps its value."""

    def to_field(_context: click.Context, _parameter: click.Parameter, value: bool | None) -> object:
        return EXPLICIT_FALSE if value is False else value

    return click.option(f"--{name}/--no-{name}", default=None, callback=to_field, help=help_)


text = click.argument("words", metavar="TEXT", nargs=-1, required=True)
address = click.argument("address", shell_complete=complete_address)
addresses = click.argument("addresses", metavar="ADDRESS...", nargs=-1, required=True, shell_complete=complete_address)

new_text = click.option("--text", help="The whole new text; - for standard input.")
read_scope = scope_option("One scope, or * for all. Default: those that apply here.")
write_scope = scope_option("Default: this repository, else this project.")
reason = click.option("--reason", help="Why, for the memory's history.")
_force = click.option("--force", is_flag=True, help="With --reason: change a read-only pin.")
reason_and_force = together(reason, _force)
review_by = click.option("--review-by", metavar="DATE", help="When to look at it again: a date, or such as 90d.")
kind = click.option(
    "--kind", type=click.Choice(KINDS, case_sensitive=False), metavar="KIND", help=", ".join(KINDS) + "."
)
audience = repeatable("--audience", "audience", "A label that a reader must have, such as role:reviewer.", "LABEL")
limit = click.option("--limit", type=click.IntRange(1, 10_000), metavar="N", help="At most N. Default: 50.")
least_used = partial(click.option, "--least-used", "order", flag_value="least-used", default=None)
namespace = namespace_option("Which agents may see it. Default: me.")

destination = together(
    scope_option("repo, branch, project, global, or a scope in full. Default: this repository, else this project."),
    namespace,
    click.option("--store", metavar="NAME", help="personal, device or a team store. Default: as the scope is routed."),
)
key_and_destination = together(
    click.option("--key", help="A stable name. Writing it again revises that memory. Default: from the text."),
    destination,
)
memory_fields = together(
    click.option("--title", help="One line. Default: from the text."),
    click.option(
        "--tag", "tags", multiple=True, callback=_given_values, help="Repeatable. Replaces the tags; '' clears them."
    ),
    repeatable("--cue", "cues", "What a user might type when it would help; '' clears them.", "PHRASE"),
    repeatable("--path", "paths", "Limits it to these.", "GLOB"),
    repeatable("--entity", "entities", "What it governs or is about.", "NAME"),
    audience,
    click.option(
        "--ttl-days", type=click.FloatRange(0, 36_500, min_open=True), metavar="DAYS", help="Expire after this."
    ),
    click.option("--clear-ttl", is_flag=True, help="Never expire."),
    click.option("--until", metavar="END", help="A date, task:ID, decision:ID or pr:OWNER/REPO#NUMBER."),
    review_by,
    reason_and_force,
)
_supersedes = repeatable("--supersedes", "supersedes", "One that it replaces.", "ADDRESS")
FIELDS_BY_KIND = {
    "rule": together(
        click.option("--section", metavar="FOLDER", help="In place of --path: a section of the project's map."),
        switch("always", "Send it whatever the task."),
        repeatable("--trigger", "triggers", "Send it only for tasks with one of these.", "WORDS"),
        repeatable("--command", "commands", "Send it before this is run, such as 'git commit'.", "COMMAND"),
        switch(
            "before", "Hold its command, or else an edit of its paths, once in a session, so that it is read first."
        ),
        switch("guard", "Refuse its commands, or else edits of its paths."),
        click.option("--instead", metavar="TEXT", help="What to do in place of what is refused."),
        click.option("--evidence", help="What shows that it holds."),
        repeatable("--link", "links", "Where that is.", "URL"),
    ),
    "decision": together(
        click.option("--rationale", help="Why it was decided so."),
        repeatable("--alternative", "alternatives", "What else was considered."),
        click.option("--consequences", help="What follows from it."),
        _supersedes,
    ),
    "task": together(
        click.option("--due", metavar="DATE", help="A date, or such as 3d; '' clears it."),
        click.option("--blocker", help="What it waits for; '' clears it."),
    ),
    "procedure": together(
        repeatable("--step", "steps", "In their order."),
        repeatable("--source", "sources", "A task or a memory that it comes from.", "ADDRESS"),
        _supersedes,
    ),
}

states = together(
    click.option("--archived", is_flag=True, help="Archived, closed and other retired ones instead of live ones."),
    click.option("--expired", is_flag=True, help="Expired ones instead of live ones."),
    click.option(
        "--status",
        type=click.Choice("active waiting done cancelled deprecated superseded rejected archived".split(), False),
        metavar="STATE",
        help="Only those in this state, such as waiting or done.",
    ),
    click.option("--all", is_flag=True, help="In every state, and shadowed ones too."),
)


def filters(*extra_kinds: str) -> Callable[[F], F]:
    kinds = KINDS + extra_kinds
    return together(
        read_scope,
        click.option("--kind", type=click.Choice(kinds, case_sensitive=False), metavar="KIND", help="Only this kind."),
        repeatable("--tag", "tags", "Only with this tag."),
        click.option("--store", metavar="NAME", help="Only in this store."),
        click.option(
            "--since", metavar="DATE", help="Last written on or after DATE: 2026-03-01, or an age such as 7d."
        ),
        click.option("--until", metavar="DATE", help="Last written on or before DATE."),
    )
