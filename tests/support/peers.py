"""The sample stores that LoreKit and lorekeep wrote, and the official MCP client on a set of tools."""

import contextlib
import json
import shutil
from pathlib import Path

from mcp import Client, StdioServerParameters

from tests.support.user import BIN

SAMPLES = Path(__file__).parents[1] / "fixtures/peers"
RULE = {
    "id": "4d138ebe",
    "text": "Use keyset pagination for lists",
    "scope": {"type": "section", "value": "src/api"},
    "status": "active",
    "source": "agent",
    "evidence": "Three reviews asked for it",
    "created": "2026-10-18T09:12:44",
    "hits": 0,
    "refs": ["https://example.com/pull/41"],
    "always": False,
    "title": "Pagination",
    "triggers": ["list", "page"],
    "auto": "2026-10-18T09:12:44",
}
LOREKEEP_VERSIONS = ("0.13.1", "0.41.2")


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def comparable(value, hidden=None):
    """Without what docs/moving.md lists: edges' ids, lists' order, and the name and sources of a hidden namespace."""
    if isinstance(value, list):
        shown = (comparable(its, hidden) for its in value if not (isinstance(its, str) and its.split("/")[0] == hidden))
        return sorted(shown, key=lambda its: json.dumps(its, sort_keys=True))
    if not isinstance(value, dict):
        return value
    left_out = ("provenance", "neighbors", *["id"] * ("from" in value)) if "id" in value else ()
    return {name: comparable(its, hidden) for name, its in value.items() if name not in left_out}


def memories_of(user):
    items = user.rpc("list", scope="*", all=True)["items"]
    return sorted(items, key=lambda its: its["id"])


def sample(name, destination, change=None):
    """A copy, each file of which has been through `change`."""
    shutil.copytree(SAMPLES / name, destination)
    for path in (its for its in destination.rglob("*") if change and its.is_file()):
        path.write_bytes(change(path.read_bytes().decode()))
    return destination


def contents(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


class Tools:
    def __init__(self, client):
        self.client, self.called = client, set()

    async def blocks(self, tool, /, *, fails=False, **arguments):
        self.called.add((tool, arguments.get("action")))
        result = await self.client.call_tool(tool, arguments)
        assert bool(result.is_error) == fails, result.content
        return [block.text for block in result.content]

    async def text(self, tool, /, **arguments):
        (block,) = await self.blocks(tool, **arguments)
        return block

    async def json(self, tool, /, **arguments):
        return json.loads(await self.text(tool, **arguments))

    async def uncalled(self):
        offered = {
            (tool.name, action)
            for tool in (await self.client.list_tools()).tools
            for action in tool.input_schema["properties"].get("action", {}).get("enum", [None])
        }
        return offered - self.called


@contextlib.asynccontextmanager
async def serving(argv, env, cwd):
    server = StdioServerParameters(command=str(argv[0]), args=list(map(str, argv[1:])), env=env, cwd=cwd)
    failure = None
    async with Client(server, mode="legacy") as client:
        try:
            yield Tools(client)
        except Exception as error:  # The client would bury it in groups of exceptions.
            failure = error
    if failure:
        raise failure


def tool_set(user, name, *options, cwd=None, **env):
    return serving([BIN / "lore-mcp", "--tools", name, *options], user.env | env, cwd or user.folder)
