import asyncio
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from starlette.requests import Request
from starlette.responses import PlainTextResponse

from overnight.review import diff
from overnight.workspace import git as host
from overnight_cli.stack.serving import serve_http
from tests.fixtures.repos import commit, git

SAYS = {
    "standard input": "Standard input is over 8 MB. Shorten the task.",
    "image": "/dev/zero is over 15 MB",
    "mcp.json": "/dev/zero is over 8 MB",
    "nested mcp.json": "it is not valid JSON",
    "settings": "/settings.toml is over 1 MB",
    "long key": "a key has over 64 parts",
    "nested TOML": "it is nested too deeply",
    "template": "/dev/zero: it is over 1 MB",
    "tasks": "/tasks is over 256 MB. Split it.",
    "tiny tasks": "/tiny has over 8,000,000 values",
    "cases": "/dev/zero is over 16 MB",
    "nested cases": "it is nested too deeply",
    "JSON export": "The file has over 8,000,000 values",
    "CSV export": "The file has over 500,000 rows",
    "wide CSV": "The file has ',' over 30,000,000 times",
    "SARIF": "it has over 3,000,000 values",
    "wrong SARIF": "it is not SARIF 2.1 (runs.0.results",
    "nested JUnit": "complete: False",
    "TAP": "10000 tests",
    "frame": "a message may have 4,194,304 bytes",
    "backup": "The backup has a blob of over 4 GB",
    "body": "413: the body is over 16 MB",
    "tiny values": "413: the body has over 2,000,000 commas",
    "unknown fields": "has over 10,000 entries",
    "delivery": "413: the body is over 25 MB",
    **dict.fromkeys(("model", "embedder", "forge", "provider"), "its answer is over 32 MB"),
}


def test_input_past_a_limit_is_refused_under_a_cap_on_memory(tmp_path):
    words = [sys.executable, "-m", "tests.limits.oversized", tmp_path]
    # Each thread would otherwise reserve addresses of its own.
    environ = os.environ | {"MALLOC_ARENA_MAX": "1"}
    with Path("/dev/zero").open("rb") as endless:
        output = subprocess.check_output(words, stdin=endless, cwd=Path(__file__).parents[2], env=environ, timeout=300)
    said = json.loads(output)
    assert {name: SAYS[name] if SAYS[name] in text else text for name, text in said.items()} == SAYS


async def test_long_headers_are_refused_and_a_long_body_is_not():
    async def measure(scope, receive, send):
        await PlainTextResponse(str(len(await Request(scope, receive).body())))(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, serving = (
            f"http://127.0.0.1:{listener.getsockname()[1]}",
            asyncio.create_task(serve_http(measure, listener)),
        )
        async with httpx2.AsyncClient(trust_env=False, timeout=60) as client:
            answers = [
                await client.post(url, headers={"Long": "a" * head}, content=b"b" * body)
                for head, body in ((60_000, 1_000_000), (60_000, 0), (60_000, 0), (66_000, 0))
            ]
        serving.cancel()
        await asyncio.wait([serving])
    assert [each.text for each in answers] == ["1000000", "0", "0", "The request's line and headers are over 64 KB."]


async def test_files_past_the_end_of_a_long_diff_are_listed_unread(make_repo):
    repo = make_repo({"z.py": "old\n"})
    files = {"a.py": "new\n", "b.txt": "\n" * diff.MAX_LINES, "z.py": "new\n"}
    base, head = git(repo, "rev-parse", "HEAD"), commit(repo, files)
    read = [(file.path, file.changed_lines, file.is_binary) for file in await diff.read(repo, base, head)]
    assert read == [("a.py", 1, False), ("b.txt", 0, True), ("z.py", 0, True)]


async def test_git_is_stopped_once_it_has_printed_too_much(make_repo, monkeypatch):
    monkeypatch.setattr(host, "MAX_OUTPUT_BYTES", 1024**2)
    repo = make_repo({"a": "a" * 1024**2})

    assert len(await host.git(repo, "cat-file", "blob", "HEAD:a")) == 1024**2
    with pytest.raises(host.GitError, match="it printed over 1 MB"):
        # It would take hours to get to its end.
        await host.git(repo, "cat-file", "--batch", stdin=b"HEAD:a\n" * 10**6)
