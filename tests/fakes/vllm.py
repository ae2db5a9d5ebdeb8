"""vLLM's routes for adapters, as its documentation describes them. They have not been compared with the real server."""

import json
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from tests.fakes.listening import QuietServer


class Vllm(QuietServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.models, self.allows_updates = {"base"}, True
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.start()

    def __exit__(self, *_):
        self.stop()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(200, json.dumps({"data": [{"id": each} for each in self.server.models]}))

    def do_POST(self):
        body, models = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.models
        name = body["lora_name"] if self.server.allows_updates else None
        if name and self.path == "/v1/load_lora_adapter":
            is_fit = name not in models and Path(body["lora_path"], "adapter_config.json").exists()
            models.update([name] * is_fit)
            self._send(200 if is_fit else 400, "")
        elif name in models and self.path == "/v1/unload_lora_adapter":
            models.remove(name)
            self._send(200, "")
        else:
            self._send(404, "Not Found")

    def _send(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())
