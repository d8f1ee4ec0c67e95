"""Importing other tools' stores, and finding them where each tool keeps its own."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import click

from lore_client.cli import output
from lore_client.cli.arguments import scope_option
from lore_client.cli.calls import Failed, Reply, call
from lore_client.setup.plans import repository_here

_NOUNS = {"memory": "memories", "claim": "", "document": "", "schema": "", "alias": "aliases"}
_MOST_SHOWN = 20


class Store(NamedTuple):
    path: Path
    parts: dict[str, Path] = {}


def _variable(name: str) -> Path | None:
    return Path(os.environ[name]).expanduser() if os.environ.get(name) else None


def _here(name: str) -> list[Path]:
    return [folder / name for folder in (Path.cwd(), repository_here()) if folder]


def _lorekit() -> Store | None:
    home = _variable("LOREKIT_HOME") or Path.home() / ".lorekit"
    tiers = [its for its in (_variable("LOREKIT_STORE"), *_here(".lorekit")) if its and its.is_dir() and its != home][
        :1
    ]
    return Store(home, dict(zip(["project"], tiers, strict=False))) if home.is_dir() else next(map(Store, tiers), None)


def _lorekeep() -> Store | None:
    import platformdirs

    old = Path(platformdirs.user_data_dir("lorekeep"))
    homes = filter(None, [_variable("LOREKEEP_HOME"), *_here(".lorekeep"), Path.home() / ".lorekeep", old])
    parts = {
        name: its
        for name in ("raw", "out", "schema", "config", "pending")
        if (its := _variable(f"LOREKEEP_{name.upper()}"))
    }
    for home in (its for its in homes if any((its / name).is_dir() for name in ("raw", "graph", "pending"))):
        config = {"config": Path(platformdirs.user_config_dir("lorekeep"), "config.yaml")} if home == old else {}
        return Store(home, config | parts)
    return next(
        (Store(its.parent, parts) for name, its in parts.items() if name in ("raw", "out") and its.is_dir()), None
    )


def _rules() -> Store | None:
    home = _variable("LORE_HOME") or Path.home() / ".lore"
    return Store(home) if any(home.glob("*/rules.json")) else None


def _mcp_memory() -> Store | None:
    """Without its variable, the server writes beside its own code, which npx keeps in its cache."""
    cached = Path.home().glob(".npm/_npx/*/node_modules/@modelcontextprotocol/server-memory/dist/memory.json*")
    files = [_variable("MEMORY_FILE_PATH"), *sorted(cached, key=lambda its: -its.stat().st_mtime)]
    return next((Store(its) for its in files if its and its.is_file()), None)


_SOURCES: dict[str, tuple[str, Callable[[], Store | None]]] = {
    "lorekit": ("LoreKit's lessons and settings", _lorekit),
    "lorekeep": ("lorekeep's graph, journals, documents, schema and settings", _lorekeep),
    "rules": ("the rules tool's rules, counts and settings", _rules),
    "mcp-memory": ("the reference MCP memory server's file", _mcp_memory),
}
_dry_run = click.option("--dry-run", is_flag=True, help="Only say what would be taken.")


def commands() -> Iterator[click.Command]:
    yield from map(_command_for, _SOURCES)
    yield markdown


def _command_for(source: str) -> click.Command:
    what, find = _SOURCES[source]

    def run(path: str | None, dry_run: bool) -> int:
        if (store := Store(Path(path)) if path else find()) is None:
            raise Failed(
                f"No such store is where that tool keeps it. Name it: lorectl import {source} PATH", "not_found"
            )
        return _report(_import(source, store, dry_run=dry_run))

    help_ = (
        f"Import {what}.\n\nWithout PATH, it is looked for. It is only read, and importing it again changes nothing."
    )
    return output.command(source, help=help_)(click.argument("path", required=False)(_dry_run(run)))


@output.command("markdown")
@click.argument("folder", metavar="DIR")
@scope_option("For files that name none, and all of a Notion export. Default: this repository, else this project.")
@_dry_run
def markdown(folder: str, scope: str | None, dry_run: bool) -> int:
    """Import Markdown files as memories: an export of Lore or of Notion, or plain notes.

    To keep the files where they are, and follow their changes, use `lorectl watch add`.
    """
    return _report(_import("markdown", Store(Path(folder)), dry_run=dry_run, scope=scope))


def _import(source: str, store: Store, **fields: object) -> Reply:
    parts = {name: os.path.abspath(its) for name, its in store.parts.items()}
    with output.progress("Importing"):
        return call("import_store", source=source, path=os.path.abspath(store.path), parts=parts, **fields)


def _taken(reply: Reply) -> str:
    return ", ".join(output.counted(count, sort, _NOUNS[sort]) for sort, count in reply["imported"].items())


def _report(reply: Reply) -> int:
    if not output.answered(reply):
        summary = [
            f"{'Would import' if reply['dry_run'] else 'Imported'} {_taken(reply) or 'nothing'} from {reply['path']}"
        ]
        summary += [f"{len(reply['revised']):,} revised"] * bool(reply["revised"])
        summary += [f"{reply['unchanged']:,} already here"] * bool(reply["unchanged"])
        summary += [f"masked {output.counted(reply['masked'], 'secret')}"] * bool(reply["masked"])
        output.say("; ".join(summary) + ".")
        for key, value in reply["settings"].items():
            output.say(f"Setting: {key} = {value}")
        for where in reply["marked"][:_MOST_SHOWN]:
            output.say(f"{where} held hidden characters. It waits in `lorectl review` until you edit it.", "yellow")
        for address in reply["revised"][:_MOST_SHOWN]:
            output.say(f"{address} was here already, and is revised. `lorectl history` has what it said.", "yellow")
        for note in reply["notes"]:
            output.say(note, "yellow")
        for its in reply["left_out"][:_MOST_SHOWN]:
            output.note(f"{its['where']}: {its['why']}", "red")
        if count := len(reply["left_out"]):
            output.note(
                f"Left out {output.counted(count, 'thing')}." + " --json names them all." * (count > _MOST_SHOWN), "red"
            )
    return int(bool(reply["left_out"]))


def offer(*, asking: bool) -> Iterator[str]:
    """For `init`. Only a person's answer imports a store; `--yes` does not."""
    for source, (what, find) in _SOURCES.items():
        with contextlib.suppress(Failed, OSError):  # An agent that runs `init` may not import.
            if (store := find()) and (taken := _taken(_import(source, store, dry_run=True))):
                found = f"{store.path} has {what}: {taken}"
                if asking and click.confirm(f"{found}. Import them?", default=True, err=True):
                    _report(_import(source, store))
                else:
                    yield f"{found}. To move in: lorectl import {source}"
