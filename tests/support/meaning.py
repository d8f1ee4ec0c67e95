"""The model for search by meaning, which `tests/run` fetches, and a hub on loopback that serves it."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from lore_client import embedding

MODEL = embedding.folder_of(str(Path(__file__).parents[2] / ".cache"), embedding.DEFAULT)
needs_model = pytest.mark.skipif(not embedding.model_in(MODEL), reason="`tests/run` could not fetch the model")


def with_model(user):
    user.ctl("config", "set", "semantic.model", MODEL)
    assert user.rpc("wait")["semantic"]
    return user


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.env = {"HF_HUB_OFFLINE": None, "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}"}
        self.requests, self.appended = [], b""
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(f"{self.path}\n{self.headers}")
        file = MODEL / self.path.partition("/resolve/")[2].partition("/")[2]
        data = file.read_bytes() + self.server.appended if file.is_file() else b""
        self.send_response(200 if data else 404)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("Content-Length", str(len(data)))
        self.send_header(*("ETag", hashlib.sha256(data).hexdigest()) if data else ("X-Error-Code", "EntryNotFound"))
        self.end_headers()
        return data

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass
