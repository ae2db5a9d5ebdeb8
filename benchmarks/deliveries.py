"""How quickly a burst of webhook deliveries is acknowledged, and whether a `kill -9` loses any that was.

    .venv/bin/python -m benchmarks.deliveries [--count 2000] [--connections 100]

The payloads are GitHub's published examples, each on a new connection. The baseline is a FastAPI route that only
reads the body.
"""

import argparse
import asyncio
import hmac
import itertools
import json
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tests.fixtures.github import serve_github
from tests.fixtures.npm import webhook_examples
from tests.fixtures.servers import free_port, wait_for_port
from tests.fixtures.stack import Cli, wait_for

SECRET = "the benchmark's secret"
BARE = """\
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.post("/webhooks/github", status_code=202)
async def receive(request: fastapi.Request):
    await request.body()
uvicorn.run(app, port=int(sys.argv[1]), log_level="error")
"""


def requests(count):
    made = {}
    for event, payload in itertools.islice(itertools.cycle(webhook_examples()), count):
        id, body = str(uuid.uuid4()), json.dumps(payload).encode()
        signature = hmac.digest(SECRET.encode(), body, "sha256").hex()
        made[id] = (
            f"POST /webhooks/github HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\nX-GitHub-Event: {event}\r\n"
            f"X-GitHub-Delivery: {id}\r\nX-Hub-Signature-256: sha256={signature}\r\nContent-Length: {len(body)}\r\n\r\n"
        ).encode() + body
    return made


async def burst(port, made, connections, on_acknowledged=lambda _: None):
    """The seconds that each acknowledged delivery took, by its id."""
    waiting, seconds = iter(made.items()), {}

    async def send():
        for id, request in waiting:
            began = time.monotonic()
            with suppress(OSError):
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
                with closing(writer):
                    writer.write(request)
                    if (await reader.readline()).startswith(b"HTTP/1.1 202"):
                        seconds[id] = time.monotonic() - began
                        on_acknowledged(len(seconds))

    await asyncio.gather(*(send() for _ in range(connections)))
    return seconds


def stored(home, condition="true"):
    with closing(sqlite3.connect(home / "overnight.db", timeout=30)) as database:
        return {id for (id,) in database.execute(f"select id from delivery where {condition}")}


def kill_during_burst(stack, count, connections):
    """Returns the ids that were acknowledged."""
    port = int(stack.url.rpartition(":")[2])
    return set(
        asyncio.run(burst(port, requests(count), connections, lambda n: n == count // 2 and stack.server.kill()))
    )


@contextmanager
def bare_server(folder):
    port, log = free_port(), folder / "bare.log"
    with log.open("w") as output, subprocess.Popen([sys.executable, "-c", BARE, str(port)], stderr=output) as server:
        try:
            wait_for_port(port, server, log)
            yield port
        finally:
            server.kill()


def p99(seconds):
    return statistics.quantiles(seconds.values(), n=100)[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--connections", type=int, default=100)
    count, connections = vars(parser.parse_args()).values()
    with tempfile.TemporaryDirectory() as scratch, serve_github(Path(scratch, "github")) as github:
        with bare_server(Path(scratch)) as port:
            bare = asyncio.run(burst(port, requests(count), connections))
        cli = Cli(Path(scratch, "home"), github.environ() | {"OVERNIGHT_GITHUB_WEBHOOK_SECRET": SECRET})
        with cli.up() as stack:
            made, began = requests(count), time.monotonic()
            ours = asyncio.run(burst(int(stack.url.rpartition(":")[2]), made, connections))
            print(
                f"{len(ours):,} of {count:,} acknowledged in {time.monotonic() - began:.1f} s, {connections} at a time"
            )
            print(f"stored: {len(stored(cli.home) & made.keys()):,}")
            print(f"p99 {p99(ours):.3f} s, {p99(ours) / 10:.3f}x GitHub's limit; slowest {max(ours.values()):.3f} s")
            print(f"a bare route's p99 is {p99(bare):.3f} s: {p99(ours) / p99(bare):.2f}x")
            acknowledged = kill_during_burst(stack, count, connections)
        with cli.up():
            wait_for(lambda: not stored(cli.home, "state in ('new', 'queued')"))
            lost = acknowledged - stored(cli.home, "outcome is not null")
            print(f"killed after {len(acknowledged):,} more were acknowledged; lost or never handled: {len(lost)}")


if __name__ == "__main__":
    main()
