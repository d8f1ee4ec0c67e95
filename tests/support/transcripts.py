"""Transcripts in the hosts' shapes, written where each host would write them."""

import contextlib
import json
import re
import sqlite3
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

HISTORY = Path(__file__).parents[1] / "fixtures/history"
# The folder that the fixtures' sessions ran in.
THEIR_FOLDER = "/home/dev/my_app.v2"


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


class Lines:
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


class Codex(Lines):
    def __init__(self, user, cwd, session=None, **meta):
        self.session = session or str(uuid.uuid4())
        self.path = user.folder / f".codex/sessions/2026/03/01/rollout-2026-03-01T12-00-00-{self.session}.jsonl"
        append(self.path, self.event("session_meta", id=self.session, cwd=str(cwd), **meta))

    def event(self, kind, /, **payload):
        return json.dumps({"timestamp": datetime.now(UTC).isoformat(), "type": kind, "payload": payload}) + "\n"

    def row(self, text, speaker="user"):
        kind, block = ("UserMessage", "text") if speaker == "user" else ("AgentMessage", "Text")
        item = {"type": kind, "id": str(uuid.uuid4()), "content": [{"type": block, "text": text}]}
        return self.event("event_msg", type="item_completed", item=item)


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


class Opencode:
    def __init__(self, user, cwd, session=None, parent=None):
        self.session = session or f"ses_{uuid.uuid4().hex}"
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
        self.part, now = uuid.uuid4().hex, at or int(time.time() * 1000)
        message = (self.part, self.session, now, now, json.dumps({"role": speaker}))
        self.run("INSERT INTO message VALUES (?, ?, ?, ?, ?)", *message)
        part = json.dumps({"type": "text", "text": text} | fields)
        self.run("INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", self.part, *message[:-1], part)
        return self


WRITERS = {"claude": Claude, "codex": Codex, "cursor": Cursor, "opencode": Opencode}
