"""Using `claude -p` and `codex exec` as plain models: the options that turn off their tools, and parsing the output."""

import contextlib
import json
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from lored.model.decoding import decode_json
from lored.model.errors import LoreError
from lored.providers.access import Access
from lored.providers.prompts import OUTPUT_TOKENS, Prompt
from lored.providers.responses import UNBILLED, Response, Usage, of_error, of_reply
from lored.runtime.tasks import Task

_STATUS = re.compile(r"(?:API Error|status):? (\d{3})\b")
# "Claude AI usage limit reached|1767225600"
_RESETS_AT = re.compile(r"\|(\d{10})\b")


class Invocation(Task[Response], frozen=True):
    provider: str
    command: str
    model: str
    base_url: str
    has_key: bool
    folder: str
    prompt: Prompt

    def file(self, name: str, text: str) -> str:
        """Write a text to a file and return its path. Other users can see a command line, and Windows limits it."""
        path = Path(self.folder, name)
        path.write_text(text, encoding="utf-8")
        return str(path)


class ClaudeCommand:
    # Roughly how many tokens the command adds to each prompt.
    own_tokens = 300
    # Claude Code asks a model whose reply was cut off to go on, up to three times, resending everything.
    _REQUESTS = 4

    def most_usage(self, sent: int) -> Usage:
        resent = sum(range(self._REQUESTS)) * OUTPUT_TOKENS
        return Usage(self._REQUESTS * (sent + 4 * self.own_tokens) + resent, self._REQUESTS * OUTPUT_TOKENS)

    def variables(self, access: Access) -> dict[str, str]:
        named = access.settings.key_variable
        key_variable = named if named in ("CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN") else "ANTHROPIC_API_KEY"
        variables = {
            key_variable: access.key,
            "ANTHROPIC_BASE_URL": access.settings.base_url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(OUTPUT_TOKENS),
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "DISABLE_AUTOUPDATER": "1",
            "MAX_THINKING_TOKENS": "0",
            # Otherwise `@PATH` in a text would attach that file.
            "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
        }
        return {name: value for name, value in variables.items() if value}

    def arguments(self, job: Invocation) -> list[str]:
        # Not `--json-schema`, which works through a tool and takes several requests.
        return [
            *("-p", "--safe-mode", "--strict-mcp-config", "--no-session-persistence", "--disable-slash-commands"),
            *("--tools", "", "--max-turns", "1", "--output-format", "json"),
            *("--system-prompt-file", job.file("instructions", job.prompt.instructions_with_schema)),
            *(("--model", job.model) if job.model else ()),
        ]

    def read(self, printed: bytes) -> Response | None:
        """Parse the command's output. None if the command did not get as far as reporting a result."""
        result = next((event for event in _events(printed) if event.get("type") == "result"), None)
        if result is None:
            return None
        used = result.get("usage") or {}
        text = str(result.get("result") or result.get("subtype"))
        sent = sum(used.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_creation_", "cache_read_"))
        usage = Usage(sent, used.get("output_tokens") or 0) if sent else None
        if result.get("stop_reason") == "refusal":
            return Response("refused", usage=usage)
        if result.get("stop_reason") == "max_tokens" or (result.get("is_error") and "output token maximum" in text):
            return Response("truncated", f"it stopped at {OUTPUT_TOKENS:,} tokens", usage)
        if not result.get("is_error"):
            return _with_reset_time(of_reply(text, usage))
        response = _of_failure(text, result.get("api_error_status"))
        return msgspec.structs.replace(response, usage=usage or response.usage)


class CodexCommand:
    own_tokens = 3_000
    _KEY = "CODEX_API_KEY"
    _FEATURES = (
        "hooks shell_tool shell_snapshot unified_exec view_image multi_agent goals apps plugins memories "
        "image_generation sleep_tool browser_use computer_use tool_suggest unbounded_connection_retries"
    ).split()

    def most_usage(self, sent: int) -> Usage:
        # Codex cannot be given a limit on output, so this is only a generous guess. Only the timeout stops it.
        return Usage(sent + 4 * self.own_tokens, 4 * OUTPUT_TOKENS)

    def variables(self, access: Access) -> dict[str, str]:
        return {self._KEY: access.key} if access.key else {}

    def arguments(self, job: Invocation) -> list[str]:
        # Not `--disable`, which fails on a feature that this version lacks.
        settings: dict[str, object] = {f"features.{feature}": False for feature in self._FEATURES}
        settings |= {
            "model_instructions_file": job.file("instructions", job.prompt.instructions),
            # The default model has subagents whatever the features say.
            "agents.enabled": False,
            "include_permissions_instructions": False,
            "include_environment_context": False,
            "web_search": "disabled",
            "project_doc_max_bytes": 0,
            "skills.include_instructions": False,
            "history.persistence": "none",
            "analytics.enabled": False,
            "check_for_update_on_startup": False,
        }
        if job.base_url:
            endpoint = {"name": "lore", "base_url": job.base_url, "wire_api": "responses"}
            retries = {"request_max_retries": 0, "stream_max_retries": 0}
            fields = endpoint | retries | ({"env_key": self._KEY} if job.has_key else {})
            settings["model_provider"] = "lore"
            settings |= {f"model_providers.lore.{name}": value for name, value in fields.items()}
        overrides = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in settings.items())
        return [
            *("exec", "--json", "--ephemeral", "--ignore-user-config", "--ignore-rules", "--skip-git-repo-check"),
            *("--sandbox", "read-only", "--output-schema", job.file("schema.json", json.dumps(job.prompt.schema))),
            *(word for override in overrides for word in ("-c", override)),
            *(("--model", job.model) if job.model else ()),
            "-",
        ]

    def read(self, printed: bytes) -> Response | None:
        text = ""
        for event in _events(printed):
            match event:
                case {"type": "item.completed", "item": {"type": "agent_message", "text": str(message)}}:
                    text = message
                case {"type": "turn.completed", "usage": {"input_tokens": int(sent), "output_tokens": int(received)}}:
                    return of_reply(text, Usage(sent, received) if sent else None)
                case {"type": "turn.failed", "error": {"message": str(error)}}:
                    # Codex passes on the body of a 400 without its status.
                    return _of_failure(error, 400 if error.startswith("{") else None)
        return None


def of_plain_output(output: str, *, failed: bool) -> Response:
    """Classify what a command printed in place of a result. An unrecognised message is not worth a retry."""
    response = _of_failure(output)
    if response.kind == "failing":
        return Response("broken", response.detail, UNBILLED if failed else None)
    return response


def _events(printed: bytes) -> Iterator[dict[str, Any]]:
    for line in printed.split(b"\n"):
        with contextlib.suppress(LoreError):
            decoded = decode_json(line)
            # With `verbose` set, Claude Code prints a list of all its messages.
            yield from (event for event in (decoded if isinstance(decoded, list) else [decoded]) if type(event) is dict)


def _of_failure(message: str, status: int | None = None) -> Response:
    # A subscription's limit comes as a 429 too, and lasts far longer than throttling.
    if (notice := of_reply(message, UNBILLED)).kind == "limit_reached":
        return _with_reset_time(notice)
    match = _STATUS.search(message)
    return of_error(int(match[1]) if match else status, message)


def _with_reset_time(response: Response) -> Response:
    match = _RESETS_AT.search(response.detail)
    wait = int(match[1]) - time.time() if match else 0
    return msgspec.structs.replace(response, retry_after=wait) if wait > 0 else response


COMMANDS: dict[str, ClaudeCommand | CodexCommand] = {"claude": ClaudeCommand(), "codex": CodexCommand()}
