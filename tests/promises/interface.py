"""All that a program can rely on, a line for each thing. `tests/run --docs` adds to the snapshot, and only adds."""

import contextlib
import json
import re
import tempfile
import tomllib
from pathlib import Path

import click
import msgspec

from lore_client import transport
from lore_client.cli.commands import lorectl
from lored import toolsets
from lored.hosts import HOSTS
from lored.model.caller import Provenance
from lored.model.details import Details
from lored.model.entries import Entry
from lored.model.errors import LoreError
from lored.model.graph.claims import Claim
from lored.model.memories import Change
from lored.model.outcomes import Outcome
from lored.operations.page import VIEWS
from lored.operations.table import OPERATIONS
from lored.serve.toolsets import describe_set
from lored.system.config import settings
from tests.client.wiring import EVERY_HOST
from tests.support.user import BIN, User

ROOT = Path(__file__).parents[2]
SNAPSHOT = Path(__file__).with_name("interface.txt")
# A line with this says what a call cannot do without. It may lose words, and never gain one.
NEEDS = " needs:"
# Their `--json` is not just an operation's reply.
COMPOSED = [
    ["status"],
    ["init", "--yes", "--no-service", *EVERY_HOST],
    ["doctor"],
    ["logs"],
    ["service", "status"],
    ["config", "get", "mode"],
    ["show", "global::missing"],
    ["no-such-command"],
    ["stop"],
    ["uninstall", "--yes"],
]
NAMED = {
    "header": (["daemon/lored/serve", "daemon/lored/callers"], r'(?:headers\.get\(|_HEADER = )"([\w-]+)"'),
    "route": (["daemon/lored/serve"], r'(?:route|request\.path\S*) [!=]= "([\w/]+)"'),
    "variable": (["client", "daemon"], r'["{](LORED?_[A-Z_]+)[":]'),
}


def commands(command=lorectl, name="lorectl"):
    context = click.Context(command)
    arguments = [its for its in command.params if isinstance(its, click.Argument)]
    labels = {its: [f"argument {place}"] for place, its in enumerate(arguments, 1)}
    for parameter in command.params:
        flag = getattr(parameter, "is_flag", False)
        for label in labels.setdefault(parameter, parameter.opts + parameter.secondary_opts):
            yield f"{name} {label}" + (" alone" if flag else " takes a value")
            yield from [f"{name} {label} takes many"] * (parameter.multiple or parameter.nargs < 0)
            yield from (f"{name} {label} takes {choice}" for choice in getattr(parameter.type, "choices", ()))
    yield needs(name, [labels[its][0].replace(" ", "-") for its in command.params if its.required])
    for its in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(context, its), f"{name} {its}")


def needs(what, names):
    return " ".join([what + NEEDS, *sorted(names)])


def taken(what, schema, parts):
    """What may be sent. Taking more is no break, so each choice has a line."""
    schema = parts.get(schema.get("$ref"), schema)
    for choice in schema.get("anyOf", ()):
        yield from taken(what, choice, parts)
    yield from (f"{what} takes {its}" for its in schema.get("enum", [schema["type"]] if "type" in schema else []))
    if "properties" in schema:
        yield needs(what, schema.get("required", ()))
    for name, field in schema.get("properties", {}).items():
        yield from taken(f"{what}.{name}", field, parts)
    for step, inner in {"[]": schema.get("items"), ".*": schema.get("additionalProperties")}.items():
        yield from taken(what + step, inner, parts) if isinstance(inner, dict) else ()


def given(what, schema, parts, within=()):
    """What comes back. Another type, even a null, is a break, so all of them share a line."""
    references = {its.get("$ref") for its in schema.get("anyOf", [schema])} - {None}
    choices = [parts.get(its.get("$ref"), its) for its in schema.get("anyOf", [schema])]
    yield f"{what} gives " + " or ".join(
        sorted({its.get("type", "string" if "enum" in its else "any") for its in choices})
    )
    for choice in choices if references.isdisjoint(within) else ():
        inner = {f".{name}": field for name, field in choice.get("properties", {}).items()}
        inner |= {"[]": choice.get("items"), ".*": choice.get("additionalProperties")}
        for step, field in inner.items():
            yield from given(what + step, field, parts, (*within, *references)) if field else ()


def operations():
    for name, operation in OPERATIONS.items():
        (request, reply), parts = msgspec.json.schema_components(
            [operation.request, operation.reply], ref_template="{name}"
        )
        yield from taken(f"POST /v1/{name} request", request, parts)
        yield from given(f"POST /v1/{name} reply", reply, parts)
    yield from (f"POST /v1/hook/{host}" for host in HOSTS)


def tools():
    """Lore's own tools accept every field of their operations' requests, though they list only some."""
    for name, operation in OPERATIONS.items():
        if operation.tool:
            (request,), parts = msgspec.json.schema_components([operation.request], ref_template="{name}")
            yield from taken(f"lore-mcp {name}", request, parts)
    for name in toolsets.NAMES:
        for tool in describe_set(toolsets.tool_set(name)):
            yield from taken(f"lore-mcp --tools {name} {tool['name']}", tool["inputSchema"], {})


def fields_in(what, value):
    if isinstance(value, dict):
        for name, inner in value.items():
            yield f"{what}.{name}"
            # An operation's reply has lines of its own.
            yield from fields_in(f"{what}.{name}", inner) if name != "status" else ()
    for inner in value if isinstance(value, list) else ():
        yield from fields_in(f"{what}[]", inner)


def composed():
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(User(folder)) as user:
        for arguments in COMPOSED:
            printed = json.loads(user.run([BIN / "lorectl", *arguments, "--json"]).stdout)
            yield from fields_in(f"lorectl {' '.join(arguments[:2])} prints reply", printed)


def error_codes(error=LoreError):
    # Whatever else has been imported, the codes are those of the one module.
    if error.__module__ == LoreError.__module__:
        yield f"error code {error.code}"
        for its in error.__subclasses__():
            yield from error_codes(its)


def stored():
    """A journal's field that is renamed is passed over in silence, and the fixture stores do not use them all."""
    parts = {
        "entry": Entry,
        "caller": Provenance,
        "memory": Change,
        "details": Details,
        "claim": Claim,
        "outcome": Outcome,
    }
    for part, struct in parts.items():
        yield from (f"stored {part}.{field.encode_name}" for field in msgspec.structs.fields(struct))


def configuration():
    for name, field in settings.FIELDS.items():
        (schema,), parts = msgspec.json.schema_components([field.type], ref_template="{name}")
        yield f"setting {name}"
        yield from taken(f"setting {name}", schema, parts)


def named_in_source():
    """Headers, variables and routes that no table lists. Each is read or compared where it is needed."""
    for kind, (folders, pattern) in NAMED.items():
        for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
            yield from (f"{kind} {name}" for name in re.findall(pattern, path.read_text(encoding="utf-8")))


def current():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return {
        *commands(),
        *operations(),
        *tools(),
        *composed(),
        *error_codes(),
        *stored(),
        *configuration(),
        *named_in_source(),
        *(f"program {name}" for name in project["scripts"]),
        *(f"page {view}" for view in VIEWS),
        *(f"variable {name}" for name in transport.CALLER_VARIABLES),
    }


def recorded():
    return set(SNAPSHOT.read_text(encoding="utf-8").splitlines())


def broken(promised, offered):
    needed = {what: set(names.split()) for what, mark, names in (its.partition(NEEDS) for its in offered) if mark}
    lost = (its.partition(NEEDS) for its in sorted(promised - offered))
    return ["".join(its) for its in lost if not (its[0] in needed and its[1] and needed[its[0]] <= set(its[2].split()))]


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(recorded() | current())), encoding="utf-8")
