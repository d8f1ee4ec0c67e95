"""The spool: files by which a hook tells the daemon of a session without reaching it. They hold no conversation."""

import contextlib
import json
import os
import time
import zlib

from lore_client.launch import make_folder


def write_pointer(home: str, host: str, payload: bytes, caller: bytes) -> None:
    """Save the session's id, transcript path and folder. Errors are ignored, so that the hook can start the daemon."""
    with contextlib.suppress(OSError, ValueError, AttributeError, RecursionError):
        event = json.loads(payload)
        fields = {"session": "session_id", "transcript": "transcript_path", "cwd": "cwd", "source": "source"}
        pointer = {name: value for name, field in fields.items() if isinstance(value := event.get(field), str)}
        if isinstance(event.get("conversation_id"), str):
            pointer["session"] = event["conversation_id"]
        if "session" not in pointer:
            return
        if isinstance(roots := event.get("workspace_roots"), list) and roots and isinstance(roots[0], str):
            pointer.setdefault("cwd", roots[0])
        # One file for a session's start and one for the rest, however many of its hooks find the daemon down.
        name = f"{host}-{zlib.crc32(ascii(pointer['session']).encode() + caller):08x}"
        if "source" in pointer:
            name += f"-{zlib.crc32(ascii(pointer['source']).encode()):08x}-start"
        path = os.path.join(make_folder(home, "run", "spool"), name)
        # Keep the earliest file, since its time shows from when the session had Lore switched on.
        if os.path.exists(f"{path}.json"):
            return
        with open(f"{path}.{os.getpid()}", "w", encoding="ascii") as file:
            json.dump({"host": host, "caller": caller.decode(), "time": time.time(), **pointer}, file)
        os.replace(file.name, f"{path}.json")
