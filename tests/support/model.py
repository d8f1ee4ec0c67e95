"""A scripted model on loopback that keeps what it is sent. It speaks the API of each host.

A script is made of `say`, `shell` and `call_lore`, which mean the same in every host, and of `use`, for a tool that
only one has. A host's driver turns the neutral steps into calls of its own tools.
"""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Say(NamedTuple):
    text: str


class Use(NamedTuple):
    tool: str
    # A text is the input of a free-form tool, which only the Responses API has.
    arguments: dict | str
    namespace: str | None = None


class Shell(NamedTuple):
    command: str


class CallLore(NamedTuple):
    tool: str
    arguments: dict


say = Say
shell = Shell


def use(tool, /, **arguments):
    return Use(tool, arguments)


def call_lore(tool, /, **arguments):
    return CallLore(tool, arguments)


def remember(text, **arguments):
    return call_lore("remember", text=text, **arguments)


class ScriptedModel(ThreadingHTTPServer):
    """Answers each request with the script's next step, and with a closing word once there is none."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = []
        self.requests, self.times = [], []
        # A subagent may run beside its parent. Requests that lack the parent's prompt then get a script of their own.
        self.parents_prompt, self.subagents_script = "", []
        self._answering = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def stream_for(self, api, request):
        # Some hosts ask for titles and summaries on the side, and offer no tools then.
        if api in (_chat_completions, _generate_content) and not request.get("tools"):
            return api(Say("Greetings."), 0, request.get("model"))
        script = self.script if self.parents_prompt in json.dumps(request) else self.subagents_script
        with self._answering:
            self.requests.append(request)
            self.times.append(time.perf_counter())
            return api(script.pop(0) if script else Say("Finished."), len(self.requests), request.get("model"))


def _event(name, **fields):
    return f"event: {name}\ndata: {json.dumps({'type': name, **fields})}"


def _messages(step, number, model):
    if calls := isinstance(step, Use):
        block = {"type": "tool_use", "id": f"toolu_{number:04}", "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
    usage = {"input_tokens": 50, "output_tokens": 5}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model}
    yield _event("message_start", message=message | {"content": [], "usage": usage})
    yield _event("content_block_start", index=0, content_block=block)
    yield _event("content_block_delta", index=0, delta=delta)
    yield _event("content_block_stop", index=0)
    yield _event("message_delta", delta={"stop_reason": "tool_use" if calls else "end_turn"}, usage=usage)
    yield _event("message_stop")


def _responses(step, number, _model):
    if isinstance(step, Say):
        content = [{"type": "output_text", "text": step.text}]
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    else:
        item = {"call_id": f"call_{number:04}", "name": step.tool}
        item |= {"namespace": step.namespace} if step.namespace else {}
        if isinstance(step.arguments, str):
            item |= {"type": "custom_tool_call", "input": step.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(step.arguments)}
    response = {"id": f"resp_{number}"}
    usage = {"input_tokens": 50, "output_tokens": 5, "total_tokens": 55}
    yield _event("response.created", response=response)
    yield _event("response.output_item.done", item=item)
    yield _event("response.completed", response=response | {"usage": usage})


def _chat_completions(step, number, model):
    def chunk(choice, **fields):
        head = {"id": f"chatcmpl_{number}", "object": "chat.completion.chunk", "model": model}
        return f"data: {json.dumps(head | {'choices': [{'index': 0} | choice]} | fields)}"

    if calls := isinstance(step, Use):
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        delta = {"tool_calls": [{"index": 0, "id": f"call_{number:04}", "type": "function", "function": function}]}
    else:
        delta = {"content": step.text}
    usage = {"prompt_tokens": 50, "completion_tokens": 5, "total_tokens": 55}
    yield chunk({"delta": {"role": "assistant"} | delta})
    yield chunk({"delta": {}, "finish_reason": "tool_calls" if calls else "stop"}, usage=usage)
    yield "data: [DONE]"


def _generate_content(step, _number, _model):
    part = (
        {"functionCall": {"name": step.tool, "args": step.arguments}} if isinstance(step, Use) else {"text": step.text}
    )
    candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 50, "candidatesTokenCount": 5, "totalTokenCount": 55}
    yield f"data: {json.dumps({'candidates': [candidate], 'usageMetadata': usage})}"


STREAMS = {"/v1/messages": _messages, "/v1/responses": _responses, "/v1/chat/completions": _chat_completions}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        route = self.path.partition("?")[0]
        # Gemini's API has the model's name in the path, before the method.
        if (api := _generate_content if route.endswith(":streamGenerateContent") else STREAMS.get(route)) is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in self.server.stream_for(api, request):
            self.wfile.write(f"{event}\n\n".encode())

    def log_message(self, *_):
        pass
