"""The `help` command."""

import click

from lore_client.cli import output


def _context_of(root: click.Context, names: tuple[str, ...]) -> click.Context:
    """Return the context of the command that `names` lead to, such as ("rule", "add"), without running anything."""
    context = root
    for name in names:
        if not isinstance(context.command, click.Group):
            context.fail(f"`{context.command_path}` has no commands of its own. Leave out {name!r}.")
        found_name, command, _ = context.command.resolve_command(context, [name])
        if command is None:
            context.fail(f"No such command {name!r}.")
        context = click.Context(command, context, found_name, **command.context_settings)
    return context


def _complete_name(context: click.Context, _parameter: click.Parameter, prefix: str) -> list[str]:
    try:
        group = _context_of(context.find_root(), context.params["names"] or ()).command
    except click.UsageError:
        return []
    names = group.list_commands(context) if isinstance(group, click.Group) else []
    return [name for name in names if name.startswith(prefix)]


@output.command("help")
@click.argument("names", metavar="[COMMAND]...", nargs=-1, shell_complete=_complete_name)
@click.option("--all", "lists_all", is_flag=True, help="List every command, by subject.")
@click.pass_context
def help_(context: click.Context, names: tuple[str, ...], lists_all: bool) -> None:
    """Explain a command, as in `lorectl help rule add`, or list the commands."""
    context.meta[output.LIST_ALL_COMMANDS] = lists_all
    text = _context_of(context.find_root(), names).get_help()
    output.print_result({"help": text}, text)
