"""Writes the reference pages from the operations, the commands and the settings: `tests/run --docs`."""

import json

import click
import msgspec

from lore_client.cli.commands import lorectl
from lore_client.cli.output import LIST_ALL_COMMANDS
from lored.operations.table import OPERATIONS
from lored.serve.schemas import schema_of
from lored.system.config import settings
from tests.docs.examples import DOCS

MARK = "<!-- Everything below is written by `tests/run --docs`. -->\n"


def cell(text):
    return text.replace("|", "\\|").replace("*", "\\*")


def type_of(field):
    if "enum" in field:
        return " or ".join(f"`{choice}`" for choice in field["enum"])
    if field.get("type") == "array" and field.get("items"):
        return f"list of {type_of(field['items'])}"
    return field.get("$ref") or field.get("type", "any")


def fields(shape, heading):
    schema = schema_of(shape)
    required = schema["required"] if heading == "Request" else ()
    rows = [
        f"| `{name}` | {type_of(field)}{', required' * (name in required)} | {cell(field.get('description', ''))} |"
        for name, field in sorted(schema["properties"].items(), key=lambda pair: pair[0] not in required)
        if name != "cwd" or heading != "Request"
    ]
    return "\n".join([f"| {heading} | Type | |", "|---|---|---|", *rows]) if rows else ""


def operations():
    for name, operation in OPERATIONS.items():
        yield f"### {name}\n\n{operation.summary}" + " Only a person may call it." * (operation.right == "manage")
        if operation.tool:
            arguments = ", ".join(f"`{argument}`" for argument in operation.tool.arguments)
            yield f"Also an MCP tool, which accepts every field and lists {arguments or 'none'}."
        yield fields(operation.request, "Request")
        yield fields(operation.reply, "Reply")
    replies = {operation.reply.__name__ for operation in OPERATIONS.values()}
    _, parts = msgspec.json.schema_components([operation.reply for operation in OPERATIONS.values()])
    yield "### Parts of replies\n\n| Type | Fields |\n|---|---|\n" + "\n".join(
        f"| {name} | {', '.join(f'`{field}`' for field in part['properties'])} |"
        for name, part in sorted(parts.items())
        if name not in replies
    )


def commands(command=lorectl, parent=None):
    context = click.Context(command, parent, command.name, terminal_width=110, max_content_width=110)
    context.meta[LIST_ALL_COMMANDS] = True
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```"
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(context, name), context)


def setting_table():
    rows = [
        f"| `{name}` | `{json.dumps(settings.default_of(name))}` | {field.type.__metadata__[-1].description} |"
        for name, field in settings.FIELDS.items()
    ]
    yield "\n".join(["| Setting | Default | Meaning |", "|---|---|---|", *rows])


def pages():
    """Each page's path, and what it should hold."""
    for name, parts in (("operations.md", operations), ("commands.md", commands), ("configuration.md", setting_table)):
        written = (DOCS / name).read_text(encoding="utf-8").partition(MARK)[0]
        yield DOCS / name, written + MARK + "\n" + "\n\n".join(filter(None, parts())) + "\n"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text, encoding="utf-8")
