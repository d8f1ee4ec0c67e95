"""`decision`, `task`, `procedure`, `state`, `digest` and `pin`, and the commands that every kind has."""

from typing import Any

import click

from lore_client.cli import fields as options
from lore_client.cli import output
from lore_client.cli.arguments import TAKES_TEXT, complete_address, reading_scope, switch, together
from lore_client.cli.calls import call
from lore_client.cli.reading import history, print_list
from lore_client.cli.writing import act, change, save

_text = click.argument("words", metavar="TEXT", nargs=-1, required=True)
_address = click.argument("address", shell_complete=complete_address)
_addresses = click.argument("addresses", metavar="ADDRESS...", nargs=-1, required=True, shell_complete=complete_address)
_about = click.option("--about", metavar="NAME", help="Only those for this entity or file.")
_least_used = click.option(
    "--least-used", "order", flag_value="least-used", default=None, help="Least delivered first."
)


def declare(group: click.Group, name: str, help_: str, run: Any, *parameters: Any, **settings: Any) -> None:
    output.command(name, group, help=help_, **settings)(together(*parameters)(lambda **fields: run(**fields)))


def group_for(kind: str, help_: str, adding: tuple[str, str]) -> click.Group:
    """With the commands to add, edit and list."""
    group, own = click.Group(kind, help=help_), options.OF_KIND[kind]

    def add(**fields: Any) -> None:
        save(kind=kind, **fields)

    declare(group, *adding, add, _text, own, options.placing, options.common, context_settings=TAKES_TEXT)
    new_text = click.option("--text", help="The whole new text; - for standard input.")
    declare(
        group,
        "edit",
        f"Change a {kind}. With no option, open its text in your editor.",
        change,
        _address,
        new_text,
        own,
        options.common,
    )
    _listing(group, f"List the {kind}s{', overdue first' * (kind == 'task')}.", _about, _least_used, kind=kind)
    return group


def _listing(group: click.Group, help_: str, *parameters: Any, **fixed: Any) -> None:
    declare(
        group,
        "list",
        help_,
        lambda **fields: print_list(**fixed, **fields),
        reading_scope,
        options.states,
        *parameters,
        options.limit,
    )


def _action(group: click.Group, name: str, action: str, help_: str, *parameters: Any) -> None:
    declare(
        group,
        name,
        help_,
        lambda **fields: act(action, **fields),
        _addresses,
        *parameters,
        options.reason,
        options.force,
    )


def _by(*, required: bool) -> Any:
    return click.option("--by", "other", metavar="ADDRESS", required=required, help="The one that replaces it.")


decision = group_for(
    "decision", "Record decisions, and find those that govern something.", ("add", "Record a decision.")
)
_action(decision, "supersede", "supersede", "Say that another decision replaces these.", _by(required=True))
_action(
    decision, "reviewed", "reviewed", "Say that a decision still holds, and when to review it next.", options.review_by
)


@output.command("governing", decision)
@click.argument("about", metavar="NAME")
@reading_scope
def governing(**fields: Any) -> None:
    """List the decisions that govern an entity or a file."""
    print_list(kind="decision", **fields)


task = group_for("task", "Track work that outlasts a session.", ("add", "Open a task."))
_action(task, "start", "start", "Say that work has begun, which clears a blocker.")
_action(task, "close", "close", "Close tasks as done.")
_action(task, "cancel", "cancel", "Close tasks that will not be done.")
_action(task, "reopen", "restore", "Open tasks again.")


@output.command("reconcile", task)
@reading_scope
def reconcile(scope: str | None) -> None:
    """Suggest the open tasks that a later commit message or memory reports done. Nothing is closed."""
    reply = call("reconcile", scope=scope)
    if not output.answered(reply):
        output.memories([(its["id"], its["title"], its["source"], its["says"]) for its in reply["suggestions"]])
        output.note("Close them with `lorectl task close ID...`." if reply["suggestions"] else "No task seems done.")


procedure = group_for(
    "procedure",
    "Turn what recurs into reviewed steps.",
    (
        "propose",
        "Propose a procedure. TEXT says when it applies. It needs steps and two sources, and waits for review.",
    ),
)
_action(procedure, "deprecate", "deprecate", "Stop serving procedures.", _by(required=False))


@output.command("candidates", procedure)
@reading_scope
@options.limit
def candidates(**fields: Any) -> None:
    """Show the closed tasks and recurring lessons that are about one entity or error."""
    reply = call("procedure_candidates", **fields)
    if not output.answered(reply):
        found = [(its["about"], source) for its in reply["candidates"] for source in its["sources"]]
        output.table(
            ("About", "Id", "Kind", ""),
            [(about, output.short_id(its["id"]), its["kind"], its["title"]) for about, its in found],
        )
        if not found:
            output.note("Nothing has recurred enough for a procedure.")


state = click.Group("state", help="Keep one current state for each subject, with its history.")
declare(
    state,
    "set",
    "Replace the state of SUBJECT.",
    lambda **fields: save(kind="state", **fields),
    click.argument("subject"),
    _text,
    options.destination,
    options.common,
    context_settings=TAKES_TEXT,
)
_listing(state, "List the current states.", kind="state")


@output.command("history", state)
@click.argument("subject")
@click.pass_context
def state_history(context: click.Context, subject: str) -> None:
    """Show the states that SUBJECT has had."""
    context.invoke(history, address=call("suggest_key", text=subject, kind="state")["key"])


digest = click.Group("digest", help="Sum up a period. The latest digest is in every briefing.")
_period = click.option("--period", metavar="FIRST..LAST", help="Or a day, or an age. Default: the last seven days.")
declare(
    digest,
    "add",
    "Save a digest.",
    lambda **fields: save(kind="digest", **fields),
    _text,
    _period,
    options.placing,
    options.common,
    context_settings=TAKES_TEXT,
)
_listing(digest, "List the digests.", kind="digest")


@output.command("gather", digest)
@_period
@reading_scope
def gather(**fields: Any) -> None:
    """Print what was saved, decided, closed and said in a period, to write a digest from."""
    reply = call("digest_material", **fields)
    if not output.answered(reply):
        output.say(reply["text"]) if reply["text"] else output.note(f"Nothing happened in {reply['period']}.")


pin = click.Group("pin", help="Keep memories at the top of every briefing.")
_action(
    pin,
    "add",
    "pin",
    "Pin memories, or change their pins.",
    click.option("--priority", type=click.IntRange(-1_000, 1_000), metavar="N", help="Highest first. Default: 0."),
    options.audience,
    switch("read-only", "Refuse changes that do not come with --force and a reason."),
)
_action(pin, "remove", "unpin", "Make pins ordinary memories again.")
_listing(pin, "List the pins, by priority.", pinned=True)
