"""Gives readers far too much under a cap on memory, and prints their words: python -m tests.limits.oversized FOLDER"""

import asyncio
import importlib
import io
import json
import resource
import sys
import tarfile
import threading
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, repeat
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request

from overnight import settings
from overnight.closing import closing
from overnight.errors import OvernightError
from overnight.evaluation import tasks
from overnight.forge.access import check_token
from overnight.forge.hosts import sites
from overnight.index.encoders.endpoint import EndpointEmbedder
from overnight.models.catalog import open_model
from overnight.models.metering import Meter
from overnight.models.types import Request as Prompt
from overnight.models.types import UserMessage
from overnight.review import cases
from overnight.runs import backup
from overnight.runs.learning.weights import terms
from overnight.sweeps import sarif
from overnight.sweeps.types import UnreadableError
from overnight.triage import exports
from overnight.verify.runners import tap
from overnight.verify.runners.findings import Findings
from overnight_api.body_limit import BodyLimit
from overnight_api.schemas import CreateAgent
from overnight_api.team import providers
from overnight_cli.commands import options
from tests.limits.parsers import FILES, PARSERS

SPARE_BYTES = 512 * 1024**2
"""Beyond what the imports take."""
CPU_SECONDS = 60
ENDLESS = "/dev/zero"


class Flood(BaseHTTPRequestHandler):
    """A server whose compressed stream of comments never ends."""

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Encoding", "deflate")
        self.end_headers()
        packer = zlib.compressobj(1)
        with suppress(OSError):
            while True:
                self.wfile.write(packer.compress(b":" * 1024**2) + packer.flush(zlib.Z_SYNC_FLUSH))

    do_GET = do_POST

    def log_message(self, *_):
        pass


def flooded(ask, home):
    with ThreadingHTTPServer(("127.0.0.1", 0), Flood) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        names = ("OPENAI_BASE_URL", "GITEA_URL", "OVERNIGHT_OIDC_ISSUER")
        environ = dict.fromkeys(names, f"http://127.0.0.1:{server.server_port}")
        environ |= dict.fromkeys(("GITEA_TOKEN", "OVERNIGHT_OIDC_CLIENT_ID"), "any")
        asyncio.run(ask(settings.load(environ | {"OVERNIGHT_HOME": str(home)})))


async def ask_model(given):
    async with closing(await open_model("openai-compatible:any", given)) as model:
        await model.reply(Prompt("You help.", [], [UserMessage("Hello")], "key"), lambda *_: None)


async def ask_embedder(given):
    await EndpointEmbedder("openai-compatible:any", given).embed(["Hello"], Meter())


async def ask_forge(given):
    await check_token(sites(given)[-1])


async def ask_provider(given):
    await providers.oidc(given).begin("http://127.0.0.1/callback")


async def endless_body(path, piece):
    async def receive():
        return {"type": "http.request", "body": piece * 20_000, "more_body": True}

    async def route(scope, receive, _):
        await Request(scope, receive).json()

    await BodyLimit(route)({"type": "http", "path": path, "headers": []}, receive, None)


async def endless_backup(folder):
    class Stream(io.RawIOBase):
        def readinto(self, buffer):
            buffer[:512] = next(blocks)
            return 512

    member = tarfile.TarInfo(f"{backup._BLOBS}a")
    member.size = 2**33 - 1
    blocks = chain([member.tobuf()], repeat(bytes(512)))
    await backup._unpack(None, Stream(), folder / "records")


def sparse(path):
    with path.open("wb") as file:
        file.truncate(2**36)
    return path


def written(path, data):
    path.write_bytes(data)
    return path


def long_names():
    parents = "".join(f"{'    ' * depth}# Subtest: {'a' * 3900}\n" for depth in range(20))
    points = "".join(f"{'    ' * 20}ok 1 - {number}\n" for number in range(10_000))
    tap.read(f"TAP version 14\n{parents}{points}", found := Findings())
    return f"{len(found.tests)} tests"


def readers(folder):
    results = b'{"runs": [{"results": [%b0]}]}'
    return {
        "standard input": lambda: options.text_of("-", "task", "example"),
        "image": lambda: options.prompt_of("Look", [ENDLESS]),
        "mcp.json": lambda: options.servers_of(ENDLESS),
        "nested mcp.json": lambda: FILES["mcp.json"](b"[" * 60_000),
        "settings": lambda: settings.load({"OVERNIGHT_HOME": str(sparse(folder / settings.FILE_NAME).parent)}),
        "long key": lambda: FILES["overnight.toml"](b"a." * 120_000 + b"a = 1"),
        "nested TOML": lambda: FILES["overnight.toml"](b"a = " + b"[" * 200_000),
        "template": lambda: terms.template(settings.Settings.model_construct(weights_template=Path(ENDLESS))),
        "tasks": lambda: tasks.load(sparse(folder / "tasks"), ""),
        "tiny tasks": lambda: tasks.load(written(folder / "tiny", b"[" + b"{}," * 9 * 10**6), ""),
        "cases": lambda: cases.load(Path(ENDLESS)),
        "nested cases": lambda: FILES["cases.jsonl"](b"[" * 10**6),
        "JSON export": lambda: exports.read(b"[" + b"[]," * 10**7),
        "CSV export": lambda: exports.read(b"id,title\n" + b"1,a\n" * 3 * 10**6),
        "wide CSV": lambda: exports.read(b"id,title\n" + b"," * 4 * 10**7),
        "SARIF": lambda: sarif.read((results % (b"{}," * 10**7)).decode()),
        "wrong SARIF": lambda: sarif.read((results % (b"0," * 2 * 10**6)).decode()),
        "nested JUnit": lambda: f"complete: {FILES['junit.xml'](b'<testsuite>' + b'<a>' * 10**5).complete}",
        "TAP": long_names,
        "frame": lambda: PARSERS["frames"].read(b"\xff" * 8),
        "backup": lambda: asyncio.run(endless_backup(folder)),
        "body": lambda: asyncio.run(endless_body("/v1/reviews", b"   ")),
        "tiny values": lambda: asyncio.run(endless_body("/v1/reviews", b"[],")),
        "unknown fields": lambda: CreateAgent.model_validate(dict.fromkeys(map(str, range(10**6)))),
        "delivery": lambda: asyncio.run(endless_body("/webhooks/github", b"[],")),
        "model": lambda: flooded(ask_model, folder / "home"),
        "embedder": lambda: flooded(ask_embedder, folder / "home"),
        "forge": lambda: flooded(ask_forge, folder / "home"),
        "provider": lambda: flooded(ask_provider, folder / "home"),
    }


def main(folder):
    for name in ("overnight.models.providers.chat", "authlib.integrations.starlette_client"):
        importlib.import_module(name)  # Before the cap is measured.

    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
    said = {}
    for name, read in readers(Path(folder)).items():
        try:
            said[name] = read()
        except (
            OvernightError,
            providers.ProviderError,
            UnreadableError,
            HTTPException,
            ValueError,
            MemoryError,
        ) as error:
            said[name] = str(error).replace(folder, "") or type(error).__name__
    print(json.dumps(said))


if __name__ == "__main__":
    main(sys.argv[1])
