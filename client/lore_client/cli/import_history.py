"""The `import HOST` commands, which import an agent host's past sessions."""

import os
from collections import Counter
from pathlib import Path

import click

from lore_client import transport
from lore_client.cli import output
from lore_client.cli.calls import Reply, call
from lore_client.setup.state import read_state, write_state

_COUNTS = ("imported", "unchanged", "left_out", "skipped")


def add_command(group: click.Group, host: str) -> None:
    @output.command(
        host,
        group,
        short_help=f"Import the past sessions of {host}.",
        help=f"""Import the past sessions of {host}: all that it has kept, or the transcript or folder at PATH.

        What was said becomes passages on this device, masked, and without <private> spans or excluded folders.
        It is safe to interrupt, and to run again.
        """,
    )
    @click.argument("path", type=click.Path(), required=False)
    @click.option("--dry-run", is_flag=True, help="Only count the transcripts.")
    def run(path: str | None, dry_run: bool) -> int:
        path = path and os.path.abspath(path)
        reply = measure(host, path) if dry_run else import_all(host, path)
        if not output.printed_json(reply):
            if dry_run:
                output.say(f"{describe_size(reply)} would be read.")
            else:
                report(host, reply)
        return 1 if reply["errors"] else 0


def measure(host: str, path: str | None = None) -> Reply:
    return call("import_history", host=host, path=path, dry_run=True)


def describe_size(size: Reply) -> str:
    kilobytes = size["total_bytes"] / 1e3
    amount = f"{kilobytes / 1e3:,.0f} MB" if kilobytes > 2e3 else f"{kilobytes:,.0f} kB"
    return f"{output.counted(size['transcripts'], 'transcript')} ({amount})"


def import_all(host: str, path: str | None = None) -> Reply:
    """Import the transcripts, one batch per call, and return the totals."""
    size = measure(host, path)
    totals: Counter[str] = Counter()
    errors = []
    cursor, done_bytes = None, 0
    with output.progress(f"Importing from {host}", size["total_bytes"], in_bytes=True) as advance:
        while size["transcripts"]:
            step = call("import_history", host=host, path=path, at=cursor)
            totals.update({name: step[name] for name in _COUNTS})
            errors += step["errors"]
            advance(max(step["done_bytes"] - done_bytes, 0))
            done_bytes = max(step["done_bytes"], done_bytes)
            if (cursor := step["next"]) is None:
                break
    if path and totals["skipped"] and totals.total() == totals["skipped"]:
        errors.append(f"{path}: no turn of {host} is in it. If it is another host's, name that host.")
    is_all_left_out = totals["left_out"] and not (totals["imported"] or totals["unchanged"])
    if not (path or errors or is_all_left_out):
        _note_imported(host, size["total_bytes"])
    sizes = {name: size[name] for name in ("transcripts", "total_bytes")}
    return sizes | {name: totals[name] for name in _COUNTS} | {"errors": errors}


def has_unread_sessions(host: str, size: Reply, *, is_followed: bool) -> bool:
    """Whether an import may have anything to add, given what `measure` found. The answer is kept for the next time.

    A history that was once empty or imported stays complete for as long as the daemon follows its host.
    """
    imported_bytes = read_state(_imports_file()).get(host)
    if not size["transcripts"]:
        _note_imported(host, 0)
        return False
    if imported_bytes is not None and (is_followed or imported_bytes == size["total_bytes"]):
        return False
    _note_imported(host, None)
    return True


def _note_imported(host: str, total_bytes: int | None) -> None:
    """Save the size that a host's history had when Lore held all of it, or with None that some is missing."""
    write_state(transport.find_home(), _imports_file(), read_state(_imports_file()) | {host: total_bytes})


def _imports_file() -> Path:
    return Path(transport.find_home(), "state", "imported-sessions.json")


def report(host: str, reply: Reply) -> None:
    if not reply["transcripts"]:
        output.say(f"No transcript of {host} was found. If they are elsewhere, give their folder.")
        return
    summary = [f"Imported {output.counted(reply['imported'], 'turn')} from {describe_size(reply)}"]
    if reply["unchanged"]:
        summary.append(f"{reply['unchanged']:,} already here")
    if reply["left_out"]:
        summary.append(f"left out {reply['left_out']:,}")
    if reply["skipped"]:
        summary.append(f"skipped {output.counted(reply['skipped'], 'unknown row')}")
    output.say(", ".join(summary) + ".")
    if reply["left_out"]:
        output.note(
            "Left out are sessions run with Lore off, folders that `mode`, `exclude` or `sessions.record` rule out "
            "(see `lorectl config show` there), and Cursor's whose folder cannot be told."
        )
    output.note_each(reply["errors"][: output.MAX_LISTED], "red")
    if reply["errors"]:
        transcripts = output.counted(len(reply["errors"]), "transcript")
        output.note(f"{transcripts} could not be read. Mend that, and import again.", "red")
