"""lorekeep and the reference MCP memory server, in a throwaway home, and offline where the system allows it."""

import json
import os
import random
import shutil
import subprocess
import sys

import psutil

from tests.bench import corpus
from tests.bench.timing import called, event, process

LOREKEEP, REFERENCE = "lorekeep==0.41.2", "@modelcontextprotocol/server-memory@2026.8.31"
_UNSHARE = ["unshare", "--net", *["--map-root-user"] * (os.getuid() != 0)]


class Server:
    def __init__(self, stack, argv, env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._process = stack.enter_context(subprocess.Popen(argv, env=env, cwd=env["HOME"], text=True, **pipes))
        stack.callback(self._process.kill)
        self._ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "b", "version": "0"})
        self._send(method="notifications/initialized")

    def _send(self, **frame):
        print(json.dumps({"jsonrpc": "2.0", **frame}), file=self._process.stdin, flush=True)

    def _ask(self, method, **params):
        self._send(id=1, method=method, params=params)
        return next(frame for frame in map(json.loads, self._process.stdout) if frame.get("id") == 1)["result"]

    def call(self, tool, marker, /, **arguments):
        """Its time, and whether the answer holds `marker`."""
        seconds, result = called(self._ask, "tools/call", name=tool, arguments=arguments)
        return seconds, marker in json.dumps(result) and not result.get("isError")

    def resident(self):
        return psutil.Process(self._process.pid).memory_info().rss


def enter_peers(race, homes, stack):
    folder, size, chance = homes.folder / "peers", homes.largest // 10, random.Random(1)
    if not (folder / "node_modules").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", LOREKEEP], check=True, capture_output=True)
        subprocess.run(["npm", "install", "--prefix", folder, REFERENCE], check=True, capture_output=True)
    (home := homes.scratch / "peers-home").mkdir()
    texts = [corpus.lesson(chance) for _ in range(size)]
    env = {"HOME": str(home), "PATH": f"{os.path.dirname(shutil.which('node'))}:{os.defpath}", "LANG": "C.UTF-8"}
    env |= {"LOREKEEP_HOME": str(home), "LITELLM_LOCAL_MODEL_COST_MAP": "True", "MEMORY_FILE_PATH": f"{home}/m.jsonl"}
    _fill(home, texts)
    offline = _UNSHARE * (subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode == 0)
    command = [*offline, folder / "bin/lorekeep"]
    lorekeep = Server(stack, [*command, "serve"], env)
    reference = Server(stack, [*offline, folder / "node_modules/.bin/mcp-server-memory"], env)

    def query():
        """Neither finds anything for a whole sentence."""
        return max(filter(str.isalpha, chance.choice(texts).split()), key=len, default="cache")

    def name():
        return f"new-{chance.getrandbits(48)}"

    def hook():
        return process([*command, "hook", "--agent", "claude", "--home", home], env, event("SessionEnd", home, name()))

    def propose():
        payload = _node(name(), corpus.lesson(chance))
        return lorekeep.call("propose_change", "accepted", operation="create", payload=payload, confidence=0.9)

    def create():
        return reference.call("create_entities", "new-", entities=[_entity(name(), corpus.lesson(chance))])

    race.enter(f"lorekeep, {size:,}: hook", hook)
    race.enter(f"lorekeep, {size:,}: search", lambda: lorekeep.call("search", "doc:", query=query()))
    race.enter(f"lorekeep, {size:,}: write, not yet findable", propose)
    race.enter(f"reference server, {size:,}: search", lambda: reference.call("search_nodes", "lesson-", query=query()))
    race.enter(f"reference server, {size:,}: write", create)
    return {"lorekeep": lorekeep, "the reference server": reference}


def _node(name, text):
    fields = {"kind": "node", "type": "document", "ns": ["me"], "src": [], "valid_from": None, "valid_to": None}
    return {"id": f"doc:{name}", "props": {"title": name, "summary": text}, **fields}


def _entity(name, text):
    return {"name": name, "entityType": "lesson", "observations": [text]}


def _fill(home, texts):
    named = [(f"lesson-{number}", text) for number, text in enumerate(texts)]
    schema = {"version": 3, "node_types": {"document": {"props": {"title": "string"}}}, "edge_types": {}}
    (home / "graph").mkdir()
    for path, lines in {
        "config.yaml": [{"bugreport": {"enabled": False}, "agents": {"enabled": [], "auto_wire": False}}],
        "schema.json": [schema],
        "graph/facts.jsonl": (_node(*its) for its in named),
        "m.jsonl": ({"type": "entity"} | _entity(*its) for its in named),
    }.items():
        (home / path).write_text("".join(json.dumps(line) + "\n" for line in lines))
