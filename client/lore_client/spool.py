"""The spool: files that note a session while the daemon is down or Lore is off. They hold no conversation."""

import contextlib
import json
import os
import time
import zlib

from lore_client.launch import make_folder
from lore_client.transport import native_path

# The fields by which the daemon knows a host that runs another host's hooks. Only their presence is noted.
HOST_FIELDS = ("cursor_version", "timestamp")


def write_pointer(home: str, host: str, payload: bytes, caller: bytes) -> None:
    """Save the session's id, transcript path and folder. Errors are ignored, so that the hook can start the daemon."""
    with contextlib.suppress(OSError, ValueError, AttributeError, RecursionError):
        event = json.loads(payload)
        fields = {"session": "session_id", "transcript": "transcript_path", "cwd": "cwd", "source": "source"}
        pointer = {name: value for name, field in fields.items() if isinstance(value := event.get(field), str)}
        # Other hosts' names for the session. The last is Copilot's in a subagent, whose `session_id` is its own.
        for field in ("sessionId", "conversation_id", "parent_agent_id"):
            if isinstance(event.get(field), str):
                pointer["session"] = event[field]
        if "session" not in pointer:
            return
        if isinstance(roots := event.get("workspace_roots"), list) and roots and isinstance(roots[0], str):
            pointer.setdefault("cwd", native_path(roots[0]))
        # A session gets one file for each `source` of its start event, and one file for all its other events.
        name = f"{host}-{zlib.crc32(ascii(pointer['session']).encode() + caller):08x}"
        if "source" in pointer:
            name += f"-{zlib.crc32(ascii(pointer['source']).encode()):08x}-start"
        path = os.path.join(make_folder(home, "run", "spool"), name)
        # Keep the earliest file, since its time tells the daemon when Lore was first on for the session.
        if os.path.exists(f"{path}.json"):
            return
        hook = {"host": host, "caller": caller.decode(), "fields": [field for field in HOST_FIELDS if field in event]}
        with open(f"{path}.{os.getpid()}", "w", encoding="ascii") as file:
            json.dump({**hook, "time": time.time(), **pointer}, file)
        os.replace(file.name, f"{path}.json")
