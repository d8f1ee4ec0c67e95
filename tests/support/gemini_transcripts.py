"""Transcripts in the shapes of Gemini CLI and Qwen Code, written where each would write them."""

import json
import uuid
from datetime import UTC, datetime

from tests.support.transcripts import append, slug


def shell_report(host, output, status):
    """What the shell tool tells the model."""
    if host == "qwen":
        fields = f"Error: (none)\nExit Code: {status}\nSignal: (none)\nProcess Group PGID: (none)"
        return f"Command: make\nDirectory: (root)\nOutput: {output}\n{fields}"
    exit_code = f"\nExit Code: {status}" if status else ""
    return f"<untrusted_context>\nOutput: {output}{exit_code}\nProcess Group PGID: 43\n</untrusted_context>"


def stamped(**fields):
    return {"timestamp": datetime.now(UTC).isoformat()} | fields


class Transcript:
    def write(self, *rows):
        append(self.path, "".join(f"{json.dumps(row)}\n" for row in rows))
        return self

    def ran(self, command, output="", status=0):
        return self.used("run_shell_command", {"command": command}, shell_report(self.host, output, status))


class QwenTranscript(Transcript):
    host = "qwen"

    def __init__(self, user, cwd, parent=None):
        self.cwd, self.session = cwd, parent.session if parent else str(uuid.uuid4())
        self.marks = {"isSidechain": True, "agentId": "helper"} if parent else {}
        name = f"subagents/{self.session}/agent-helper" if parent else f"chats/{self.session}"
        self.path = user.folder / f".qwen/projects/{slug(cwd)}/{name}.jsonl"

    def add(self, kind, *parts, **fields):
        row = stamped(uuid=str(uuid.uuid4()), sessionId=self.session, cwd=str(self.cwd), type=kind)
        return self.write(row | {"message": {"parts": parts}} | self.marks | fields)

    def prompt(self, text, added="", **fields):
        context = f"<qwen:user-prompt-submit-context>\n{added}\n</qwen:user-prompt-submit-context>"
        return self.add("user", {"text": text}, {"text": context}, **fields)

    def reply(self, text):
        return self.add("assistant", {"text": "Let me think.", "thought": True}, {"text": text})

    def used(self, tool, arguments, output="Done."):
        call = {"id": f"call_{uuid.uuid4().hex[:8]}", "name": tool}
        self.add("assistant", {"functionCall": call | {"args": arguments}})
        return self.add("tool_result", {"functionResponse": call | {"response": {"output": output}}})


class GeminiTranscript(Transcript):
    host = "gemini"

    def __init__(self, user, cwd, parent=None):
        self.session, project = str(uuid.uuid4()), user.folder / ".gemini/tmp" / cwd.name
        name = f"{parent.session}/{self.session}" if parent else f"session-2026-03-01T12-00-{self.session[:8]}"
        self.path = project / f"chats/{name}.jsonl"
        project.mkdir(parents=True, exist_ok=True)
        (project / ".project_root").write_text(str(cwd))
        self.write({"sessionId": self.session, "projectHash": "0" * 64, "kind": "subagent" if parent else "main"})

    def message(self, kind, content, **fields):
        return stamped(id=str(uuid.uuid4()), type=kind, content=content, **fields)

    def prompt(self, text, added="", **fields):
        parts = [{"text": text}, {"text": f"<hook_context>{added}</hook_context>"}]
        return self.write(self.message("user", parts, **fields), {"$set": {"lastUpdated": ""}})

    def reply(self, text):
        message = self.message("gemini", text)
        return self.write(message, message | {"tokens": {"total": 5}})

    def used(self, tool, arguments, output="Done."):
        message, call = self.message("gemini", ""), {"id": f"{tool}_{uuid.uuid4().hex[:8]}", "name": tool}
        result = [{"functionResponse": call | {"response": {"output": output}}}]
        scheduled = stamped(**call, args=arguments, status="scheduled")
        finished = message | {"toolCalls": [scheduled | {"status": "success", "result": result}]}
        return self.write(
            message, message | {"toolCalls": [scheduled]}, finished, self.message("user", result), finished
        )
