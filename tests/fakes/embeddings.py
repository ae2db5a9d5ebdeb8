"""OpenAI's embeddings endpoint. A text's vector is the sum of its words', and some words mean the same."""

import json
import re
import zlib
from http.server import BaseHTTPRequestHandler

from tests.fakes.listening import QuietServer

MODEL, KEY = "embedder", "fake-embeddings-key-5b2e8a"
WIDTH = 128
SYNONYMS = {"automobile": "car", "halt": "brake", "money": "invoice"}
_MAX_INPUTS, _MAX_BYTES = 32, 8192


class EmbeddingServer(QuietServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.texts, self.refusals = [], []
        self.answers = []
        """For the next requests: a status and a body, or None for the usual answer."""
        self.window = _MAX_BYTES
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def environ(self, **facts):
        name = f"openai-compatible:{MODEL}"
        models = {name: {"base_url": self.url, "api_key": KEY} | facts}
        return {"OVERNIGHT_EMBED_MODEL": name, "OVERNIGHT_MODELS": json.dumps(models)}

    def answer(self, path, authorization, body):
        if authorization != f"Bearer {KEY}":
            return 401, {"error": {"message": f"Incorrect API key provided: {authorization}"}}
        if path != "/v1/embeddings" or body.get("model") != MODEL:
            return 404, {"error": {"message": "The model does not exist."}}
        if problem := _problem(body):
            self.refusals.append(problem)
            return 400, {"error": {"message": problem}}
        if any(len(text.encode()) > self.window for text in body["input"]):
            return 500, {"error": {"message": "input is too large to process. increase the physical batch size"}}
        if self.answers and (scripted := self.answers.pop(0)):
            return scripted
        self.texts += body["input"]
        data = [{"index": place, "embedding": _vector(text)} for place, text in enumerate(body["input"])]
        # Nothing promises that they come in order.
        return 200, {"data": data[::-1], "usage": {"prompt_tokens": len(data), "total_tokens": len(data)}}


def _problem(body):
    texts = body.get("input")
    if unknown := body.keys() - {"model", "input", "encoding_format", "dimensions", "user"}:
        return f"Unrecognized request arguments: {unknown}"
    if not isinstance(texts, list) or not 0 < len(texts) <= _MAX_INPUTS:
        return f"`input` must be a list of 1 to {_MAX_INPUTS} texts."
    if not all(isinstance(text, str) and 0 < len(text.encode(errors="replace")) <= _MAX_BYTES for text in texts):
        return "A text is empty or too long."
    return "A text has a lone surrogate." if re.search("[\ud800-\udfff]", "".join(texts)) else None


def _vector(text):
    vector = [0.0] * WIDTH
    for word in re.findall(r"[a-z]+", text.lower()):
        vector[zlib.crc32(SYNONYMS.get(word, word).encode()) % WIDTH] += 1
    return vector


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = self.server.answer(self.path, self.headers["Authorization"], body)
        data = answer.encode() if isinstance(answer, str) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        if status == 429:
            self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(data)
