"""The server: its script, its record of requests, and HTTP."""

import json
import socket
import threading
import time
import traceback
from collections import deque
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler

import httpx2

from tests.fakes.listening import QuietServer
from tests.fakes.model import anthropic, chat, responses
from tests.fakes.model.received import Counts, Received, Refusal, check_conversation, require
from tests.fakes.model.script import Call, Failure, Raw, Stall, Turn, failure

KEY = "fake-model-key-7c1d9e"
MODELS = {"anthropic": "claude-sonnet-5-5", "openai": "gpt-6.1-sol", "openai-compatible": "scripted"}
PROTOCOLS = tuple(MODELS)
_WIRES = {"anthropic": anthropic, "openai": responses, "openai-compatible": chat}
_CHARACTERS_PER_TOKEN = 4


class ModelServer:
    """Use as a context manager. It listens on loopback, so other processes can reach it."""

    def __init__(self, host="127.0.0.1"):
        self.key = KEY
        """None lets anybody in."""
        self.context_window = None
        self.upstream = None
        """A real server, which is asked for the list of models."""
        self.requests = []
        """Those that reached the script, in order."""
        self.refusals = []
        """What was wrong with each malformed or unscripted request. A test that expects one clears the list."""
        self._script = deque()
        self._responder = None
        self._reasoned = {}
        self._cache = set()
        self._changed = threading.Condition()
        self._http = _Http(self, host)
        self.url = f"http://{host}:{self._http.server_port}"

    def __enter__(self):
        self._http.start()
        return self

    def __exit__(self, *_):
        self._http.stop()
        for connection in list(self._http.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def script(self, *turns):
        """Add answers: a turn, call, failure, stall or text, or a function of the request that returns one."""
        self._script.extend(turns)

    def forget(self):
        """For the next test, where several share a server."""
        for each in (self._script, self.requests, self.refusals):
            each.clear()

    def respond_with(self, responder):
        """Answer with `responder(request)` whenever the script is empty."""
        self._responder = responder

    def environ(self, protocol="openai-compatible"):
        prefix, url = ("ANTHROPIC", self.url) if protocol == "anthropic" else ("OPENAI", f"{self.url}/v1")
        model = f"{protocol}:{MODELS[protocol]}"
        return {"OVERNIGHT_MODEL": model, f"{prefix}_API_KEY": self.key or "", f"{prefix}_BASE_URL": url}

    def wait_for_requests(self, count, timeout=60):
        """Blocks; from a coroutine, use `asyncio.to_thread`."""
        with self._changed:
            arrived = self._changed.wait_for(lambda: len(self.requests) >= count, timeout)
        assert arrived, f"only {len(self.requests)} of {count} requests came; refused: {self.refusals}"

    def answer(self, request):
        """What to do with a request, and its number."""
        wire = _WIRES[request.protocol]
        if self.key and wire.key(request.headers) != self.key:
            return failure(401, f"Incorrect API key provided: {wire.key(request.headers)}", code="invalid_api_key"), 0
        try:
            self._read(wire, request)
            if self.context_window and request.tokens > self.context_window:
                return failure(400, wire.OVERFLOW.format(tokens=request.tokens, window=self.context_window)), 0
            return self._next(request)
        except Exception as error:  # A script's own assertion must fail the test too, not just this thread.
            self.refusals.append(str(error) if isinstance(error, Refusal) else traceback.format_exc())
            return failure(400, str(error)), 0

    def count(self, request, turn):
        """Token counts, with the longest beginning that was an earlier request read from the cache."""
        cached = 0
        if _WIRES[request.protocol].caches(request):
            for key, tokens in _beginnings(request):
                cached = tokens if key in self._cache else cached
            self._cache.add(key)
        written = len(turn.text) + len(turn.thinking or "") + sum(len(c.name + c.arguments) for c in turn.calls)
        output = turn.output_tokens or written // _CHARACTERS_PER_TOKEN + 1
        if turn.input_tokens is not None:
            return Counts(turn.input_tokens, 0, output)
        return Counts(request.tokens - cached, cached, output)

    def _read(self, wire, request):
        try:
            json.dumps(request.body, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise Refusal("The request body is not valid JSON: no low surrogate in string") from None
        require(request.body.get("stream") or wire is chat, "only chat completions are served without a stream")
        wire.read(request, self._reasoned)
        check_conversation(request.messages)
        *_, (_, request.tokens) = _beginnings(request)

    def _next(self, request):
        with self._changed:
            self.requests.append(request)
            number = len(self.requests)
            step = self._script.popleft() if self._script else self._responder
            self._changed.notify_all()
        require(step is not None, f"the script has no answer for request {number}: {request.messages[-1]}")
        step = step(request) if callable(step) else step
        step = Turn((step,)) if isinstance(step, Call) else Turn(text=step) if isinstance(step, str) else step
        require(isinstance(step, Turn | Failure | Stall | Raw), f"the script's answer is {step!r}")
        if isinstance(step, Turn):
            calls = [c.with_id(f"call_{number}_{i}") if c.id is None else c for i, c in enumerate(step.calls)]
            step = replace(step, calls=tuple(calls))
            if step.thinking and request.protocol == "openai-compatible":
                self._reasoned.update((call.id, step.thinking) for call in calls)
        return step, number


def _beginnings(request):
    """A key and a count of tokens for the request up to the end of each message."""
    frame = request.system + json.dumps(request.tools)
    key, size = hash((request.body["model"], frame)), len(frame)
    for message in request.messages:
        content = message.text + "".join(f"{call.name}{call.arguments}" for call in message.calls)
        key, size = hash((key, message.role, content, message.thinking)), size + len(content) + 16
        yield key, size // _CHARACTERS_PER_TOKEN


class _Http(QuietServer):
    request_queue_size = 128

    def __init__(self, model, host):
        super().__init__((host, 0), _Handler)
        self.model = model
        self.connections = set()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):  # Tests kill clients.
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self):
        if not (upstream := self.server.model.upstream):
            self._send(404, "text/plain", "404 page not found")
            return
        answer = httpx2.get(upstream + self.path, timeout=120, trust_env=False)
        self._send(answer.status_code, "application/json", answer.text)

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        data = self.rfile.read(length)
        arrived = time.monotonic()
        if len(data) < length:
            raise ConnectionResetError
        protocol = next((name for name, wire in _WIRES.items() if self.path.split("?")[0] == wire.PATH), None)
        if protocol is None:
            self._send(404, "text/plain", "404 page not found")
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(protocol, json.loads(data), headers, self.client_address[1], arrived)
        self._answer(_WIRES[protocol], request, *self.server.model.answer(request))

    def _answer(self, wire, request, step, number):
        match step:
            case Raw():
                self._send(step.status, step.content_type, step.body)
            case Failure(mid_stream=False):
                self._send(step.status, "application/json", json.dumps(wire.error(step)), step.headers)
            case Failure():
                body, _ = wire.events(request, Turn(text="So far"), Counts(1, 0, 1), number)
                self._stream(request, body, [wire.error_event(step)])
            case Stall():
                if step.text is not None:
                    self._stream(request, wire.events(request, Turn(text=step.text), Counts(1, 0, 1), number)[0], None)
                if not step.hang_up:
                    self.connection.recv(1)
                self.close_connection = True
            case Turn() if request.body.get("stream"):
                body, ending = wire.events(request, step, self.server.model.count(request, step), number)
                self._stream(request, body, wire.END if step.stop == "none" else ending)
            case Turn():
                answer = json.dumps(wire.whole(request, step, self.server.model.count(request, step), number))
                request.answered = time.monotonic()
                self._send(200, "application/json", answer)

    def _send(self, status, content_type, text, headers=None):
        body = text.encode()
        self._begin(status, {"Content-Type": content_type, "Content-Length": str(len(body))} | (headers or {}))
        self.wfile.write(body)

    def _stream(self, request, events, ending):
        """Without an ending, the response is left open."""
        self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in events:
            self.wfile.write(_chunk(*event))
        if ending is not None:
            last = b"".join(_chunk(*event) for event in ending) + b"0\r\n\r\n"
            request.answered = time.monotonic()
            self.wfile.write(last)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


def _chunk(name, data):
    text = (f"event: {name}\n" if name else "") + f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
    return b"%x\r\n%b\r\n" % (len(text), text.encode())
