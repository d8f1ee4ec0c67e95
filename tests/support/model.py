"""A scripted model on loopback that speaks Anthropic's Messages API, and keeps what it is sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def say(text):
    return {"type": "text", "text": text}


def use(tool, /, **arguments):
    return {"type": "tool_use", "name": tool, "input": arguments}


def bash(command):
    return use("Bash", command=command, description="Run a command")


class ScriptedModel(ThreadingHTTPServer):
    """Answers each request with the script's next step, and with a closing word once there is none."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = []
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def events_for(self, request):
        self.requests.append(request)
        number = len(self.requests)
        step = self.script.pop(0) if self.script else say("Finished.")
        if calls := step["type"] == "tool_use":
            block = step | {"id": f"toolu_{number:04}", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}
        else:
            block, delta = say(""), {"type": "text_delta", "text": step["text"]}
        usage = {"input_tokens": 50, "output_tokens": 5}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": request["model"]}
        yield "message_start", {"message": message | {"content": [], "usage": usage}}
        yield "content_block_start", {"index": 0, "content_block": block}
        yield "content_block_delta", {"index": 0, "delta": delta}
        yield "content_block_stop", {"index": 0}
        yield "message_delta", {"delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage}
        yield "message_stop", {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.partition("?")[0] != "/v1/messages":
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for name, fields in self.server.events_for(request):
            self.wfile.write(f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n".encode())

    def log_message(self, *_):
        pass
