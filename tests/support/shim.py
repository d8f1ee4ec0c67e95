"""`lore-mcp`, spoken to frame by frame."""

import json
import subprocess

from tests.support.user import BIN


class Shim:
    def __init__(self, user, *options, cwd=None, env=None, command=(BIN / "lore-mcp",)):
        self.process = subprocess.Popen(
            [*command, *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=cwd or user.folder,
            env=user.env | (env or {}),
        )
        self._id = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.__exit__(None, None, None)

    def send(self, frame):
        self.process.stdin.write((frame if isinstance(frame, bytes) else json.dumps(frame).encode()) + b"\n")
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, **params):
        self._id += 1
        self.send({"jsonrpc": "2.0", "id": self._id, "method": method, "params": params})
        reply = self.receive()
        assert reply["id"] == self._id
        return reply

    def call(self, tool, /, *, fails=False, meta=None, **arguments):
        result = self.ask("tools/call", name=tool, arguments=arguments, _meta=meta or {})["result"]
        assert result["isError"] is fails, result
        return result["content"][0]["text"]
