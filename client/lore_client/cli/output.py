"""Printing: JSON for programs, tab-separated lines for pipes, and tables and progress bars for terminals."""

import contextlib
import functools
import io
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from rich.console import Console

F = TypeVar("F", bound=Callable[..., Any])

_PRINTED_DIGITS = 10
_wants_json = False


def _choose_json(_context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    global _wants_json
    _wants_json |= wanted


json_option = click.option(
    "--json", is_flag=True, expose_value=False, is_eager=True, callback=_choose_json, help="Print the reply as JSON."
)


def command(name: str, group: click.Group | None = None, **settings: Any) -> Callable[[F], click.Command]:
    """Declare a command. Every one takes `--json`."""

    def declare(function: F) -> click.Command:
        declared: click.Command = (group.command if group else click.command)(name, **settings)(function)
        # Click would cut it short in a list of commands.
        declared.short_help = declared.get_short_help_str(200)
        return json_option(declared)

    return declare


def prepare() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def wants_json() -> bool:
    return _wants_json


def print_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=2 if sys.stdout.isatty() else None))


def answered(reply: object) -> bool:
    """Print the reply as JSON if that was asked for, and say whether it was."""
    if _wants_json:
        print_json(reply)
    return _wants_json


def report_failure(code: str, message: str) -> int:
    answered({"error": {"code": code, "message": message}})
    note(f"Error: {message}", "red")
    return 1


def say(text: str, style: str | None = None) -> None:
    """A line of the result."""
    if style and sys.stdout.isatty():
        _console(stderr=False).print(text, style=style, soft_wrap=True)
    else:
        print(text)


def note(text: str, style: str = "dim") -> None:
    """A remark beside the result. It goes to stderr, so a pipe gets only data."""
    sys.stdout.flush()
    if sys.stderr.isatty():
        _console(stderr=True).print(text, style=style, soft_wrap=True)
    else:
        print(text, file=sys.stderr)


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """The last column wraps; the others are kept whole, since they are there to be copied."""
    if not rows:
        return
    if not sys.stdout.isatty():
        print("\n".join("\t".join(" ".join(str(cell).split()) for cell in row) for row in rows))
        return
    from rich.table import Table

    drawn = Table(box=None, pad_edge=False, show_header=any(headings), header_style="bold")
    for number, heading in enumerate(headings):
        last = number == len(headings) - 1
        drawn.add_column(heading, no_wrap=not last, overflow="fold", style="cyan" if number == 0 else "")
    for row in rows:
        drawn.add_row(*map(str, row))
    _console(stderr=False).print(drawn)


def memories(rows: Sequence[tuple[str, str, str, str]]) -> None:
    """Memories as id, address, details and text: two lines each in a terminal, where an address must not be cut."""
    if not sys.stdout.isatty():
        table((), [(short_id(id_), *rest) for id_, *rest in rows])
        return
    from rich.padding import Padding
    from rich.text import Text

    console = _console(stderr=False)
    for id_, address, details, text in rows:
        console.print(
            Text("  ").join([Text(short_id(id_), "cyan"), Text(address, "bold"), Text(details, "dim")]), soft_wrap=True
        )
        console.print(Padding.indent(Text(text), 4))


@contextlib.contextmanager
def progress(description: str, total: int | None = None, *, in_bytes: bool = False) -> Iterator[Callable[[int], None]]:
    """A bar, or a spinner without a total, on a terminal's stderr. Yields the function that advances it."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import progress as bars

    counting = [bars.BarColumn(), bars.DownloadColumn() if in_bytes else bars.MofNCompleteColumn()] if total else []
    columns = [bars.SpinnerColumn(), bars.TextColumn(description), *counting, bars.TimeElapsedColumn()]
    with bars.Progress(*columns, console=_console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield functools.partial(bar.advance, bar.add_task(description, total=total))


def short_id(id_: str) -> str:
    record, at, store = id_.partition("@")
    return id_ if ":" in id_ else record[:_PRINTED_DIGITS] + at + store


def local_time(moment: str, layout: str = "%Y-%m-%d %H:%M") -> str:
    return datetime.fromisoformat(moment).astimezone().strftime(layout)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


@functools.cache
def _console(*, stderr: bool) -> "Console":
    from rich.console import Console

    # Users' text is never markup. Rich would keep bold and dim under NO_COLOR; plain is what people expect of it.
    plain = bool(os.environ.get("NO_COLOR"))
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, color_system=None if plain else "auto")
