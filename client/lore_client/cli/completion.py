"""The `completion` command."""

import click
from click.shell_completion import get_completion_class

from lore_client.cli import output


@output.command("completion")
@click.argument("shell", type=click.Choice(("bash", "zsh", "fish")))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete lorectl's arguments.

    \b
    bash, zsh:  eval "$(lorectl completion bash)"   in ~/.bashrc or ~/.zshrc
    fish:       lorectl completion fish > ~/.config/fish/completions/lorectl.fish
    """
    completer = get_completion_class(shell)
    assert completer is not None
    script = completer(context.find_root().command, {}, "lorectl", "_LORECTL_COMPLETE").source()
    output.print_result({"shell": shell, "script": script}, script)
