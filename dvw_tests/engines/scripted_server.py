"""A completions server that counts upward from a prompt's last token, and fails as it is told."""

import json
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Lock, Thread


class ScriptedServer(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.models = [{"id": "/srv/models/counter", "max_model_len": 100}]
        self.key = None
        # One for each coming call: an HTTP status, or what to do after two tokens.
        self.faults = []
        self.edit_event = lambda event: None
        self.token_seconds = 0.0
        self.calls = []
        self.open_calls = self.most_open_calls = self.tokens_sent = 0
        self.lock, self.closed = Lock(), Event()
        self.logins = []


@contextmanager
def scripted_server():
    with ScriptedServer() as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.closed.set()
        server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        if self.path == "/v1/models":
            self._reply(200, {"data": self.server.models})
        else:
            self._reply(404, {"detail": "Not Found"})

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.calls.append(body)
            server.logins.append(self.headers["Authorization"])
            fault = server.faults.pop(0) if server.faults else None
            server.open_calls += 1
            server.most_open_calls = max(server.most_open_calls, server.open_calls)
        if server.key and self.headers["Authorization"] != f"Bearer {server.key}":
            fault = 401
        with suppress(ConnectionError):
            if isinstance(fault, int):
                self._reply(fault, {"error": f"no luck with {self.headers['Authorization']}"})
            else:
                self._stream(body, fault)
        with server.lock:
            server.open_calls -= 1

    def _reply(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def _stream(self, body, fault):
        self.send_response(200)
        self.end_headers()
        count = 2 if fault else body["max_tokens"]
        for number in range(1, count + 1):
            time.sleep(self.server.token_seconds)
            token = body["prompt"][-1] + number
            logprobs = None if body["logprobs"] is None else {"token_logprobs": [-token / 100]}
            choice = {"text": "x", "token_ids": [token], "logprobs": logprobs}
            usage = {"prompt_tokens": len(body["prompt"]), "completion_tokens": number}
            self._event({"choices": [choice], "usage": usage})
            self.server.tokens_sent += 1
        if fault == "hang":
            self.server.closed.wait(30)
        elif fault == "error event":
            self._event({"error": {"message": "the engine died", "code": 500}})
        elif fault != "hang up":
            self._event({"choices": [{"text": "", "finish_reason": "stop" if fault else "length"}]})
            self.wfile.write(b"data: [DONE]\n\n")

    def _event(self, event):
        self.server.edit_event(event)
        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
