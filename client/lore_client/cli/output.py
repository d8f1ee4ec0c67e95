"""Output and prompts: JSON for programs, tab-separated lines for pipes, and tables and questions for terminals."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from lore_client.cli import printing
from lore_client.cli.printing import local_time as local_time
from lore_client.cli.printing import memories as memories
from lore_client.cli.printing import note as note
from lore_client.cli.printing import print_json as print_json
from lore_client.cli.printing import printed_json as printed_json
from lore_client.cli.printing import report_failure as report_failure
from lore_client.cli.printing import say as say
from lore_client.cli.printing import short_id as short_id
from lore_client.cli.printing import use_utf8 as use_utf8
from lore_client.cli.printing import wants_json as wants_json

if TYPE_CHECKING:
    from rich.console import Console

F = TypeVar("F", bound=Callable[..., Any])

# A report lists at most this many errors or skipped files. The limit does not apply to `--json`.
MAX_LISTED = 20
# The key in Click's `Context.meta` that makes the help list every command, and not only the everyday ones.
LIST_ALL_COMMANDS = "lorectl.list_all_commands"


def _choose_json(_context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted:
        printing.choose_json()


json_option = click.option(
    "--json", is_flag=True, expose_value=False, is_eager=True, callback=_choose_json, help="Print the reply as JSON."
)


def command(name: str, group: click.Group | None = None, **settings: Any) -> Callable[[F], click.Command]:
    """Like `click.command`, but adds the `--json` option that every command takes."""

    def declare(function: F) -> click.Command:
        declared: click.Command = (group.command if group else click.command)(name, **settings)(function)
        # By default, Click truncates a command's summary in its group's help.
        declared.short_help = declared.get_short_help_str(200)
        return json_option(declared)

    return declare


def runnable_group(name: str) -> Callable[[Callable[..., None]], click.Group]:
    """Declare a group that also runs without a subcommand. It takes `--json`, and its function gets the context."""
    return lambda function: json_option(click.group(name, invoke_without_command=True)(click.pass_context(function)))


def group_with_default(name: str, help_: str, *, default: str) -> click.Group:
    """Build a group that runs the subcommand named by `default` when the user names no subcommand."""

    def run(context: click.Context) -> None:
        if not context.invoked_subcommand:
            context.invoke(group.commands[default])

    group = runnable_group(name)(run)
    group.help = help_
    return group


def print_result(reply: object, text: str) -> None:
    """Print the reply if `--json` was given, and otherwise the text."""
    if not printed_json(reply):
        say(text)


def say_each(lines: Iterable[str], style: str | None = None) -> None:
    for line in lines:
        say(line, style)


def note_each(lines: Iterable[str], style: str | None = "dim") -> None:
    for line in lines:
        note(line, style)


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def confirm(question: str, *, yes: bool, default: bool = True) -> None:
    """Abort the command unless `--yes` was given or the user agrees in the terminal."""
    sys.stdout.flush()
    if not yes:
        if not can_ask():
            raise click.UsageError("There is no terminal to ask in. Add --yes to make these changes.")
        click.confirm(question, default=default, abort=True, err=True)


def properties(values: Mapping[str, object]) -> None:
    """Print a table of labels and values, leaving out the rows whose value is empty."""
    table(("", ""), [(label, value) for label, value in values.items() if value])


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a table. In a terminal only the last column wraps, since users copy ids and names from the others."""
    if not rows:
        return
    if not sys.stdout.isatty():
        printing.tab_separated(rows)
        return
    from rich.table import Table

    rich_table = Table(box=None, pad_edge=False, show_header=any(headings), header_style="bold")
    for number, heading in enumerate(headings):
        last = number == len(headings) - 1
        rich_table.add_column(heading, no_wrap=not last, overflow="fold", style="cyan" if number == 0 else "")
    for row in rows:
        rich_table.add_row(*map(str, row))
    _console(stderr=False).print(rich_table)


@contextlib.contextmanager
def progress(description: str, total: int | None = None, *, in_bytes: bool = False) -> Iterator[Callable[[int], None]]:
    """Show a progress bar if stderr is a terminal, or a spinner without `total`. Yields a function to advance it."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import progress as bars

    gauge = [bars.BarColumn(), bars.DownloadColumn() if in_bytes else bars.MofNCompleteColumn()] if total else []
    columns = [bars.SpinnerColumn(), bars.TextColumn(description), *gauge, bars.TimeElapsedColumn()]
    with bars.Progress(*columns, console=_console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield functools.partial(bar.advance, bar.add_task(description, total=total))


def printable(text: str) -> str:
    """Make one line of a stranger's text, with no character that could steer a terminal."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def counted(count: int, one: str, many: str = "") -> str:
    plural = many or f"{one}s"
    return f"{count:,} {one if count == 1 else plural}"


def named_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


@functools.cache
def _console(*, stderr: bool) -> "Console":
    from rich.console import Console

    # Markup is off because we print users' text. Under NO_COLOR people expect no styles, yet Rich keeps bold and dim.
    plain = bool(os.environ.get("NO_COLOR"))
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, color_system=None if plain else "auto")
