"""Putting the daemon's messages in the terms of the command line.

The daemon words a message once, for every caller, and puts the names of a request's fields between backticks. Agents
and programs send those fields, but a person types options and arguments, so here `ttl_days` becomes --ttl-days.
"""

import re

import click

# Quoted text is a user's own. It is matched only so that any backticks in it are left alone.
_NAMED = r"""
      (?<!\w)(?:".*"|'[^']*')(?!\w)
    | [Tt]he\ view\ `(?P<view>\w+)`
    | [Tt]he\ `(?P<tool>\w+)`\ tool
    | `(?P<field>\w+)(?:\[\d+\])?`
"""
# The groups whose commands take fields that only one kind of memory has, such as a rule's evidence.
_KIND_GROUPS = ("rule", "decision", "task", "procedure", "state", "digest", "pin")


def for_command_line(message: str) -> str:
    """Name the running command's options and arguments in place of fields, and commands in place of agents' tools."""
    context = click.get_current_context(silent=True)
    if context is None:
        return message

    def reword(match: re.Match[str]) -> str:
        if match["view"]:
            return f"`lorectl graph {match['view']}`"
        if match["tool"]:
            return f"`lorectl {match['tool']}`"
        # A word that the user typed, such as the name of a setting, is not a field even if one has the same name.
        if not match["field"] or match["field"] in context.params.values():
            return match[0]
        return _typed_as(match["field"], context.command) or _in_another_command(match["field"], context) or match[0]

    return re.sub(_NAMED, reword, message, flags=re.VERBOSE)


def _typed_as(field: str, command: click.Command) -> str | None:
    """Return the option or the argument of `command` that gives a field its value, as its help shows it."""
    for parameter in command.params:
        if isinstance(parameter, click.Argument):
            shown = (parameter.metavar or parameter.human_readable_name).strip("[].")
            if field in (parameter.name, shown.lower()):
                return shown
        elif field == parameter.name:
            return parameter.opts[0]
    return None


def _in_another_command(field: str, context: click.Context) -> str | None:
    """Return the command and option for a field that belongs to one kind of memory, which `write` and `edit` lack."""
    root = context.find_root().command
    assert isinstance(root, click.Group)
    write = root.get_command(context, "write")
    if write is None or _typed_as(field, write):
        return None
    for kind in _KIND_GROUPS:
        group = root.get_command(context, kind)
        assert isinstance(group, click.Group)
        # The first command of a kind's group is the one that saves a new memory.
        command = group.commands.get(str(context.command.name)) or next(iter(group.commands.values()))
        if typed := _typed_as(field, command):
            return f"`lorectl {kind} {command.name} {typed}`"
    return None
