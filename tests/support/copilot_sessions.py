"""A made-up session of Copilot: its hooks, sent through the socket, and its transcript."""

import json
import time
import uuid
from datetime import UTC, datetime

from tests.support.transcripts import append, next_millisecond


class CopilotSession:
    def __init__(self, user, cwd, wired="copilot"):
        self.user, self.cwd, self.wired = user, cwd, wired
        self.id = str(uuid.uuid4())
        self.path = user.folder / ".copilot/session-state" / self.id / "events.jsonl"

    def payload(self, event, **fields):
        now = datetime.now(UTC).isoformat()
        return {"hook_event_name": event, "session_id": self.id, "timestamp": now, "cwd": str(self.cwd), **fields}

    def send(self, payload, wired=None, caller=""):
        headers = {"Lore-Caller": caller, "Lore-Deadline": str(time.time() + 60)}
        status, body = self.user.post(f"hook/{wired or self.wired}", json.dumps(payload), headers)
        assert status == 200
        return json.loads(body or "{}")

    def hook(self, event, **fields):
        """What reaches the model, which must be the same in the CLI's form and in VS Code's."""
        answer = self.send(self.payload(event, **fields))
        text = answer.get("additionalContext", "")
        assert answer.get("hookSpecificOutput", {}).get("additionalContext", "") == text
        return text

    def write(self, kind, /, agent=None, **data):
        next_millisecond()
        row = {"type": kind, "data": data, "id": str(uuid.uuid4()), "timestamp": datetime.now(UTC).isoformat()}
        append(self.path, (json.dumps(row | ({"agentId": agent} if agent else {})) + "\n").encode())

    def begin(self):
        self.write("session.start", sessionId=self.id, context={"cwd": str(self.cwd), "branch": "main"})
        return self

    def used(self, tool, arguments, result="", **fields):
        call = str(uuid.uuid4())
        self.write("tool.execution_start", toolCallId=call, toolName=tool, arguments=arguments)
        texts = {"content": f"{result}\n\nAdditional guidance from hooks", "detailedContent": result}
        self.write("tool.execution_complete", toolCallId=call, **{"success": True, "result": texts} | fields)

    def ran(self, command, output="", status=0):
        result = f"{output}\n<shellId: 0 completed with exit code {status}>"
        self.used("bash", {"command": command}, result, shellExecution={"exitCode": status})
