"""Input past each stated limit, and a cap on the memory of the daemon that gets it."""

import contextlib
import http.client
import json
import resource
import select
import socket

import psutil

from lored.model import limits

# Far more than the cap leaves room for, so whatever reads it whole fails.
HUGE = 2**31
ROOM = 512 * 2**20


def cap_memory(pid):
    """To what it has now and `ROOM`. The workers that it starts later inherit the cap."""
    process = psutil.Process(pid)
    process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + ROOM,) * 2)


def sparse(path, before=b"", after=b"", size=HUGE):
    """A file that takes no room on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(before)
        file.truncate(size)
        file.seek(size)
        file.write(after)
    return path


def raw_post(user, route, header, chunks=()):
    """Sends a body for as long as the daemon is silent and there is one. Returns the status and the reply."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(60)
        connection.connect(str(user.socket))
        connection.sendall(f"POST /v1/{route} HTTP/1.1\r\nHost: lored\r\n{header}\r\n\r\n".encode())
        with contextlib.suppress(ConnectionError):
            for chunk in chunks:
                if select.select([connection], [], [], 0)[0]:
                    break
                connection.sendall(chunk)
        with http.client.HTTPResponse(connection) as response:
            response.begin()
            return response.status, response.read()


def requests_past_limits(size):
    """By name: a route, a body of up to `size` bytes, and what its refusal must say."""
    long, many = "word " * (size // 5), [f"{number:x}" for number in range(size // 10)]

    def memory(**fields):
        return "remember", json.dumps({"text": "Short"} | fields)

    return {
        "a text": (*memory(text=long), "64 KiB"),
        "a rule": (*memory(text=long[:60_000], kind="rule"), "limit is 500"),
        "a key": (*memory(key=long), "limit is 512"),
        "a title": (*memory(title=long), "limit is 200"),
        "a tag": (*memory(tags=[long]), "limit is 256"),
        "tags": (*memory(tags=many), "limit is 64"),
        "a path": (*memory(paths=["{" + "," * size]), "limit is 256"),
        "paths": (*memory(paths=many), "limit is 64"),
        "stars in a lesson's path": (*memory(paths=["*a" * 100]), "limit of 4"),
        "stars in a path": (*memory(kind="rule", paths=["*a" * 100]), "limit of 4"),
        "a rationale": (*memory(kind="decision", rationale=long), "limit is 2000"),
        "steps": (*memory(kind="procedure", steps=many), "limit is 64"),
        "entities": (*memory(entities=many), "limit is 64"),
        "a scope": (*memory(scope=f"project::{long}"), "is not a scope"),
        "an entity": ("relate", json.dumps({"subject": long, "relation": "uses", "object": "a"}), "limit is 200"),
        "lines of an import": ("import_memories", json.dumps({"lines": many}), "at most 1,000"),
        "nesting": ("remember", "[" * size, "64 levels"),
        "nesting, in UTF-16": ("remember", ('["∀",' * (size // 12)).encode("utf-16"), "64 levels"),
        "nesting, in a frame": ("mcp", '{"a":' * (size // 5), "64 levels"),
        "a batch": ("mcp", json.dumps([{}] * (size // 4)), "limit of 100"),
        "a request": (*memory(text="a" * limits.REQUEST_BYTES), "4 MiB"),
    }
