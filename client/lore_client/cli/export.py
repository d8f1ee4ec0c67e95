"""The `export` command, which writes the stores out as JSON Lines or as a folder of Markdown."""

import base64
import functools
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path

import click

from lore_client.cli import output
from lore_client.cli.calls import Failed, Reply, call
from lore_client.files import EXPORTED_JOURNAL

# Windows reserves these names for devices, so no file can have one.
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d")
_to_json = functools.partial(json.dumps, ensure_ascii=False)


@output.command("export")
@click.option("--markdown", "folder", metavar="DIR", help="Write a new folder, with a file for each memory.")
@click.option("--store", type=click.Choice(["device"]), help="This store in place of the others. Only for a person.")
def export(folder: str | None, store: str | None) -> None:
    """Print all that is in every store but `device`, as JSON Lines.

    That is the memories in every state with their history, and the facts, documents, schema and aliases.
    `import memories` reads it back, and `import markdown` a folder. What is left out is named on stderr.
    """
    left_out: list[Reply] = []
    memories = _memories(store, left_out)
    if folder:
        _write_folder(Path(folder), store, memories)
    elif output.wants_json():
        output.print_json({"memories": list(memories), "others": list(_others(store, "aliases", "graph", "files"))})
    else:
        for line in itertools.chain(_others(store, "aliases"), memories, _others(store, "graph", "files")):
            print(_to_json(line))
    output.note("This export leaves out:", None)
    for omission in left_out:
        count = "" if omission["count"] is None else f" ({omission['count']:,})"
        output.note(f"  {omission['what']}{count}. {omission['how_to_get']}", None)


def _pages(operation: str, **fields: object) -> Iterator[Reply]:
    after: str | None = ""
    while after is not None:
        page = call(operation, after=after, **fields)
        yield page
        after = page["next"]


def _marked(lines: list[Reply], store: str | None) -> list[Reply]:
    """Name the store in each line, so that an import does not put the device's own data where it would sync."""
    return [line | {"store": store} for line in lines] if store else lines


def _memories(store: str | None, left_out: list[Reply]) -> Iterator[Reply]:
    """Yield every memory. What the export omits is added to `left_out`, so read that only after the iteration."""
    for page in _pages("export", store=store):
        yield from _marked(page["memories"], store)
        left_out += page["left_out"]


def _others(store: str | None, *parts: str) -> Iterator[Reply]:
    """Yield the parts of the export that are not memories: "aliases", "graph" or "files"."""
    try:
        for part in parts:
            for page in _pages("export_rest", part=part, store=store):
                yield from _marked(page["entries"] + page["files"], store)
    except Failed as error:
        if error.code != "forbidden":  # An agent may export only the memories that it can see, and no other part.
            raise


def _write_folder(folder: Path, store: str | None, memories: Iterator[Reply]) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise Failed(f"{folder} is not empty. Name a new folder.", "conflict")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    count = 0
    with (folder / EXPORTED_JOURNAL).open("w", encoding="utf-8", newline="\n") as journal:
        if store:  # The documents are plain files, and cannot name their store themselves.
            journal.write(_to_json({"store": store}) + "\n")
        journal.writelines(f"{_to_json(line)}\n" for line in _others(store, "aliases", "graph"))
        for memory in memories:
            count += 1
            journal.write(_to_json({"id": memory["id"], "journal": memory.pop("journal", [])}) + "\n")
            text = memory.pop("text")
            header = "".join(f"{name}: {_to_json(value)}\n" for name, value in memory.items())
            parts = [*re.split("::|/", memory["scope"]), memory["key"]]
            path = folder.joinpath("memories", *map(_file_name, parts)).with_suffix(".md")
            _write_new(path, f"---\n{header}---\n{text}\n".encode())
    for file in _others(store, "files"):
        _write_new(folder / file["path"], file["text"].encode() if "text" in file else base64.b64decode(file["data"]))
    if not output.printed_json({"folder": str(folder.resolve()), "memories": count}):
        output.say(f"Wrote {output.counted(count, 'memory', 'memories')} to {folder}.")


def _file_name(text: str) -> str:
    name = re.sub(r"[\W_]+", "-", text.lower()).strip("-")[:50] or "unnamed"
    return f"{name}-" if _RESERVED.fullmatch(name) else name


def _write_new(path: Path, data: bytes) -> None:
    """Write a new file. If the name is taken, add -2, -3 and so on to it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    names = itertools.chain([path], (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2)))
    next(name for name in names if not name.exists()).write_bytes(data)
