"""Transcripts in the hosts' shapes, written where each host would write them."""

import contextlib
import json
import re
import sqlite3
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

from tests.support.user import until

HISTORY = Path(__file__).parents[1] / "fixtures/history"
# The folder that the fixtures' sessions ran in.
THEIR_FOLDER = "/home/dev/my_app.v2"


def next_millisecond():
    """opencode's times are in milliseconds, and a real agent never acts within that of its prompt."""
    start = time.time_ns() // 10**6
    return until(lambda: (now := time.time_ns() // 10**6) > start and now, pause=0.001)


def slug(path):
    return re.sub("[^A-Za-z0-9]", "-", str(path))


def append(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(data if isinstance(data, bytes) else data.encode())
    return path


def said(user, query, **fields):
    """The texts of the passages that a search finds, in any scope unless one is given."""
    fields = fields if "cwd" in fields else {"scope": "*"} | fields
    return [hit["snippet"] for hit in user.rpc("recall", query=query, kind="passage", **fields)["hits"]]


class Session:
    def report_to(self, user, cwd):
        """What the host's hook does at a prompt, without which a wired host's session is not recorded."""
        host = type(self).__name__.lower()
        event = "beforeSubmitPrompt" if host == "cursor" else "UserPromptSubmit"
        payload = {"hook_event_name": event, "session_id": self.session, "cwd": str(cwd)}
        assert user.post(f"hook/{host}", json.dumps(payload))[0] == 200
        return self


class Lines(Session):
    def say(self, text, speaker="user", **fields):
        append(self.path, self.row(text, speaker, **fields))
        return self


class Claude(Lines):
    def __init__(self, user, cwd, session=None, folder=None):
        self.cwd, self.session = cwd, session or str(uuid.uuid4())
        self.path = (folder or user.folder / ".claude") / "projects" / slug(cwd) / f"{self.session}.jsonl"

    def row(self, text, speaker="user", **fields):
        row = {"type": speaker, "message": {"role": speaker, "content": text}, "uuid": str(uuid.uuid4())}
        row |= {"timestamp": datetime.now(UTC).isoformat(), "cwd": str(self.cwd), "sessionId": self.session}
        return json.dumps(row | fields) + "\n"

    def _use(self, tool, given, result, *, failed=False, **fields):
        id_ = f"toolu_{uuid.uuid4().hex}"
        self.say([{"type": "tool_use", "id": id_, "name": tool, "input": given}], "assistant", **fields)
        return self.say([{"type": "tool_result", "tool_use_id": id_, "content": result, "is_error": failed}], **fields)

    def ran(self, command, output="", status=0, **fields):
        result = f"Exit code {status}\n{output}" if status else output
        return self._use("Bash", {"command": command}, result, failed=bool(status), **fields)

    def edited(self, file, added="pass"):
        return self._use("Edit", {"file_path": str(self.cwd / file), "old_string": "", "new_string": added}, "Done.")


class Codex(Lines):
    def __init__(self, user, cwd, session=None, **meta):
        self.cwd, self.session = cwd, session or str(uuid.uuid4())
        self.path = user.folder / f".codex/sessions/2026/03/01/rollout-2026-03-01T12-00-00-{self.session}.jsonl"
        append(self.path, self.event("session_meta", id=self.session, cwd=str(cwd), **meta))

    def event(self, kind, /, **payload):
        return json.dumps({"timestamp": datetime.now(UTC).isoformat(), "type": kind, "payload": payload}) + "\n"

    def row(self, text, speaker="user"):
        kind, block = ("UserMessage", "text") if speaker == "user" else ("AgentMessage", "Text")
        item = {"type": kind, "id": str(uuid.uuid4()), "content": [{"type": block, "text": text}]}
        return self.event("event_msg", type="item_completed", item=item)

    def _did(self, **item):
        append(self.path, self.event("event_msg", type="item_completed", item={"id": str(uuid.uuid4()), **item}))
        return self

    def ran(self, command, output="", status=0):
        given = {"command": ["/bin/bash", "-lc", command], "cwd": self.cwd.as_uri()}
        return self._did(type="CommandExecution", **given, aggregated_output=output, exit_code=status)

    def edited(self, file, added="pass"):
        change = {"type": "update", "unified_diff": f"@@ -1 +1,2 @@\n old\n+{added}\n", "move_path": None}
        return self._did(type="FileChange", status="completed", changes={str(self.cwd / file): change})


class Cursor(Lines):
    def __init__(self, user, cwd, session=None):
        self.session = session or str(uuid.uuid4())
        project = re.sub("-+", "-", slug(cwd)).strip("-")
        self.path = user.folder / f".cursor/projects/{project}/agent-transcripts/{self.session}/{self.session}.jsonl"

    def row(self, text, speaker="user"):
        text = (
            f"<attached_files>never mind</attached_files><user_query>\n{text}\n</user_query>"
            if speaker == "user"
            else text
        )
        return json.dumps({"role": speaker, "message": {"content": [{"type": "text", "text": text}]}}) + "\n"


class Opencode(Session):
    def __init__(self, user, cwd, session=None, parent=None):
        self.cwd, self.session = cwd, session or f"ses_{uuid.uuid4().hex}"
        self.path = user.folder / ".local/share/opencode/opencode.db"
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.closing(sqlite3.connect(self.path)) as db:
                empty = "DELETE FROM part; DELETE FROM message; DELETE FROM session;"
                db.executescript(
                    f"PRAGMA journal_mode = WAL; BEGIN; {(HISTORY / 'opencode.sql').read_text()} {empty} COMMIT;"
                )
        columns = "id, parent_id, directory, project_id, slug, title, version, time_created, time_updated"
        self.run(
            f"INSERT INTO session ({columns}) VALUES (?, ?, ?, '', '', '', '', 0, 0)", self.session, parent, str(cwd)
        )

    def run(self, query, *values):
        with contextlib.closing(sqlite3.connect(self.path, timeout=20)) as db, db:
            db.execute(query, values)

    def say(self, text, speaker="user", at=None, **fields):
        self.part, now = uuid.uuid4().hex, at or next_millisecond()
        message = (self.part, self.session, now, now, json.dumps({"role": speaker}))
        self.run("INSERT INTO message VALUES (?, ?, ?, ?, ?)", *message)
        part = json.dumps({"type": "text", "text": text} | fields)
        self.run("INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", self.part, *message[:-1], part)
        return self

    def _used(self, tool, given, **state):
        return self.say(
            None, "assistant", type="tool", tool=tool, state={"status": "completed", "input": given} | state
        )

    def ran(self, command, output="", status=0):
        return self._used("bash", {"command": command}, output=output, metadata={"exit": status})

    def edited(self, file, added="pass"):
        return self._used("edit", {"filePath": str(self.cwd / file), "oldString": "", "newString": added})


WRITERS = {"claude": Claude, "codex": Codex, "cursor": Cursor, "opencode": Opencode}
