"""The `import` commands for other memory tools' stores, and the search for each store in its usual places."""

import contextlib
import functools
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import click

from lore_client.cli import options, output
from lore_client.cli.calls import Failed, Reply, call_with_spinner
from lore_client.setup.plans import current_repository

_IRREGULAR_PLURALS = {"memory": "memories", "alias": "aliases"}


class Store(NamedTuple):
    path: Path
    # Parts of the store that are kept outside `path`, by name.
    parts: dict[str, Path] = {}


def _env_path(name: str) -> Path | None:
    return Path(os.environ[name]).expanduser() if os.environ.get(name) else None


def _project_paths(name: str) -> list[Path]:
    return [folder / name for folder in (Path.cwd(), current_repository()) if folder]


def _find_lorekit() -> Store | None:
    home = _env_path("LOREKIT_HOME") or Path.home() / ".lorekit"
    for project in (_env_path("LOREKIT_STORE"), *_project_paths(".lorekit")):
        if project and project.is_dir() and project != home:
            return Store(home, {"project": project}) if home.is_dir() else Store(project)
    return Store(home) if home.is_dir() else None


def _find_lorekeep() -> Store | None:
    import platformdirs

    old_home = Path(platformdirs.user_data_dir("lorekeep"))
    old_config = Path(platformdirs.user_config_dir("lorekeep"), "config.yaml")
    parts = {}
    for name in ("raw", "out", "schema", "config", "pending"):
        if path := _env_path(f"LOREKEEP_{name.upper()}"):
            parts[name] = path
    for home in (_env_path("LOREKEEP_HOME"), *_project_paths(".lorekeep"), Path.home() / ".lorekeep", old_home):
        if home and any((home / name).is_dir() for name in ("raw", "graph", "pending")):
            return Store(home, {"config": old_config, **parts} if home == old_home else parts)
    for name in ("raw", "out"):
        if name in parts and parts[name].is_dir():
            return Store(parts[name].parent, parts)
    return None


def _find_rules_tool() -> Store | None:
    home = _env_path("LORE_HOME") or Path.home() / ".lore"
    return Store(home) if any(home.glob("*/rules.json")) else None


def _find_mcp_memory() -> Store | None:
    """Find the MCP memory server's file. Without MEMORY_FILE_PATH, it is beside the server's code in npx's cache."""
    cached = Path.home().glob(".npm/_npx/*/node_modules/@modelcontextprotocol/server-memory/dist/memory.json*")
    files = [_env_path("MEMORY_FILE_PATH"), *sorted(cached, key=lambda path: -path.stat().st_mtime)]
    return next((Store(path) for path in files if path and path.is_file()), None)


def _find_claude_mem() -> Store | None:
    """Find claude-mem's database. Its settings stay in the usual folder, even if they move the data elsewhere."""
    name, usual = "CLAUDE_MEM_DATA_DIR", Path.home() / ".claude-mem"
    folder = _env_path(name)
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        settings = json.loads((usual / "settings.json").read_bytes())
        folder = folder or Path(settings.get("env", settings)[name] or usual).expanduser()
    database = (folder or usual) / "claude-mem.db"
    return Store(database) if database.is_file() else None


_SOURCES: dict[str, tuple[str, Callable[[], Store | None]]] = {
    "lorekit": ("LoreKit's lessons and settings", _find_lorekit),
    "lorekeep": ("lorekeep's graph, journals, documents, schema and settings", _find_lorekeep),
    "rules": ("the rules, counts and settings of the other Lore, which keeps ~/.lore", _find_rules_tool),
    "mcp-memory": ("the reference MCP memory server's file", _find_mcp_memory),
    "claude-mem": ("claude-mem's observations and session summaries", _find_claude_mem),
}
_dry_run = click.option("--dry-run", is_flag=True, help="Only say what would be taken.")


def add_commands(group: click.Group) -> None:
    group.add_command(markdown)
    more_help = "Without PATH, it is looked for. It is only read, and importing it again changes nothing."
    for source, (contents, _) in _SOURCES.items():
        run = functools.partial(_find_and_import, source)
        path = click.argument("path", required=False)
        options.declare(group, source, f"Import {contents}.\n\n{more_help}", run, path, _dry_run)


def _find_and_import(source: str, path: str | None, dry_run: bool) -> int:
    _, find = _SOURCES[source]
    store = Store(Path(path)) if path else find()
    if store is None:
        raise Failed(f"No such store is where that tool keeps it. Name it: lorectl import {source} PATH", "not_found")
    return _report(_import(source, store, dry_run=dry_run))


@output.command("markdown")
@click.argument("folder", metavar="DIR")
@options.scope_option(
    "For files that name none, and all of a Notion export. Default: this repository, else this project."
)
@_dry_run
def markdown(folder: str, scope: str | None, dry_run: bool) -> int:
    """Import Markdown files as memories: an export of Lore or of Notion, an Obsidian vault, or plain notes.

    To keep the files where they are, and follow their changes, use `lorectl watch add`.
    """
    return _report(_import("markdown", Store(Path(folder)), dry_run=dry_run, scope=scope))


def _import(source: str, store: Store, **fields: object) -> Reply:
    path = os.path.abspath(store.path)
    parts = {name: os.path.abspath(part) for name, part in store.parts.items()}
    if source == "claude-mem":
        parts["folders"] = os.path.abspath((_env_path("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json")
    return call_with_spinner("Importing", "import_store", source=source, path=path, parts=parts, **fields)


def _describe_counts(reply: Reply) -> str:
    counts = reply["imported"].items()
    return ", ".join(output.counted(count, noun, _IRREGULAR_PLURALS.get(noun, "")) for noun, count in counts)


def _report(reply: Reply) -> int:
    """Print the result of an import, and return the exit code."""
    left_out = reply["left_out"]
    if not output.printed_json(reply):
        verb = "Would import" if reply["dry_run"] else "Imported"
        summary = [f"{verb} {_describe_counts(reply) or 'nothing'} from {reply['path']}"]
        if reply["revised"]:
            summary.append(f"{len(reply['revised']):,} revised")
        if reply["unchanged"]:
            summary.append(f"{reply['unchanged']:,} already here")
        if reply["masked"]:
            summary.append(f"masked {output.counted(reply['masked'], 'secret')}")
        output.say("; ".join(summary) + ".")
        for key, value in reply["settings"].items():
            output.say(f"Setting: {key} = {value}")
        for where in reply["marked"][: output.MAX_LISTED]:
            output.say(f"{where} held hidden characters. It waits in `lorectl review` until you edit it.", "yellow")
        for address in reply["revised"][: output.MAX_LISTED]:
            output.say(f"{address} was here already, and is revised. `lorectl history` has what it said.", "yellow")
        output.say_each(reply["notes"], "yellow")
        for item in left_out[: output.MAX_LISTED]:
            output.note(f"{item['where']}: {item['why']}", "red")
        if left_out:
            hint = " --json names them all." if len(left_out) > output.MAX_LISTED else ""
            output.note(f"Left out {output.counted(len(left_out), 'thing')}.{hint}", "red")
    return 1 if left_out else 0


def offer(*, interactive: bool) -> Iterator[str]:
    """For `init`: find other tools' stores and, if `interactive`, offer to import each. Yield a note for the rest."""
    for source, (contents, find) in _SOURCES.items():
        with contextlib.suppress(Failed, OSError):  # The daemon refuses imports when an agent runs `init`.
            if (store := find()) and (counts := _describe_counts(_import(source, store, dry_run=True))):
                finding = f"{store.path} has {contents}: {counts}"
                if interactive and click.confirm(f"{finding}. Import them?", default=True, err=True):
                    _report(_import(source, store))
                else:
                    yield f"{finding}. To move in: lorectl import {source}"
