"""The command groups for kinds of memory: `decision`, `task`, `procedure`, `state`, `digest` and `pin`."""

from functools import partial
from typing import Any

import click

from lore_client.cli import options, output
from lore_client.cli.calls import call, call_and_exit_if_json
from lore_client.cli.edits import apply_action, edit, save
from lore_client.cli.queries import history, print_list

_about = click.option("--about", metavar="NAME", help="Only those for this entity or file.")
_least_used = options.least_used(help="Least delivered first.")


def kind_group(kind: str, help_: str, *, add_help: str, add_name: str = "add") -> click.Group:
    """Build the group for a kind of memory, with the commands to add, edit and list."""
    group = click.Group(kind, help=help_)
    kind_fields = options.FIELDS_BY_KIND[kind]
    _add_save(group, add_name, add_help, options.text, kind_fields, options.key_and_destination)
    edit_help = f"Change a {kind}. With no option, open its text in your editor."
    edit_parameters = (options.address, options.new_text, kind_fields, options.memory_fields)
    options.declare(group, "edit", edit_help, edit.callback, *edit_parameters)
    list_help = "List the tasks, overdue first." if kind == "task" else f"List the {kind}s."
    _add_list(group, list_help, _about, _least_used, kind=kind)
    return group


def _add_save(group: click.Group, name: str, help_: str, *parameters: Any) -> None:
    """Add a command that saves a memory of the kind that the group is named for."""
    run = partial(save, kind=group.name)
    options.declare(group, name, help_, run, *parameters, options.memory_fields, context_settings=options.TAKES_TEXT)


def _add_list(group: click.Group, help_: str, *parameters: Any, **filters: Any) -> None:
    run = partial(print_list, **filters)
    options.declare(group, "list", help_, run, options.read_scope, options.states, *parameters, options.limit)


def _add_action(group: click.Group, name: str, help_: str, *parameters: Any, action: str | None = None) -> None:
    """Add a command that applies an action to memories. The action has the command's name unless one is given."""
    run = partial(apply_action, action or name)
    options.declare(group, name, help_, run, options.addresses, *parameters, options.reason_and_force)


_by = partial(click.option, "--by", "other", metavar="ADDRESS", help="The one that replaces it.")

decision = kind_group(
    "decision", "Record decisions, and find those that govern something.", add_help="Record a decision."
)
_add_action(decision, "supersede", "Say that another decision replaces these.", _by(required=True))
_add_action(decision, "reviewed", "Say that a decision still holds, and when to review it next.", options.review_by)


@output.command("governing", decision)
@click.argument("about", metavar="NAME")
@options.read_scope
def governing(**fields: Any) -> None:
    """List the decisions that govern an entity or a file."""
    print_list(kind="decision", **fields)


task = kind_group("task", "Track work that outlasts a session.", add_help="Open a task.")
_add_action(task, "start", "Say that work has begun, which clears a blocker.")
_add_action(task, "close", "Close tasks as done.")
_add_action(task, "cancel", "Close tasks that will not be done.")
_add_action(task, "reopen", "Open tasks again.", action="restore")


@output.command("reconcile", task)
@options.read_scope
def reconcile(scope: str | None) -> None:
    """Suggest the open tasks that a later commit message or memory reports done. Nothing is closed."""
    reply = call_and_exit_if_json("reconcile", scope=scope)
    output.memories([(item["id"], item["title"], item["source"], item["says"]) for item in reply["suggestions"]])
    output.note("Close them with `lorectl task close ID...`." if reply["suggestions"] else "No task seems done.")


procedure = kind_group(
    "procedure",
    "Turn what recurs into reviewed steps.",
    add_name="propose",
    add_help="Propose a procedure. TEXT says when it applies. It needs steps and two sources, and waits for review.",
)
_add_action(procedure, "deprecate", "Stop serving procedures.", _by(required=False))


@output.command("candidates", procedure)
@options.read_scope
@options.limit
def candidates(**fields: Any) -> None:
    """Show the closed tasks and recurring lessons that are about one entity or error."""
    reply = call_and_exit_if_json("procedure_candidates", **fields)
    rows = [
        (candidate["about"], output.short_id(source["id"]), source["kind"], source["title"])
        for candidate in reply["candidates"]
        for source in candidate["sources"]
    ]
    output.table(("About", "Id", "Kind", ""), rows)
    if not rows:
        output.note("Nothing has recurred enough for a procedure.")


state = click.Group("state", help="Keep one current state for each subject, with its history.")
_add_save(state, "set", "Replace the state of SUBJECT.", click.argument("subject"), options.text, options.destination)
_add_list(state, "List the current states.", kind="state")


@output.command("history", state)
@click.argument("subject")
@click.pass_context
def state_history(context: click.Context, subject: str) -> None:
    """Show the states that SUBJECT has had."""
    context.invoke(history, address=call("suggest_key", text=subject, kind="state")["key"])


digest = click.Group("digest", help="Sum up a period. The latest digest is in every briefing.")
_period = click.option("--period", metavar="FIRST..LAST", help="Or a day, or an age. Default: the last seven days.")
_add_save(digest, "add", "Save a digest.", options.text, _period, options.key_and_destination)
_add_list(digest, "List the digests.", kind="digest")


@output.command("gather", digest)
@_period
@options.read_scope
def gather(**fields: Any) -> None:
    """Print what was saved, decided, closed and said in a period, to write a digest from."""
    reply = call_and_exit_if_json("digest_material", **fields)
    if reply["text"]:
        output.say(reply["text"])
    else:
        output.note(f"Nothing happened in {reply['period']}.")


pin = click.Group("pin", help="Keep memories at the top of every briefing.")
_priority = click.option(
    "--priority", type=click.IntRange(-1_000, 1_000), metavar="N", help="Highest first. Default: 0."
)
_read_only = options.switch("read-only", "Refuse changes that do not come with --force and a reason.")
_add_action(pin, "add", "Pin memories, or change their pins.", _priority, options.audience, _read_only, action="pin")
_add_action(pin, "remove", "Make pins ordinary memories again.", action="unpin")
_add_list(pin, "List the pins, by priority.", pinned=True)
