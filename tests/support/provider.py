"""A scripted provider on loopback. It speaks the APIs of OpenAI, Anthropic, Gemini, Ollama and Bedrock, and serves
`claude -p` and `codex exec` too.

    with ScriptedProvider(lambda text: {"facts": []}) as provider:
        provider.configure(user, "anthropic/small", daily_tokens=50_000)

`reply` is given the text that was asked about, and returns a dict or list (sent as JSON), a string (sent as it is), a
`Reply` or a `Failure`. It runs in the request's own thread, so it may block.
"""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.hosts import program_of
from tests.support.model import STREAMS, Say

KEY_VARIABLE, KEY = "MADE_UP_KEY", "made-up-4f1c"
INPUT_TOKENS, OUTPUT_TOKENS = 50, 5


class Reply(NamedTuple):
    text: str
    # "stop", "length" or "refusal".
    finish: str = "stop"
    input_tokens: int = INPUT_TOKENS
    output_tokens: int = OUTPUT_TOKENS


class Failure(NamedTuple):
    status: int
    message: str = "Something went wrong."
    retry_after: object = None
    # The provider's name for the error. It is sent in the field that this API has for it, and never in the message.
    code: str | None = None
    # Only Gemini's errors have these.
    details: tuple = ()


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict
    text: str
    time: float


class ScriptedProvider(ThreadingHTTPServer):
    def __init__(self, reply=lambda text: {"echo": text}):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reply = reply
        self.requests = []
        # The bodies that were sent to it as a collector.
        self.traces = []
        # Fields of a request that this endpoint rejects.
        self.unknown_fields = {}
        # If set, this is asked in place of `reply`, and is given the whole `Request`.
        self.reply_to_request = None
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def texts(self):
        return [request.text for request in self.requests]

    def settings(self, model="openai/scripted", **others):
        """The `provider` settings that lead here."""
        provider = model.partition("/")[0]
        versioned = provider in ("openai", "deepseek", "dashscope", "openrouter", "vllm", "codex")
        settings = {"model": model, "base_url": self.url + "/v1" * versioned, "key_variable": KEY_VARIABLE}
        if provider in ("claude", "codex") and "command" not in others:
            settings["command"] = str(program_of(provider))
        return settings | others

    def configure(self, user, model="openai/scripted", **others):
        """Replace a user's config with those settings, and give them the key."""
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in self.settings(model, **others).items())
        user.configure("[provider]\n" + "".join(lines))
        write_keys(user.home, f"{KEY_VARIABLE}={KEY}\n")


def write_keys(home, text):
    (home / "keys.env").touch(0o600)
    (home / "keys.env").write_text(text)


def _asked(body):
    """The last block of the user's last message. Hosts put their own context before it."""
    messages = body.get("messages") or body.get("contents") or body["input"]
    last = [message for message in messages if message.get("role") == "user"][-1]
    content = last.get("content") or last["parts"]
    return content if isinstance(content, str) else content[-1]["text"]


def _openai(reply):
    refused = reply.finish == "refusal"
    message = {"role": "assistant", "refusal" if refused else "content": reply.text}
    choice = {"index": 0, "message": message, "finish_reason": "stop" if refused else reply.finish}
    usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
    head = {"id": "chatcmpl_1", "object": "chat.completion", "created": 1, "model": "scripted"}
    return head | {"choices": [choice], "usage": usage | {"total_tokens": sum(usage.values())}}


def _stop_reason(reply):
    return {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal"}[reply.finish]


def _anthropic(reply):
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "scripted"}
    usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
    return head | {
        "content": [{"type": "text", "text": reply.text}],
        "stop_reason": _stop_reason(reply),
        "usage": usage,
    }


def _gemini(reply):
    reason = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[reply.finish]
    candidate = {"content": {"role": "model", "parts": [{"text": reply.text}]}, "finishReason": reason}
    usage = {"promptTokenCount": reply.input_tokens, "candidatesTokenCount": reply.output_tokens}
    return {"candidates": [candidate], "usageMetadata": usage | {"totalTokenCount": sum(usage.values())}}


def _ollama(reply):
    head = {"model": "scripted", "created_at": "2026-01-01T00:00:00.000000Z", "done": True, "done_reason": reply.finish}
    usage = {"prompt_eval_count": reply.input_tokens, "eval_count": reply.output_tokens}
    return head | usage | {"message": {"role": "assistant", "content": reply.text}}


def _bedrock(reply):
    usage = {"inputTokens": reply.input_tokens, "outputTokens": reply.output_tokens}
    return {
        "output": {"message": {"role": "assistant", "content": [{"text": reply.text}]}},
        "stopReason": _stop_reason(reply).replace("refusal", "content_filtered"),
        "usage": usage | {"totalTokens": sum(usage.values())},
    }


_SHAPES = {
    "/chat/completions": _openai,
    "/messages": _anthropic,
    ":generateContent": _gemini,
    "/api/chat": _ollama,
    "/converse": _bedrock,
}


def _error(path, failure):
    """The body of an error, in the shape of the API that was called."""
    message, code = failure.message, failure.code
    if path.endswith("/messages"):
        return {"type": "error", "error": {"type": code or "invalid_request_error", "message": message}}
    if path.endswith(":generateContent"):
        return {"error": {"code": failure.status, "message": message, "status": code, "details": failure.details}}
    if path.endswith("/api/chat"):
        return {"error": message}
    if path.endswith("/converse"):
        return {"__type": code or "ValidationException", "message": message}
    return {"error": {"message": message, "type": code or "invalid_request_error", "param": None, "code": code}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data, path = self.rfile.read(int(self.headers["Content-Length"])), self.path.partition("?")[0]
        if path == "/v1/traces":
            self.server.traces.append(data)
            return self._send(200, "", "application/x-protobuf")
        body, headers = json.loads(data), {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(request := Request(path, headers, body, _asked(body), time.time()))
        complaints = [complaint for field, complaint in self.server.unknown_fields.items() if field in body]
        if complaints:
            reply = Failure(400, complaints[0])
        elif self.server.reply_to_request:
            reply = self.server.reply_to_request(request)
        else:
            reply = self.server.reply(request.text)
        if isinstance(reply, Failure):
            return self._send(reply.status, json.dumps(_error(path, reply)), retry_after=reply.retry_after)
        if not isinstance(reply, Reply):
            reply = Reply(reply if isinstance(reply, str) else json.dumps(reply))
        if body.get("stream"):
            events = "".join(f"{event}\n\n" for event in STREAMS[path](Say(reply.text), 1, body["model"]))
            return self._send(200, events.replace('"end_turn"', f'"{_stop_reason(reply)}"'), "text/event-stream")
        (shape,) = (shape for ending, shape in _SHAPES.items() if path.endswith(ending))
        return self._send(200, json.dumps(shape(reply)))

    def _send(self, status, text, content_type="application/json", retry_after=None):
        # A client that has timed out or been killed is no longer there.
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(text.encode())))
            if retry_after is not None:
                self.send_header("Retry-After", str(retry_after))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
