"""The `import` group, and its commands that read JSON Lines."""

import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from lore_client.cli import import_history, import_stores, options, output
from lore_client.cli.arguments import read_text
from lore_client.cli.calls import Failed, Reply, call
from lore_client.setup.recorded_hosts import HISTORY_FOLDERS

# The daemon writes a batch with one fsync, during which other writers wait, so batches are kept small.
_BATCH_LINES = 250
_BATCH_CHARACTERS = 250_000


@click.group("import")
def import_() -> None:
    """Bring in memories, another tool's store, a conversation, or a host's past sessions."""


@output.command("memories", import_)
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@options.scope_option("For lines that name none. Default: this repository, else this project.")
def memories(file: str, scope: str | None) -> int:
    """Import JSON Lines: one `remember` request a line, or an export.

    Good lines are imported and bad ones are named. Importing a line again changes nothing, so mend the file and
    run the same command.
    """
    occurrences: Counter[str] = Counter()

    def send(batch: list[str], first: int) -> Reply:
        repeats = {}  # By line number: how many identical lines came earlier in the file.
        for number, line in enumerate(map(str.strip, batch), first):
            repeats[number] = occurrences[line]
            occurrences[line] += 1
        fields = {"first_line": first, "repeats": repeats, "scope": scope}
        if len(batch[0]) <= _BATCH_CHARACTERS:
            return call("import_memories", lines=batch, **fields)
        # A line this long (a document, or a memory with a long history) is passed in a file, not in the request.
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "line").write_bytes(batch[0].encode(errors="backslashreplace"))
            return call("import_memories", file=os.path.join(folder, "line"), **fields)

    return _import_lines(file, send, ("memory", "memories"), "masked")


@output.command("conversation", import_)
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@options.write_scope
def conversation(file: str, scope: str | None) -> int:
    """Import JSON Lines, each a turn with `session`, `id`, `speaker`, `time` and `text`.

    The turns become passages on this device, and are kept for as long as sessions are. Good lines are imported and
    bad ones are named. Importing a turn again changes nothing; with another text or scope it is a new turn.
    """
    source = "stdin" if file == "-" else os.path.abspath(file)

    def send(batch: list[str], first: int) -> Reply:
        return call("import_conversation", lines=batch, first_line=first, source=source, scope=scope)

    return _import_lines(file, send, ("turn", "turns"))


def _import_lines(file: str, send: Callable[[list[str], int], Reply], noun: tuple[str, str], *counts: str) -> int:
    """Send a file's lines in batches, print the totals and return the exit code. `counts` names extra JSON totals."""
    lines = _split_lines(read_text(file))
    totals: Counter[str] = Counter()
    errors: list[Reply] = []
    with output.progress("Importing", len(lines)) as advance:
        for first, batch in _batches(lines):
            try:
                reply = send(batch, first)
            except Failed as error:
                if error.code != "too_large":
                    raise
                reply = {"errors": [{"line": first, "code": error.code, "message": str(error)}]}
            errors += reply.pop("errors")
            totals.update(reply)
            advance(len(batch))
    # A line that was refused because its memory had been purged is not a fault that the user could fix.
    faults = [error for error in errors if error["code"] != "purged"]
    reported = {name: totals[name] for name in ("imported", "unchanged", *counts)}
    if not output.printed_json(reported | {"errors": errors}):
        summary = [f"Imported {output.counted(totals['imported'], *noun)}"]
        if totals["unchanged"]:
            summary.append(f"{totals['unchanged']:,} already here")
        if totals["masked"]:
            summary.append(f"masked {output.counted(totals['masked'], 'secret')}")
        if errors != faults:
            summary.append(f"left out {len(errors) - len(faults):,} that had been purged")
        output.say(", ".join(summary) + ".")
        for fault in faults[: output.MAX_LISTED]:
            output.note(f"{file}, line {fault['line']}: {fault['message']}", "red")
        if faults:
            output.note(f"Left out {output.counted(len(faults), 'line')}. Mend the file and import it again.", "red")
    return 1 if faults else 0


for _host in HISTORY_FOLDERS:
    import_history.add_command(import_, _host)
import_stores.add_commands(import_)


def _split_lines(text: str) -> list[str]:
    # `str.splitlines` would also break at U+2028, which a JSON string may contain.
    lines = re.split(r"\r*\n|\r", text.rstrip())
    if lines[0].strip() == "{" or text.lstrip().startswith(("[", '{"memories":')):
        # The file may be one JSON document, from a formatter or `export --json`. Each member then counts as a line.
        try:
            document = json.loads(text)
        except (ValueError, RecursionError):
            return lines
        members = document
        if isinstance(document, dict):
            members = [*document.get("others", ()), *document.get("memories", [document])]
        return [json.dumps(member) for member in members]
    return lines


def _batches(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield each batch of lines with the number of its first line."""
    start, size = 0, 0
    for end, line in enumerate(lines):
        if end > start and (end - start == _BATCH_LINES or size + len(line) > _BATCH_CHARACTERS):
            yield start + 1, lines[start:end]
            start, size = end, 0
        size += len(line)
    yield start + 1, lines[start:]
