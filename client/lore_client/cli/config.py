"""The commands that show and change settings: `config` and `trust`."""

import json
import os
from functools import partial

import click

from lore_client.cli import output
from lore_client.cli.calls import Failed, Reply, call_and_exit_if_json
from lore_client.cli.options import complete_setting, declare

_key = click.argument("key", shell_complete=complete_setting)
_value = click.argument("value")
_repo = click.option("--repo", "repository", is_flag=True, help="In this repository's .lore.toml, not your own file.")
_yes = click.option("--yes", is_flag=True, help="Do not ask before dropping values from a list such as exclude.")

config = output.group_with_default("config", "Show or change settings.", default="show")


@output.command("show", config)
def show() -> None:
    """Show the settings in force here, and which layer decided each."""
    reply = call_and_exit_if_json("config")
    _print_settings(reply)
    output.note(f"Your file: {reply['user_file']}")
    if reply["repository_file"] and os.path.lexists(reply["repository_file"]):
        output.note(f"This repository's: {reply['repository_file']} ({'' if reply['trusted'] else 'not '}trusted)")


@output.command("get", config)
@_key
def get(key: str) -> None:
    """Print one setting's value."""
    reply = call_and_exit_if_json("config", key=key)
    if len(reply["settings"]) == 1:
        output.say(_format_value(reply["settings"][0]["value"]))
    else:
        _print_settings(reply)


@output.command("trust")
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False))
@click.option("--revoke", is_flag=True, help="Take trust back.")
@click.option("--yes", is_flag=True, hidden=True)
def trust(folder: str | None, revoke: bool, yes: bool) -> None:
    """Let a repository's .lore.toml do more than switch things off.

    A trusted repository can add instructions for your agents, and set budgets, tags, expiry and its own scope.
    Lore follows its rule files, such as AGENTS.md, and reads its memory files.
    Trust covers all its worktrees and later versions of the file.
    """
    reply = call_and_exit_if_json("trust", cwd=folder and os.path.abspath(folder), revoke=revoke)
    output.say(f"{reply['folder']} is {'trusted' if reply['trusted'] else 'no longer trusted'}.")
    if reply["applies"]:
        output.say(f"These now apply: {', '.join(reply['applies'])}.")
    output.say_each(reply["notices"], "yellow")


def _set(key: str, repository: bool, yes: bool, value: str | None = None) -> None:
    """Set a setting, or unset it if there is no value. If that would drop values from a list, ask first."""
    try:
        _change(key=key, value=value, repository=repository, drop=yes)
    except Failed as failure:
        if failure.code != "conflict":
            raise
        if not output.can_ask():
            raise Failed(f"{failure} To drop that all the same, add --yes.", failure.code) from None
        output.confirm(f"{failure}\nDrop it all the same?", yes=False, default=False)
        _change(key=key, value=value, repository=repository, drop=True)


def _change(**fields: object) -> None:
    _print_settings(call_and_exit_if_json("set_config", **fields))


def _print_settings(reply: Reply) -> None:
    rows = [(setting["key"], setting["layer"], _format_value(setting["value"])) for setting in reply["settings"]]
    output.table(("Setting", "Decided by", "Value"), rows)
    if reply["waiting"]:
        keys = ", ".join(reply["waiting"])
        output.say(f"The repository's file also sets {keys}. Run `lorectl trust` to allow it.", "yellow")
    for problem in reply["problems"]:
        output.say(f"Problem: {problem}", "yellow")


def _format_value(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False).removesuffix(".0")


_add = partial(_change, change="add")
_remove = partial(_change, change="remove")
declare(config, "set", "Change a setting. A list is written a,b or as in TOML.", _set, _key, _value, _repo, _yes)
declare(config, "unset", "Remove a setting from the file.", _set, _key, _repo, _yes)
declare(config, "add", "Add one value to a list, such as a folder to exclude.", _add, _key, _value, _repo)
declare(config, "remove", "Remove one value from a list.", _remove, _key, _value, _repo)
