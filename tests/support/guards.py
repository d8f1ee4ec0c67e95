"""Asking whether Lore stops a call, and what it has counted."""

import json
import time


def stopped(user, cwd, tool="Bash", session="one", caller="", seconds=60, agent_id=None, **tool_input):
    """The reason for which a call is stopped, or "" if it goes on."""
    payload = {"hook_event_name": "PreToolUse", "cwd": str(cwd), "session_id": session, "agent_id": agent_id}
    payload |= {"tool_name": tool, "tool_input": tool_input}
    headers = {"Lore-Caller": caller, "Lore-Deadline": str(time.time() + seconds)}
    _, body = user.post("hook/claude", json.dumps(payload, default=str), headers)
    answer = json.loads(body)["hookSpecificOutput"] if body else {}
    # Lore never answers "allow", which would skip the host's own question to the user.
    assert answer.get("permissionDecision", "deny") == "deny"
    return answer.get("permissionDecisionReason", "")


def counts(ctl):
    rules = json.loads(ctl("stats", "--json").stdout)["rules"]
    return {rule["title"]: (rule["sent"], rule["broken"], rule["enforced"]) for rule in rules}
