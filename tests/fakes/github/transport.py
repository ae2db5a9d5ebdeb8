"""HTTP on a loopback port, for a function that answers requests."""

import gzip
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl

from tests.fakes.listening import QuietServer


@dataclass
class Request:
    method: str
    path: str
    query_string: str
    headers: Message
    body: bytes

    @property
    def query(self):
        return dict(parse_qsl(self.query_string, keep_blank_values=True))


class Listener(QuietServer):
    """`answer` gives the status, headers and body, or None to hang up."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.url = f"http://127.0.0.1:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        path, _, query = self.path.partition("?")
        reply = self.server.answer(Request(self.command, path, query, self.headers, self._body()))
        if reply is None:
            self.close_connection = True
            return
        status, headers, body = reply
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def handle(self):
        with suppress(ConnectionError):  # Tests kill clients.
            super().handle()

    def log_message(self, *_):
        pass

    def _body(self):
        if self.headers["Transfer-Encoding"] == "chunked":
            body = b"".join(iter(self._chunk, b""))
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body

    def _chunk(self):
        chunk = self.rfile.read(int(self.rfile.readline(), 16))
        self.rfile.readline()
        return chunk
